// Reads balancers with their parts in few requests. Octavia lists listeners, pools and monitors across a project,
// but members only pool by pool. So members are remembered, and read again when their pool shows a change.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "operator/providers/openstack/balancer.h"

namespace claimant::openstack {

// Safe to share between workers.
class BalancerReader {
 public:
  BalancerReader(Client& client, const Clock& clock) : client_(client), clock_(clock) {}

  Result<std::vector<Resource>> List(const Owner& owner);
  Result<std::optional<Resource>> Read(const ResourceId& id);

  // Takes the parts from the reply to a create, so that seeing the balancer come up costs one request a look.
  void NoteCreated(const Json& balancer);
  // Drops what a write to `path`, in that balancer, may outdate.
  void NoteWrite(const ResourceId& id, const Path& path);

 private:
  struct KnownMembers {
    std::vector<Member> members;
    std::vector<std::string> ids;  // Sorted.
    // The pool's `updated` when they were read. Nothing if they come from the reply to a create.
    std::optional<WallTime> pool_updated;
    // When to read them again although the pool looks the same.
    Instant due{};
  };
  // The listeners, pools and monitors that one reading found, by ID.
  struct Found {
    std::map<std::string, Frontend> frontends;
    std::map<std::string, Pool> pools;
    std::map<std::string, Monitor> monitors;
  };

  Result<Found> FindParts(const std::vector<Balancer*>& balancers, const Query& filter);
  // Null if the balancer changed between our requests.
  Result<std::shared_ptr<const Parts>> Assemble(const Balancer& balancer, const Found& found);
  // False if the pool has changed since it was read.
  Result<bool> FillMembers(Pool& pool);
  // Forgets the members of up to `limit` of these pools that are due, the longest overdue first.
  void ForgetDue(const std::map<std::string, Pool>& pools, size_t limit);
  std::shared_ptr<const Parts> TakeCreated(const Balancer& balancer);

  Client& client_;
  const Clock& clock_;

  std::mutex mutex_;
  std::map<std::string, KnownMembers> members_;                  // By pool.
  std::map<std::string, std::shared_ptr<const Parts>> created_;  // By balancer, until it is first seen at rest.
};

}  // namespace claimant::openstack
