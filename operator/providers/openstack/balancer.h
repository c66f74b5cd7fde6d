// An Octavia load balancer and its parts, as the API shows them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operator/providers/openstack/client.h"

namespace claimant::openstack {

inline const Collection kBalancers{kOctavia, {"loadbalancers"}, "loadbalancer"};
inline const Collection kListeners{kOctavia, {"listeners"}, "listener"};
inline const Collection kPools{kOctavia, {"pools"}, "pool"};
inline const Collection kMonitors{kOctavia, {"healthmonitors"}, "healthmonitor"};
inline Collection MembersOf(const std::string& pool_id) { return {kOctavia, {"pools", pool_id, "members"}, "member"}; }

// What a balancer and each of its parts has.
struct Part {
  std::string id;
  std::string status;  // Of provisioning: ACTIVE, ERROR, PENDING_CREATE, ...
  bool enabled = true;
  // When it, or anything inside it, last changed. To the second.
  WallTime updated{};

  bool pending() const { return status.starts_with("PENDING_"); }
  bool failed() const { return status == "ERROR"; }
};

struct Member : Part {
  IpAddress address;
  int port = 0;
  int monitor_port = 0;
  std::string subnet_id;
  // Neither weighted, nor a backup, nor monitored at another address.
  bool plain = true;
};

struct Monitor : Part {
  std::string type;
  // Those of its fields that a health check decides, as a request would give them.
  Json settings;
};

struct Pool : Part {
  std::string protocol;
  std::string algorithm;
  std::vector<std::string> member_ids;  // Sorted.
  std::string monitor_id;
  // Read separately.
  std::vector<Member> members;
  std::optional<Monitor> monitor;
};

struct Frontend : Part {  // Octavia's listener; a Listener is what a claim asks for.
  std::string name;
  std::string protocol;
  int port = 0;
  std::string pool_id;
};

struct Parts {
  std::vector<Frontend> frontends;
  std::vector<Pool> pools;
  WallTime read_at{};
};

// The Resource::detail of a balancer.
struct Balancer : Part {
  std::string provider;
  std::string subnet_id;
  std::vector<std::string> tags;
  std::vector<std::string> frontend_ids;  // Sorted.
  std::vector<std::string> pool_ids;      // Sorted.
  // Null unless it is ours, at rest, and was seen in one piece.
  std::shared_ptr<const Parts> parts;
};

std::optional<Resource> ParseBalancer(const Fields& item);
Frontend ParseFrontend(const Fields& item);
Pool ParsePool(const Fields& item);
Member ParseMember(const Fields& item);
Monitor ParseMonitor(const Fields& item);

// A stored format: the identity is one tag, and each attribute another, "claimant.dev/key=value". Tags that hold
// two identities prove nothing.
std::optional<Mark> MarkInTags(const std::vector<std::string>& tags);
// `tags` with `mark` in place of any that they had. Other tags stay.
std::vector<std::string> TagsWithMark(std::vector<std::string> tags, const Mark& mark);

}  // namespace claimant::openstack
