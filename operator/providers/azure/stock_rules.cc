#include "operator/providers/azure/stock_rules.h"

#include <algorithm>

#include "operator/providers/azure/conventions.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/firewall.h"
#include "operator/providers/azure/options.h"
#include "operator/providers/azure/security_rules.h"

namespace claimant::azure {
namespace {

// The last two forms are those of older releases.
bool IsStockRule(const SecurityRule& rule) {
  const bool named =
      rule.name.starts_with("k8s-azure-lb_") || rule.name.starts_with("shared-") || !StockPrefixIn(rule.name).empty();
  const std::string group(kApplicationGroup);
  return named && rule.traffic.inbound && rule.priority >= kFirstPriority && !rule.traffic.sources.contains(group) &&
         !rule.traffic.destinations.contains(group);
}

// No other Service of the cluster can have them.
std::set<std::string> NodePortsOf(const std::vector<StockService>& services) {
  std::set<std::string> ports;
  for (const StockService& service : services) {
    for (const Json& port : service.spec["ports"].Items()) ports.insert(port["nodePort"].Dump());
  }
  return ports;
}

}  // namespace

std::vector<Listener> ListenersWithStockRules(const DesiredLoadBalancer& balancer, const SecurityGroup& group) {
  const bool direct = OptionsOf(balancer).direct_server_return;
  const std::vector<IpAddress> destinations = direct ? FrontendsOf(balancer) : balancer.members;
  std::vector<Listener> listeners = balancer.listeners;
  std::erase_if(listeners, [&](const Listener& listener) {
    return std::ranges::none_of(group.rules, [&](const SecurityRule& rule) {
      const Traffic& traffic = rule.traffic;
      const auto is_named = [&](const IpAddress& each) { return traffic.destinations.contains(each.ToString()); };
      return IsStockRule(rule) && traffic.allowed && traffic.protocol == ToLower(NameOf(listener.protocol)) &&
             traffic.ports.contains(std::to_string(direct ? listener.port : listener.target_port)) &&
             std::ranges::any_of(destinations, is_named);
    });
  });
  return listeners;
}

std::optional<cloud::Next> NextStockRuleOperation(const Owned& resource, const DesiredLoadBalancer& balancer) {
  const Result<SecurityGroup>& group = SecurityGroupOf(*resource);
  // Unless rules of ours have taken their place, the stock rules are still what admits the clients.
  if (balancer.stock_services.empty() || !group || group->write_denied || !AsksForRules(balancer)) return std::nullopt;
  const std::vector<IpAddress> frontends = FrontendsOf(balancer);
  const std::set<std::string> node_ports = NodePortsOf(balancer.stock_services);

  // A rule that denies goes first, and never outlasts the one that allows.
  for (const bool allows : {false, true}) {
    for (const SecurityRule& rule : group->rules) {
      if (!IsStockRule(rule) || rule.traffic.allowed != allows) continue;
      std::vector<std::string> leaving;
      const bool to_nodes = std::ranges::includes(node_ports, rule.traffic.ports);
      for (const IpAddress& address :
           to_nodes && !OptionsOf(balancer).direct_server_return ? balancer.members : frontends) {
        if (rule.traffic.destinations.contains(address.ToString())) leaving.push_back(address.ToString());
      }
      if (leaving.empty()) continue;
      Request request(Write::kNarrowSecurityRule, group->id.Child("securityRules", rule.name),
                      fmt::format("remove {} from the stock controller's security rule {}", Printable(Join(leaving)),
                                  Quote(rule.name)));
      request.body = leaving;
      // The group's ETag does not tell whether the balancer is still ours.
      request.reread = true;
      return cloud::Operation(resource, request);
    }
  }
  return std::nullopt;
}

}  // namespace claimant::azure
