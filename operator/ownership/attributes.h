// What a mark says. All of it is a stored format: see docs/ownership.md.
#pragma once

#include <string>
#include <string_view>

#include "operator/model/kind.h"
#include "operator/model/mark.h"
#include "operator/ownership/cluster_id.h"

namespace claimant {

// The part of an identity that stands for the claim.
std::string ClaimKeyOf(const ClaimName& claim);
std::string ClaimKeyOf(const Mark& mark);

ClusterId ClusterOf(const Mark& mark);
// `cluster 0b1f... (prefix "prod")`, for messages.
std::string DescribeOwnerOf(const Mark& mark);

// What marks carry of a namespace, so that its resources can be counted without their claims.
std::string NamespaceHashOf(std::string_view ns);
std::string NamespaceHashOf(const Mark& mark);

// "default/kube-api", if the mark had room for it.
std::string ReadableClaimOf(const Mark& mark);
void SetClaim(Mark& mark, const ClaimName& claim);

bool IsRetained(const Mark& mark);
void SetRetained(Mark& mark, bool retained);

// What was once adopted stays so through handovers, since that is why it is retained by default.
enum class Origin { kCreated, kAdopted, kTakenOver };
Origin OriginOf(const Mark& mark);
void SetOrigin(Mark& mark, Origin origin);

// Whether the cluster is among the last few that the resource was taken from.
bool WasOwnedBy(const Mark& mark, const ClusterId& cluster);
// How often it has changed hands.
int64_t HandoversOf(const Mark& mark);
void AddFormerOwner(Mark& mark, const ClusterId& cluster);

}  // namespace claimant
