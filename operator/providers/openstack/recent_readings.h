// The balancers and routes that were read since their last listing. A route or an opening of the firewall takes several
// writes in a row. Where the reply to one says all that it changed, the next is planned without another reading.
//
// What comes from here has Resource::as_of, so its mark is read again as soon as it would have been anyway.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "operator/providers/openstack/balancer_reader.h"

namespace claimant::openstack {

// Safe to share between workers.
class RecentReadings {
 public:
  RecentReadings(BalancerReader& balancers, FirewallCache& firewall, const Clock& clock)
      : balancers_(balancers), firewall_(firewall), clock_(clock) {}

  void Note(const Resource& resource);
  // A listing may have shown something newer. This is also what bounds the memory.
  void Forget(Kind kind);
  // The resource as it was read, with the firewall as it is now, if that will do for the reread before `write`.
  std::optional<Resource> Recall(Kind kind, const ResourceId& id, const Request& write);
  // Forgets a resource that is about to be written or read, and gives its last reading.
  std::optional<Resource> Take(Kind kind, const ResourceId& id);
  // The resource after a write that succeeded, unless it has to be read.
  std::optional<Resource> After(Resource before, const Request& write, const std::string& reply);

 private:
  bool IsRecent(const Resource& resource) const { return clock_.Now() - *resource.as_of <= cloud::kTrustInARead; }
  std::optional<Resource> WithFirewall(Resource resource);

  BalancerReader& balancers_;
  FirewallCache& firewall_;
  const Clock& clock_;

  std::mutex mutex_;  // Guards the rest.
  PerKind<std::map<ResourceId, Resource>> readings_;
};

}  // namespace claimant::openstack
