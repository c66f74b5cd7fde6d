// Balancers that were made in a burst are seen to come up by one request, instead of one each.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "operator/providers/openstack/balancer_reader.h"

namespace claimant::openstack {

// Safe to share between workers.
class Arrivals {
 public:
  Arrivals(Client& client, BalancerReader& reader, const Clock& clock)
      : client_(client), reader_(reader), clock_(clock) {}

  // Around each create. `id` is nothing if it failed.
  void Expect();
  void Accepted(const std::optional<ResourceId>& id);

  // Pending while the burst lasts. Then done, with the balancer if the shared look has shown it.
  cloud::Outcome Poll(const ResourceId& id);
  static cloud::Outcome Pending(const ResourceId& id);

 private:
  struct Awaited {
    Instant since{};
    bool looked_for = false;
    std::optional<Resource> seen;
  };

  // The project's newest balancers. A failure leaves each to be read by itself.
  std::vector<Resource> Newest(size_t count);

  Client& client_;
  BalancerReader& reader_;
  const Clock& clock_;

  std::mutex mutex_;  // Guards the rest.
  int under_way_ = 0;
  Instant last_accepted_{};
  bool looking_ = false;
  std::map<ResourceId, Awaited> awaited_;
};

}  // namespace claimant::openstack
