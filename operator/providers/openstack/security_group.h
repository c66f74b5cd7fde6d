// The security group that opens a balancer's members to it. Its description is the balancer's mark, and its name says
// which balancer it serves; both are a stored format:
//
//   prod-lb-9b1c0f6e-3d52-4c57-8a0e-5f4a7d2c6b11
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operator/providers/openstack/client.h"

namespace claimant::openstack {

inline const Collection kSecurityGroups{kNeutron, {"security-groups"}, "security_group"};

// Lets one port's traffic in.
struct Rule {
  Protocol protocol = Protocol::kTcp;
  int port = 0;
  Cidr source;

  auto operator<=>(const Rule&) const = default;
};

struct SecurityGroup {
  std::string id;
  std::string name;
  std::string balancer_id;
  Mark mark;
  WallTime created{};
  // Their IDs, each with its meaning if it is one that a balancer could need.
  std::map<std::string, std::optional<Rule>> rules;
  // The IDs of the ports that have it. Read separately.
  std::set<std::string> holders;

  // Whether it was made for the balancer with this mark, by its owner or a former one.
  bool Serves(const Mark& balancer) const;
};
// Of one balancer, the oldest first. There is more than one only after a create was repeated.
using SecurityGroups = std::vector<SecurityGroup>;

// Nothing for a group that is not a balancer's in this project.
std::optional<SecurityGroup> ParseSecurityGroup(const Fields& item, const std::string& project);

// What a balancer's group should be.
struct Opening {
  std::set<Rule> rules;
  std::set<std::string> ports;
};

// The next write until the balancer has one group that is as `wanted`, or none if nothing is wanted.
std::optional<cloud::Write> ChangeSecurityGroups(const Resource& balancer, const SecurityGroups& groups,
                                                 const std::optional<Opening>& wanted);

}  // namespace claimant::openstack
