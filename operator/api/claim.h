// FloatingIPClaim, RouteClaim, LoadBalancerClaim and FloatingIPPool, typed.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/api/claim_status.h"
#include "operator/api/metadata.h"
#include "operator/api/selector.h"
#include "operator/base/fields.h"
#include "operator/base/shared.h"
#include "operator/cloud/cloud.h"
#include "operator/model/desired.h"

namespace claimant::api {

// The machines that a claim leads to, where it does not give their addresses. At most one is set.
struct Targets {
  std::string node_name;
  std::optional<Selector> node_selector;
  Box<std::vector<std::string>> node_names;  // Sorted. Narrows a balancer's `node_selector` to these.
  Box<StringMap> cloud_selector;
  std::string port_id;

  bool nodes() const { return !node_name.empty() || node_selector; }
  bool any() const { return nodes() || cloud_selector || !port_id.empty(); }
  bool operator==(const Targets&) const = default;
};

// A resource that was made elsewhere. A route has none of the fields: it is the one identical to the claim.
struct Existing {
  std::string id;
  std::optional<IpAddress> address;
  std::string name;    // Only a floating IP can be found by its name.
  bool adopt = false;  // Else it is borrowed.
};

struct Claim {
  ClaimName name;
  Metadata meta;

  std::string account;
  std::optional<bool> retain;  // Nothing if reclaimPolicy is unset.
  // It names neither a scope nor an address, so a balancer that it adopts keeps the scope that it has.
  bool keeps_scope = false;
  // A balancer's claim of the mode FloatingIP. It holds nothing itself, and has its address put on one of its members.
  bool on_node = false;
  // The name of its provider block, if it has one. The fields are in `desired.options`.
  std::string provider;
  // As far as the spec alone says.
  Shared<Desired> desired;
  Shared<Targets> targets;
  Box<Existing> existing;
  std::vector<std::string> floating_ip_claims;
  // The Services of its namespace whose balancer it takes over from the stock controller, in place of making one.
  Box<std::vector<std::string>> stock_services;
  // The pool that its address, or the address generated for it, is to come from.
  std::string pool_name;
  Box<PoolSpec> pool;  // Set if this is a pool.
  // What is wrong with the spec on its face. The fields above then hold harmless values.
  FieldErrors errors;

  ClaimStatus status;

  // Never fails: a claim that cannot be understood must still get a status and be deletable.
  static Claim Parse(Kind kind, const Json& object, std::span<const cloud::Cloud> clouds);

  // The claims whose addresses an external balancer uses: those it names, else the one generated for it.
  std::vector<ClaimName> AddressClaims() const;
  bool Borrows() const { return existing && !existing->adopt; }
  // Whether it has been served before, and its status says nothing of that, as after a restore.
  bool HasLostItsStatus() const { return meta.HasFinalizer() && !status.readiness && status.id.empty(); }
  // The one floating IP that a FloatingIPClaim asks for, in spec.address or spec.existing.address.
  std::optional<IpAddress> NamedAddress() const;
  // Ties go by name, so every replica agrees.
  bool OlderThan(const Claim& other) const;
};

// The values of a balancer's spec.mode, in the order of Claim::on_node.
inline constexpr std::array<std::string_view, 2> kModes{"LoadBalancer", "FloatingIP"};

// Nothing unless `kind` is that of a claim or a pool.
std::optional<Kind> ParseKind(std::string_view kind);

// Names that end so belong to claims that Claimant generates.
inline constexpr std::string_view kReservedSuffix = ".claimant";
// The FloatingIPClaim generated for a balancer. It is part of that address's mark, so it can never change.
ClaimName GeneratedAddressOf(const ClaimName& balancer);

}  // namespace claimant::api
