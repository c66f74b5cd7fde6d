#include "operator/providers/openstack/route_firewall.h"

#include <algorithm>

#include "operator/providers/openstack/ingress.h"

namespace claimant::openstack {
namespace {

// Each node's port, and whether its own route puts the shared group on it.
using Peers = std::vector<std::pair<const Port*, bool>>;

// The other nodes whose groups decide what reaches them.
Peers FilteredPeers(const Resource& route, const FirewallView& view, const DesiredRoute& desired,
                    const Instances& instances) {
  Peers peers;
  for (const auto& node : *view.routed_nodes) {
    const Port* port = node->route_id == route.id.text() ? nullptr : instances.WithId(node->port_id);
    if (port != nullptr && port->security.enabled && port->id != desired.machine)
      peers.emplace_back(port, node->opens_itself);
  }
  return peers;
}

std::optional<cloud::Impairment> FindBlockage(const Firewall& firewall, const Rule& rule, const Peers& peers,
                                              const Discovery& discovery) {
  std::vector<Gap> gaps;
  for (const auto& [port, opens_itself] : peers) {
    const Ingress ingress = IngressOf(firewall, port->id, rule, Among::kAllGroups);
    // Neutron's other drivers count a port's address pairs as members of its groups.
    if (!ingress.certainly_none() || (ingress.by_group && !discovery.runs_on_ovn)) continue;
    gaps.push_back({rule, port->id, port->fixed_ips.front().address});
  }
  if (gaps.empty()) return std::nullopt;
  return cloud::Impairment{cloud::Impairment::Kind::kBlocked,
                           DescribeGaps(firewall, gaps, "spec.nodeRoutes.manageSecurityGroup on the CloudAccount")};
}

}  // namespace

FirewallPlan PlanPodFirewall(const Resource& route, const FirewallView& view, bool opens_unasked,
                             const DesiredRoute& desired, const Discovery& discovery) {
  const Firewall& firewall = discovery.Latest(view);
  if (!desired.pod_cidr || !firewall.visible) return {};
  const Rule rule{std::nullopt, desired.destination};
  // The setting in cloud.conf is about balancers. It can forbid an opening here, but does not ask for one.
  const bool forbidden = discovery.defaults.manage_security_groups == false;
  const OpenPolicy policy = OpenPolicyOf(desired.manage_security_group, *route.mark, opens_unasked && !forbidden);
  const Peers peers = FilteredPeers(route, view, desired, discovery.instances);
  if (policy == OpenPolicy::kNever) return {.impairment = FindBlockage(firewall, rule, peers, discovery)};

  const auto blocks = [&](const Port& port, const Rule& each) {
    return policy == OpenPolicy::kAlways || !IngressOf(firewall, port.id, each, Among::kForeignGroups).all;
  };
  DesiredFirewall wanted{.rules = {rule}};
  for (const auto& [port, opens_itself] : peers) {
    if (!blocks(*port, rule)) continue;
    wanted.required_rules.insert(rule);
    if (!opens_itself) wanted.required_ports.insert(port->id);
  }
  // The node's own port stands in for those of the nodes that are yet to come, and must admit the others' pods.
  if (const Port* own = discovery.instances.WithId(desired.machine); own != nullptr && own->security.enabled) {
    const auto blocks_pods = [&](const auto& each) {
      const std::optional<Rule> other = each->AsRule();
      return each->label && other && !other->to && blocks(*own, *other);
    };
    if (blocks(*own, rule)) wanted.required_rules.insert(rule);
    if (blocks(*own, rule) || (view.primary != nullptr && std::ranges::any_of(view.primary->rules, blocks_pods))) {
      wanted.required_ports.insert(own->id);
    }
  }
  wanted.ports = wanted.required_ports;
  return {std::move(wanted)};
}

}  // namespace claimant::openstack
