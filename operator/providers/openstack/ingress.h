// What the security groups of a port let in, and how to say so.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/providers/openstack/networks.h"
#include "operator/providers/openstack/security_group.h"

namespace claimant::openstack {

// The addresses that are not the Internet's: the private ranges, and the subnets of networks that are not external.
std::vector<Cidr> InsideRanges(const Networks& networks);
// Whether `ranges` together hold every address of `range`.
bool Covers(std::span<const Cidr> ranges, const Cidr& range);

// How a port's groups treat the traffic of one rule.
struct Ingress {
  bool all = false;
  // The parts of its source that are admitted.
  std::vector<Cidr> some;
  // A rule admits the members of a group, whose addresses are not known here.
  bool by_group = false;
  // The port has a group that cannot be seen.
  bool unseen = false;

  bool certainly_none() const { return some.empty() && !unseen; }
};

// The decision to open a port ignores Claimant's own groups, or Claimant would close what it has just opened.
enum class Among { kAllGroups, kForeignGroups };
Ingress IngressOf(const Firewall& firewall, const std::string& port_id, const Rule& rule, Among among);

// Says which rule of the port lets an address outside `allowed` reach `target`, if one does. The rules and groups that
// carry the identity `own` are left out, since they are Claimant's to correct.
std::optional<std::string> FindExposure(const Firewall& firewall, const std::string& port_id, const TargetPort& target,
                                        std::span<const Cidr> allowed, const std::string& own);

// A rule that a port lacks.
struct Gap {
  Rule rule;
  std::string port_id;
  IpAddress address;  // The port's, for people.
};
// Names the gaps, which are not none, with the commands that close them. `setting` lets Claimant do that instead.
std::string DescribeGaps(const Firewall& firewall, std::span<const Gap> gaps, std::string_view setting);

}  // namespace claimant::openstack
