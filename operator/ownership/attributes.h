// Reads and sets the attributes of a mark. All of them are a stored format: see docs/maintainers/marks.md.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "operator/model/kind.h"
#include "operator/model/resource.h"
#include "operator/ownership/cluster_id.h"

namespace claimant {

// The part of an identity that stands for the claim.
std::string ClaimKeyOf(const ClaimName& claim);
std::string ClaimKeyOf(const Mark& mark);

ClusterId ClusterOf(const Mark& mark);
// `cluster 0b1f... (prefix "prod")`, for messages.
std::string DescribeOwnerOf(const Mark& mark);

// A mark carries this hash, so that a namespace's resources can be counted even when their claims are gone.
std::string NamespaceHashOf(std::string_view ns);
std::string NamespaceHashOf(const Mark& mark);

// "default/kube-api", if the mark had room for it.
std::string ReadableClaimOf(const Mark& mark);
void SetClaim(Mark& mark, const ClaimName& claim);

bool IsRetained(const Mark& mark);
void SetRetained(Mark& mark, bool retained);

// Tells which of a claim's creates made the resource. It is empty if the mark is older than nonces, or has changed
// hands.
std::string NonceOf(const Mark& mark);
void SetNonce(Mark& mark, std::optional<std::string> nonce);

// An adopted resource keeps kAdopted through takeovers, because that origin makes it retained by default. What the
// stock controller made, or what replaces that, keeps kStock.
enum class Origin { kCreated, kAdopted, kTakenOver, kStock };
Origin OriginOf(const Mark& mark);
void SetOrigin(Mark& mark, Origin origin);

// An address of a pool says so for as long as it is the pool's. Its identity is that of the claim that holds it, or the
// pool's own while it is free. This is the pool's claim key, and is empty for anything else.
std::string_view PoolKeyOf(const Mark& mark);
inline bool IsPooled(const Resource& resource) { return resource.mark && !PoolKeyOf(*resource.mark).empty(); }
bool IsFreeInPool(const Mark& mark);
// A pool's free addresses share one identity, so a new one also tells which create made it, by its
// status.pendingCreate.
bool WasBornAt(const Mark& mark, WallTime pending_create);
void SetBirth(Mark& mark, std::optional<WallTime> pending_create);

// The address that a balancer had before it became ours. Its mark records that, because nobody in the cluster can write
// there, and because an address that moves or is deleted leaves no other trace.
struct Inheritance {
  std::optional<ResourceId> floating_ip;
  bool owned = false;  // The floating IP is adopted, and otherwise borrowed.
  std::optional<IpAddress> internal_address;
  bool is_public = false;  // For an adoption, where the address's own claim names the floating IP.
};
void SetInheritance(Mark& mark, const Inheritance& inheritance);
// Whether the balancer had a floating IP when it became ours.
bool WasPublic(const Mark& mark);
bool InheritsFloatingIp(const Mark& mark);
bool InheritsFloatingIp(const Mark& mark, const ResourceId& id);
bool OwnsInheritedFloatingIp(const Mark& mark);
std::optional<IpAddress> InheritedInternalAddressOf(const Mark& mark);

// Whether the cluster is among the last few that the resource was taken from.
bool WasOwnedBy(const Mark& mark, const ClusterId& cluster);
// How many times the resource has been taken over.
int64_t HandoversOf(const Mark& mark);
void AddFormerOwner(Mark& mark, const ClusterId& cluster);

}  // namespace claimant
