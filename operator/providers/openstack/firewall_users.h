// What each balancer and route uses of the firewall, as it was last read. A claim is planned by itself, and needs this
// to tell what it may take out of the group that it shares with the others.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "operator/providers/openstack/security_group.h"

namespace claimant::openstack {

struct FirewallUser {
  // A balancer's members, or the node that a route leads to. Sorted.
  std::vector<IpAddress> addresses;
  std::set<TargetPort> targets;                          // Of a balancer.
  std::shared_ptr<const FirewallView::RoutedNode> node;  // Of a route.
};

// Not safe to share between threads.
class FirewallUsers {
 public:
  // `as_of` orders the calls: what was read earlier never replaces what was read later.
  void Saw(const Resource& resource, FirewallUser user, uint64_t as_of);
  // Whether it is known to have used something else.
  bool Differs(const Resource& resource, const FirewallUser& user) const;
  void SawGone(const Label& label, uint64_t as_of);
  // It uses nothing from now on, though the cloud may show it for a while.
  void Leaving(const std::string& id, uint64_t as_of);
  // One that is being dismantled inherits no rule, or two of them would pass one back and forth for ever.
  void SetDismantled(const std::string& id, bool dismantled);
  // Forgets those of the kind that are not in `ids`.
  void KeepOnly(Kind kind, const std::set<std::string>& ids, uint64_t as_of);
  bool IsGone(const std::string& id) const;

  // A port gets the shared group before it becomes a member at a target port that the group opens, and must not lose it
  // to another claim in between.
  void Reserve(const std::string& port_id, const std::string& user_id);

  FirewallView ViewOf(const Resource& resource, std::shared_ptr<const Firewall> firewall);

 private:
  struct Entry {
    Label label;
    FirewallUser use;
    uint64_t as_of = 0;
    bool gone = false;
  };

  // The ports that have a shared group and serve at most one balancer or route.
  struct SpareHolders {
    struct Port {
      std::string id;
      bool in_use = false;  // Otherwise it is only reserved.
    };

    uint64_t firewall_version = 0;
    std::vector<std::string> unused;
    std::map<std::string, std::vector<Port>> by_sole_user;
  };

  void Put(Entry entry);
  void Index(const Entry& entry, bool present);
  // Null if a port has no reservation, or the one that it had has served its purpose.
  const std::string* ReserverOf(const std::string& port_id, const auto& is_used_by);
  SpareHolders FindSpareHolders(const Firewall& firewall, const SecurityGroup& group);
  void AddSpareHolders(const Resource& resource, FirewallView& view);
  void FindDependents(const Resource& resource, FirewallView& view) const;
  std::shared_ptr<const FirewallView::RoutedNodes> RoutedNodesOf(const Mark& mark);

  std::map<std::string, Entry> entries_;  // By ID.
  std::map<IpAddress, std::set<const Entry*>> by_address_;
  std::map<std::string, std::string> reserved_;
  std::set<std::string> dismantled_;
  // A resync asks for the view of every resource. These two are worked out once for all, and dropped at any change.
  std::map<std::string, SpareHolders> spare_holders_;                                     // By the group's ID.
  std::map<std::string, std::shared_ptr<const FirewallView::RoutedNodes>> routed_nodes_;  // By OwnerPartOf.
};

// Changes with whatever a write to the firewall rests on, but not with each rule of another claim.
std::string RevisionOf(const Resource& resource, const FirewallView& view);

}  // namespace claimant::openstack
