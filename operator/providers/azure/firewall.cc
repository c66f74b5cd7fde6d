#include "operator/providers/azure/firewall.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/providers/azure/options.h"

namespace claimant::azure {
namespace {

// A rule's name has room for 12 characters after the longest identity.
constexpr size_t kTagHashLength = 6;

std::string TextOfPort(int64_t port) { return port == 0 ? "*" : std::to_string(port); }

std::set<std::string> TextsOf(const std::set<int64_t>& ports) {
  std::set<std::string> texts;
  for (const int64_t port : ports) texts.insert(TextOfPort(port));
  return texts;
}

std::string PurposeOf(const Delivery& delivery) {
  return (delivery.direct ? "d" : "") + (delivery.protocol == "*" ? "all" : delivery.protocol);
}

const char* EveryoneFor(const DesiredLoadBalancer& balancer) { return balancer.internal ? kVirtualNetwork : kInternet; }

// Azure refuses a rule whose ranges overlap, or are of two families.
std::set<std::string> RangesFor(const DesiredLoadBalancer& balancer) {
  if (FieldOfSources(balancer) == nullptr) return {EveryoneFor(balancer)};
  std::set<std::string> sources;
  for (const Cidr& range : balancer.source_ranges) {
    const auto wider = [&](const Cidr& other) { return other != range && other.Contains(range); };
    if (range.family() == balancer.families.front() && std::ranges::none_of(balancer.source_ranges, wider)) {
      sources.insert(range.ToString());
    }
  }
  return sources;
}

bool IsPartOf(const SecurityRule& rule, const std::string& description, const std::string& identity) {
  const std::string own = rule.Identity();
  return !own.empty() && (own == identity || rule.description == description);
}

bool NeedsOpening(const std::vector<Flow>& flows, const Policy& others, bool opened) {
  bool shut = false;
  for (const Flow& flow : flows) {
    const Verdict verdict = others.Judge(flow);
    if (verdict.open()) continue;
    if (!opened && !(verdict.closed() && verdict.denied_by->traffic.ports.contains("*"))) return false;
    shut = true;
  }
  return shut;
}

}  // namespace

std::vector<IpAddress> FrontendsOf(const DesiredLoadBalancer& balancer) {
  std::vector<IpAddress> frontends = balancer.public_addresses;
  if (balancer.internal_address) frontends.push_back(*balancer.internal_address);
  return frontends;
}

void Backends::Add(const DesiredLoadBalancer& balancer) {
  const BalancerOptions& options = OptionsOf(balancer);
  members.insert(balancer.members.begin(), balancer.members.end());
  for (const IpAddress& address : FrontendsOf(balancer)) frontends.insert(address);
  frontends.insert(options.additional_addresses.begin(), options.additional_addresses.end());
  for (const Listener& listener : RuleListenersOf(balancer)) {
    const Delivery delivery{listener.port == 0 ? "*" : ToLower(NameOf(listener.protocol)),
                            options.direct_server_return};
    ports[delivery].insert(delivery.direct ? listener.port : listener.target_port);
    if (const auto& check = listener.health_check)
      probe_ports.insert(check->port == 0 ? listener.target_port : check->port);
  }
}

std::vector<Flow> Backends::FlowsTo(const IpAddress& member, const Delivery& delivery, int64_t port,
                                    const Topology& topology) const {
  Flow flow{.protocol = delivery.protocol,
            .destination = Cidr(member, member.bits()),
            .port = port == 0 ? std::nullopt : std::optional(port)};
  if (!delivery.direct) {
    flow.interface = topology.InterfaceAt(member);
    return {flow};
  }
  std::vector<Flow> flows;
  for (const IpAddress& frontend : frontends) {
    flow.destination = Cidr(frontend, frontend.bits());
    flow.to_network = IsLocal(flow.destination, *topology.network);
    flow.to_frontend = true;
    if (frontend.family() == member.family()) flows.push_back(flow);
  }
  return flows;
}

std::vector<Listener> RuleListenersOf(const DesiredLoadBalancer& balancer) {
  const std::vector<Listener>& listeners = balancer.listeners;
  if (!OptionsOf(balancer).high_availability_ports || listeners.empty()) return listeners;
  const auto checked =
      std::ranges::find_if(listeners, [](const Listener& each) { return each.health_check.has_value(); });
  Listener all = checked != listeners.end() ? *checked : listeners.front();
  all.protocol = Protocol::kTcp;
  all.port = 0;
  return {all};
}

std::vector<SecurityRule> RulesFor(const DesiredLoadBalancer& balancer, const Backends& backends, const ArmId& id,
                                   const std::string& identity) {
  std::vector<SecurityRule> rules;
  const auto add = [&](const std::string& purpose, const Delivery& delivery, const std::set<int64_t>& ports,
                       Traffic traffic, const std::string& tag = "") {
    traffic.protocol = delivery.protocol;
    traffic.ports = TextsOf(ports);
    for (const IpAddress& address : backends.frontends) {
      if (delivery.direct && address.family() == balancer.families.front())
        traffic.destinations.insert(address.ToString());
    }
    if (traffic.sources.empty() || (delivery.direct && traffic.destinations.empty()) || traffic.ports.empty()) return;
    rules.push_back({.name = identity + "_" + purpose,
                     .description = SecurityRule::DescriptionFor(id),
                     .traffic = std::move(traffic),
                     .source_tag = tag});
  };
  add("probes", {"tcp"}, backends.probe_ports, {.sources = {kProbes}});
  for (const auto& [delivery, ports] : backends.ports) {
    add(PurposeOf(delivery), delivery, ports, {.sources = RangesFor(balancer)});
    // A rule takes only one service tag.
    for (const std::string& tag : OptionsOf(balancer).allowed_service_tags) {
      add(PurposeOf(delivery) + "-" + ShortHash(ToLower(tag), kTagHashLength), delivery, ports,
          {.sources = {ToLower(tag)}}, tag);
    }
  }
  if (!GuardsAgainstNetwork(balancer)) return rules;
  for (const auto& [delivery, ports] : backends.ports) {
    add(PurposeOf(delivery) + "-deny", delivery, ports, {.allowed = false, .sources = {"*"}});
  }
  return rules;
}

bool IsForFrontend(const SecurityRule& rule) { return rule.name.starts_with(rule.Identity() + "_d"); }

std::vector<const SecurityRule*> RulesOf(const SecurityGroup& group, const ArmId& id, const std::string& identity) {
  const std::string description = SecurityRule::DescriptionFor(id);
  std::vector<const SecurityRule*> rules;
  for (const SecurityRule& rule : group.rules) {
    if (IsPartOf(rule, description, identity)) rules.push_back(&rule);
  }
  return rules;
}

const char* FieldOfSources(const DesiredLoadBalancer& balancer) {
  if (!balancer.source_ranges.empty()) return "spec.sourceRanges";
  return OptionsOf(balancer).allowed_service_tags.empty() ? nullptr : "spec.azure.options.allowedServiceTags";
}

std::set<std::string> SourcesOf(const DesiredLoadBalancer& balancer) {
  std::set<std::string> sources = RangesFor(balancer);
  for (const std::string& tag : OptionsOf(balancer).allowed_service_tags) sources.insert(ToLower(tag));
  return sources;
}

bool IsRestricted(const DesiredLoadBalancer& balancer) {
  const std::set<std::string> sources = SourcesOf(balancer);
  return !sources.contains(EveryoneFor(balancer)) && !sources.contains("0.0.0.0/0") && !sources.contains("::/0");
}

bool GuardsAgainstNetwork(const DesiredLoadBalancer& balancer) {
  return FieldOfSources(balancer) != nullptr && (balancer.internal || OptionsOf(balancer).deny_other_sources);
}

Backends ClosedPortsOf(const Backends& backends, const DesiredLoadBalancer& balancer, const Topology& topology,
                       const SecurityGroup& group, const std::vector<const SecurityRule*>& own) {
  const Policy others = Policy(group, *topology.network).Without(own);
  const auto needs_opening = [&](const Delivery& delivery, const std::string& source, int64_t port) {
    const bool opened = std::ranges::any_of(own, [&](const SecurityRule* rule) {
      const Traffic& traffic = rule->traffic;
      return traffic.allowed && Delivery{traffic.protocol, IsForFrontend(*rule)} == delivery &&
             traffic.sources.contains(source) && traffic.ports.contains(TextOfPort(port));
    });
    std::vector<Flow> flows;
    for (const IpAddress& member : backends.members) {
      if (topology.IsBehindOwnGroup(member))
        std::ranges::move(backends.FlowsTo(member, delivery, port, topology), std::back_inserter(flows));
    }
    for (Flow& flow : flows) flow.source = source;
    return NeedsOpening(flows, others, opened);
  };
  Backends closed{.members = backends.members, .frontends = backends.frontends};
  for (const auto& [delivery, ports] : backends.ports) {
    for (const int64_t port : ports) {
      if (needs_opening(delivery, EveryoneFor(balancer), port)) closed.ports[delivery].insert(port);
    }
  }
  for (const int64_t port : backends.probe_ports) {
    if (needs_opening({"tcp"}, kProbes, port)) closed.probe_ports.insert(port);
  }
  return closed;
}

}  // namespace claimant::azure
