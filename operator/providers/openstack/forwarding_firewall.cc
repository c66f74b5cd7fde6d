#include "operator/providers/openstack/forwarding_firewall.h"

#include <algorithm>
#include <iterator>

#include "operator/providers/openstack/ingress.h"

namespace claimant::openstack {
namespace {

bool IsFiltered(const NodeTraffic& traffic, const Discovery& discovery) {
  const Port* port = discovery.instances.WithId(traffic.machine);
  return port != nullptr && port->security.enabled;
}

std::vector<Rule> RulesOfTraffic(const NodeTraffic& traffic) {
  const std::vector<Cidr> anywhere{Cidr()};
  std::vector<Rule> rules;
  for (const Listener& listener : traffic.listeners) {
    for (const Cidr& source : traffic.source_ranges.empty() ? anywhere : traffic.source_ranges) {
      if (source.family() == IpFamily::kIPv4)
        rules.push_back({TargetPort{listener.protocol, listener.target_port}, source});
    }
  }
  return rules;
}

// A part of the Internet that the groups admit.
std::optional<Cidr> FirstOutsider(const Ingress& ingress, const std::vector<Cidr>& inside) {
  const auto found = std::ranges::find_if(ingress.some, [&](const Cidr& each) { return !Covers(inside, each); });
  return found == ingress.some.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

Status CheckForwardedRanges(const Firewall& firewall, const Mark& mark, const NodeTraffic& traffic,
                            const Discovery& discovery) {
  if (traffic.source_ranges.empty()) return {};
  const std::string cause = "spec.sourceRanges: cannot be enforced on node " + traffic.address.ToString();
  if (!firewall.visible) return Invalid(cause + ", since Neutron shows this project no security groups. Remove them.");
  if (!IsFiltered(traffic, discovery))
    return Invalid(cause + ", which has port security turned off. Turn it on, or leave that node out.");
  std::vector<Cidr> allowed = InsideRanges(discovery.networks);
  std::ranges::copy(traffic.source_ranges, std::back_inserter(allowed));
  for (const Listener& each : traffic.listeners) {
    const auto leak =
        FindExposure(firewall, traffic.machine, {each.protocol, each.target_port}, allowed, mark.identity);
    if (leak) return Invalid(fmt::format("{}: {}", cause, *leak));
  }
  return {};
}

FirewallPlan PlanForwardedFirewall(const Firewall& firewall, const NodeTraffic& traffic, const Discovery& discovery) {
  if (!firewall.visible || !IsFiltered(traffic, discovery)) return {};
  const std::optional<bool> manage =
      traffic.manage_security_group ? traffic.manage_security_group : discovery.defaults.manage_security_groups;
  const std::vector<Cidr> inside = InsideRanges(discovery.networks);
  FirewallPlan plan;
  std::vector<Gap> gaps;
  for (const Rule& rule : RulesOfTraffic(traffic)) {
    plan.wanted.in_use.insert(*rule.to);
    const Ingress ingress =
        IngressOf(firewall, traffic.machine, rule, manage == false ? Among::kAllGroups : Among::kForeignGroups);
    // Groups that admit some of the Internet were narrowed on purpose, and are widened only if a setting says so.
    const auto outsider = traffic.source_ranges.empty() ? FirstOutsider(ingress, inside) : std::nullopt;
    const bool narrowed = outsider && !ingress.all && manage != true;
    if (narrowed) {
      plan.impairment = {cloud::Impairment::Kind::kDegraded,
                         fmt::format("The security groups of {} admit only some clients to {}, such as {}. Say so in "
                                     "spec.sourceRanges, or set spec.manageSecurityGroup to true to admit all.",
                                     traffic.address.ToString(), rule.to->ToString(), outsider->ToString())};
    } else if (manage == false) {
      const bool shut = traffic.source_ranges.empty() ? !ingress.all && !ingress.unseen : ingress.certainly_none();
      if (shut) gaps.push_back({rule, traffic.machine, traffic.address});
    } else {
      plan.wanted.rules.insert(rule);
      plan.wanted.ports = {traffic.machine};
      if (ingress.all && !manage) continue;
      plan.wanted.required_rules.insert(rule);
      plan.wanted.required_ports = {traffic.machine};
    }
  }
  if (!gaps.empty())
    plan.impairment = {cloud::Impairment::Kind::kBlocked, DescribeGaps(firewall, gaps, "spec.manageSecurityGroup")};
  return plan;
}

}  // namespace claimant::openstack
