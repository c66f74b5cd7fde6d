// FloatingIPClaim, RouteClaim and LoadBalancerClaim, typed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/api/metadata.h"
#include "operator/api/readiness.h"
#include "operator/base/fields.h"
#include "operator/cloud/provider.h"
#include "operator/model/desired.h"

namespace claimant::api {

// Only a cache of what the cloud says, except for `pending_create`.
struct ClaimStatus {
  std::string id;
  std::string cloud_name;
  // The first is the claim's `address`.
  std::vector<std::string> addresses;
  std::string internal_address;
  std::string attached_to;
  std::string next_hop;
  // Set before a create is sent, and until its outcome is known.
  std::optional<WallTime> pending_create;
  int64_t observed_generation = 0;
  std::optional<Readiness> readiness;

  Json ToJson(Kind kind) const;
  bool operator==(const ClaimStatus&) const = default;
};

struct Claim {
  ClaimName name;
  Metadata meta;

  std::string account;
  bool retain = false;
  // The name of its provider block, if it has one. The fields are in `desired.placement`.
  std::string provider;
  // As far as the spec alone says.
  Desired desired;
  std::vector<std::string> floating_ip_claims;
  // What is wrong with the spec on its face. The fields above then hold harmless values.
  Faults faults;

  ClaimStatus status;

  // Never fails: a claim that cannot be understood must still get a status and be deletable.
  static Claim Parse(Kind kind, const Json& object, std::span<const cloud::Cloud> clouds);

  // The claims whose addresses an external balancer uses: those it names, else the one generated for it.
  std::vector<ClaimName> AddressClaims() const;
  // Ties go by name, so every replica agrees.
  bool OlderThan(const Claim& other) const;
};

// Nothing unless `kind` is that of a claim.
std::optional<Kind> ParseKind(std::string_view kind);

// Names that end so belong to claims that Claimant generates.
inline constexpr std::string_view kReservedSuffix = ".claimant";
// The FloatingIPClaim generated for a balancer. It is part of that address's mark, so it can never change.
ClaimName GeneratedAddressOf(const ClaimName& balancer);

}  // namespace claimant::api
