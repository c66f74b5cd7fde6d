// The security rules that open a balancer's members to its clients, and to no one else. A balancer on Azure keeps the
// client's address, so a packet reaches the security group as from the client to the member's target port. With direct
// server return it keeps its destination too, and arrives as to the frontend's address and port.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "operator/model/desired.h"
#include "operator/providers/azure/policy.h"
#include "operator/providers/azure/topology.h"

namespace claimant::azure {

// The packets of one protocol that are delivered in one way.
struct Delivery {
  std::string protocol;  // "tcp", "udp" or "*".
  bool direct = false;   // With direct server return.

  auto operator<=>(const Delivery&) const = default;
};

// Where a balancer sends packets.
struct Backends {
  std::set<IpAddress> members;
  std::set<IpAddress> frontends;
  std::map<Delivery, std::set<int64_t>> ports;  // Port 0 stands for all.
  std::set<int64_t> probe_ports;

  void Add(const DesiredLoadBalancer& balancer);
  // The clients' packets as they reach one member. The caller fills in their source.
  std::vector<Flow> FlowsTo(const IpAddress& member, const Delivery& delivery, int64_t port,
                            const Topology& topology) const;
};

// The balancer's own addresses, without the additional ones.
std::vector<IpAddress> FrontendsOf(const DesiredLoadBalancer& balancer);

// A listener for each of the balancer's rules. The one rule of high-availability ports has port 0.
std::vector<Listener> RuleListenersOf(const DesiredLoadBalancer& balancer);

// Those that allow come first. Only those for the frontend have their destinations yet: see Addressed.
std::vector<SecurityRule> RulesFor(const DesiredLoadBalancer& balancer, const Backends& backends, const ArmId& id,
                                   const std::string& identity);
// Whether one of Claimant's rules has the frontend's addresses as its destination, and not the members'.
bool IsForFrontend(const SecurityRule& rule);

// The rules that are part of this balancer: its owner's, and any that a former owner left.
std::vector<const SecurityRule*> RulesOf(const SecurityGroup& group, const ArmId& id, const std::string& identity);

// The field in which the claim says who its clients are. It is null if the claim does not say.
const char* FieldOfSources(const DesiredLoadBalancer& balancer);
// The ranges and service tags that the balancer's clients come from, or else the one service tag for them all.
std::set<std::string> SourcesOf(const DesiredLoadBalancer& balancer);
// Whether the claim's sources keep anybody out.
bool IsRestricted(const DesiredLoadBalancer& balancer);
// Whether the claim's sources keep out the rest of the virtual network, which every group admits by default.
bool GuardsAgainstNetwork(const DesiredLoadBalancer& balancer);

// The ports among `backends` to open for a claim that leaves it to Claimant: those to which the account's group admits
// no client at all. What an administrator has opened to some, or denied by its number, is left as it is. `own` are the
// balancer's rules; a port that they open stays open until other rules admit everyone.
Backends ClosedPortsOf(const Backends& backends, const DesiredLoadBalancer& balancer, const Topology& topology,
                       const SecurityGroup& group, const std::vector<const SecurityRule*>& own);

}  // namespace claimant::azure
