#include "operator/providers/azure/direct_return.h"

#include <algorithm>

#include "operator/providers/azure/firewall.h"
#include "operator/providers/azure/options.h"
#include "operator/providers/azure/security_rules.h"

namespace claimant::azure {
namespace {

bool NeedsRules(const DesiredLoadBalancer& balancer, const Topology& topology) {
  if (AsksForRules(balancer)) return true;
  if (balancer.manage_security_group == false) return false;
  Backends backends;
  backends.Add(balancer);
  return !ClosedPortsOf(backends, balancer, topology, *topology.security_group, {}).ports.empty();
}

// Another group, or a rule that denies before ours, may have been written to pass the target ports and nothing else.
bool OwnRulesDecide(const DesiredLoadBalancer& balancer, const Topology& topology) {
  const auto denies_first = [](const SecurityRule& rule) {
    return rule.traffic.inbound && !rule.traffic.allowed && rule.priority < kFirstPriority;
  };
  const auto has_no_other_group = [&](const IpAddress& member) {
    return topology.IsBehindOwnGroup(member) && topology.GroupsOn(member).size() == 1;
  };
  return std::ranges::none_of(topology.security_group->rules, denies_first) &&
         std::ranges::all_of(balancer.members, has_no_other_group);
}

}  // namespace

DesiredLoadBalancer WithDirectReturnSettled(DesiredLoadBalancer balancer, const Json& document,
                                            const Topology& topology) {
  BalancerOptions options = OptionsOf(balancer);
  if (options.direct_server_return || !options.prefer_direct_server_return) return balancer;
  if (const auto rules = document["properties"]["loadBalancingRules"].Items(); !rules.empty()) {
    options.direct_server_return = std::ranges::any_of(
        rules, [](const Json& rule) { return rule["properties"]["enableFloatingIP"] == Json(true); });
  } else {
    options.direct_server_return = topology.network && topology.security_group && NeedsRules(balancer, topology) &&
                                   OwnRulesDecide(balancer, topology);
  }
  balancer.options = balancer.options.With(std::move(options));
  return balancer;
}

}  // namespace claimant::azure
