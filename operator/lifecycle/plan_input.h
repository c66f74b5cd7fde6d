#pragma once

#include <memory>
#include <optional>

#include "operator/api/cluster_cache.h"
#include "operator/lifecycle/claim_state.h"
#include "operator/lifecycle/resource_cache.h"

namespace claimant::lifecycle {

using api::Readiness;
using api::Reason;

struct Discovery {
  // The last that succeeded with the account's present settings, and when it started.
  std::shared_ptr<const cloud::Topology> topology;
  Instant started{};
  std::optional<Error> error;  // Set if the last attempt failed.
};

// All that a plan depends on. Planning reads it and does no I/O.
struct PlanInput {
  const Actuators& actuators;
  const api::ClusterCache& cluster;
  const ClusterId& cluster_id;
  const std::string& account_name;
  const Discovery& discovery;
  const ResourceCache* cache;  // Set whenever the discovery has a topology.
  const ClaimStateStore& states;
  Instant now;
  WallTime wall_now;

  const Actuator& ActuatorOf(const api::Claim& claim) const { return *actuators[claim.name.kind]; }
  // The other claims whose plans depend on this one or on its resource.
  std::vector<ClaimName> DependentsOf(const api::Claim& claim) const;

  // The rest is for an account that exists and has been discovered.
  const api::Account& account() const { return cluster.FindAccount(account_name)->spec; }
  const cloud::Topology& topology() const { return *discovery.topology; }
  bool Has(Feature feature) const { return topology().capabilities().Has(feature); }
  // Whether an external balancer's address of this family is a floating IP, rather than one of the balancer's own.
  bool UsesFloatingIp(IpFamily family) const {
    return Has(Feature::kBalancerFloatingIps) && (family == IpFamily::kIPv4 || Has(Feature::kIpv6FloatingIps));
  }

  // Whether the account's status says that this resource, which carries the claim's mark, comes from an abandoned
  // create. No claim holds such a resource, so its address is never published.
  bool IsOverdue(const ClaimName& claim, const Entry& entry) const;
  // What carries the claim's mark and is not overdue, the oldest first.
  Entries MarkedFor(const ClaimName& claim) const;
  // The resource that a claim holds, or null. Of those with its mark it is the one in its status. Without
  // that it is the one that was asked for last, which an earlier claim of this name will have published.
  // Without any, it is the one that the claim borrows, or has inherited from the stock controller.
  const Entry* HeldBy(const api::Claim& claim) const;
  // The floating IP that our balancer had under the stock controller, whoever owns it now. It is null if there is none.
  const Entry* InheritedAddressOf(const Entry& balancer) const;
  // Our balancer whose mark gives this generated claim its address, or null.
  const Entry* BequeatherOf(const api::Claim& address) const;
  // What the claim's spec.existing names, whoever owns it.
  Entries NamedBy(const api::Claim& claim) const;
  // The pool whose mark is on the address, or that lists it and has yet to adopt it. Null if there is none.
  const api::Claim* PoolOf(const Entry& address) const;
  // Whether it carries the mark of one of the account's pools, and not a claim's.
  bool IsFree(const Entry& entry) const { return entry.ours() && IsFreeInPool(*entry.resource.mark) && PoolOf(entry); }
  // The claim whose mark is on the resource, or null.
  const api::Claim* HolderOf(const Entry& entry) const;
  // That claim, or else one that borrows the resource. This may look at every claim of the account.
  const api::Claim* ClaimOf(const Entry& entry) const;
  // Whether the claim's resource is to outlive it.
  bool Retains(const api::Claim& claim) const;
  // The conflict that the claim loses to another claim, if there is one.
  std::optional<Readiness> LostConflict(const api::Claim& claim) const;
};

}  // namespace claimant::lifecycle
