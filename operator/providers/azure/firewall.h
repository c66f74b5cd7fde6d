// The security rules that open a balancer's members to its clients, and to no one else. A balancer on Azure keeps the
// client's address, so a packet reaches the security group as from the client to the member's target port.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "operator/model/desired.h"
#include "operator/providers/azure/network.h"
#include "operator/providers/azure/security_group.h"

namespace claimant::azure {

// Where a balancer sends packets.
struct Backends {
  std::set<IpAddress> members;
  std::map<std::string, std::set<int64_t>> ports;  // By "tcp" or "udp".
  std::set<int64_t> probe_ports;

  void Add(const DesiredLoadBalancer& balancer);
};

// Those that allow come first.
std::vector<SecurityRule> RulesFor(const DesiredLoadBalancer& balancer, const Backends& backends, const ArmId& id,
                                   const std::string& identity);

// The rules that are part of this balancer: its owner's, and any that a former owner left.
std::vector<const SecurityRule*> RulesOf(const SecurityGroup& group, const ArmId& id, const std::string& identity);

// Fails if a rule that is not the balancer's lets clients from outside its source ranges reach its members.
Status CheckEnforceable(const DesiredLoadBalancer& balancer, const SecurityGroup& group, const Network& network,
                        const ArmId& id, const std::string& identity);

}  // namespace claimant::azure
