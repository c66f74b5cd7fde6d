// Reads the security groups of balancers, and the ports that have them.
//
// A group whose balancer has gone, say by somebody's hand, is shown as that balancer's remains: a resource with the
// balancer's ID and the group's mark. So it has an owner, is counted, and goes with its claim or with a cleanup.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "operator/providers/openstack/balancer.h"

namespace claimant::openstack {

// Safe to share between workers.
class GroupReader {
 public:
  explicit GroupReader(Client& client) : client_(client) {}

  // Gives the owner's balancers their groups, and adds all remains. Unless something has changed, most calls answer
  // from memory.
  Status Complete(std::vector<Resource>& balancers, const Owner& owner);
  // The same for one balancer with a mark, from the cloud.
  Status Complete(Resource& balancer);
  // Of a balancer that has gone.
  Result<std::optional<Resource>> Remains(const ResourceId& id);

  void NoteCreated(const std::string& balancer_id);
  void NoteWrite(const ResourceId& id, const cloud::Write& write, bool done);

 private:
  struct Known {
    uint64_t changed = 0;
    // Null after a write.
    std::shared_ptr<const SecurityGroups> groups;
    // They are as our last write left them, which serves for the reading that follows it. Otherwise each of a
    // balancer's ports would cost a listing of them all.
    bool just_written = false;
    // We made the balancer, so a group that we do not know of is for a listing to find.
    bool created = false;
    // What its groups have been called.
    std::set<std::string> names;
  };
  using ByBalancer = std::map<std::string, SecurityGroups>;

  Result<ByBalancer> ListGroups(Query filter);
  Status FindHolders(const std::vector<SecurityGroup*>& groups);
  // `mark` is null if the balancer has gone.
  Result<std::shared_ptr<const SecurityGroups>> Read(const std::string& balancer_id, const Mark* mark);
  // False if the cloud must be asked.
  bool Recall(const std::vector<Resource*>& ours);
  std::shared_ptr<const SecurityGroups> Remember(const std::string& balancer_id, SecurityGroups groups,
                                                 uint64_t started);
  uint64_t Tick();

  Client& client_;

  std::mutex mutex_;  // Guards the rest.
  uint64_t ticks_ = 0;
  int listings_from_memory_left_ = 0;
  std::map<std::string, Known> known_;  // By balancer.
};

}  // namespace claimant::openstack
