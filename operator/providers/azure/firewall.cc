#include "operator/providers/azure/firewall.h"

#include <algorithm>

namespace claimant::azure {
namespace {

// Where the platform's probes come from, over IPv4.
constexpr std::string_view kProbeSource = "168.63.129.16/32";
constexpr std::array kPrivateRanges{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"};

std::optional<Cidr> RangeIn(const std::string& text) {
  if (const Result<IpAddress> address = IpAddress::Parse(text)) return Cidr(*address, address->bits());
  const Result<Cidr> range = Cidr::ParseLoosely(text);
  return range ? std::optional(*range) : std::nullopt;
}

bool Within(const Cidr& part, const std::vector<Cidr>& ranges) {
  return std::ranges::any_of(ranges, [&](const Cidr& range) { return range.Contains(part); });
}

std::set<std::string> TextsOf(const std::set<int64_t>& ports) {
  std::set<std::string> texts;
  for (const int64_t port : ports) texts.insert(std::to_string(port));
  return texts;
}

// Azure refuses a rule whose ranges overlap, or are of two families.
std::set<std::string> SourcesOf(const DesiredLoadBalancer& balancer) {
  if (balancer.source_ranges.empty()) return {balancer.internal ? "virtualnetwork" : "internet"};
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

bool Reaches(const Traffic& traffic, const Listener& listener, const std::vector<IpAddress>& members) {
  const auto has_port = [&](const std::string& range) {
    const size_t dash = range.find('-');
    const std::string last = dash == std::string::npos ? range : range.substr(dash + 1);
    return range == "*" ||
           (ParseInt(range.substr(0, dash)) <= listener.target_port && listener.target_port <= ParseInt(last));
  };
  const auto has_member = [&](const std::string& destination) {
    const std::optional<Cidr> range = RangeIn(destination);
    if (!range) return destination == "*" || destination == "virtualnetwork" || destination == kApplicationGroup;
    return std::ranges::any_of(members, [&](const IpAddress& member) { return range->Contains(member); });
  };
  return (traffic.protocol == "*" || EqualsIgnoreCase(traffic.protocol, NameOf(listener.protocol))) &&
         std::ranges::any_of(traffic.ports, has_port) && std::ranges::any_of(traffic.destinations, has_member);
}

// Whether it holds a possible client that the ranges do not. No private address can be a client of a public one.
bool IsOutsider(const std::string& source, const DesiredLoadBalancer& balancer, const Network& network) {
  if (source == "azureloadbalancer") return false;
  const std::optional<Cidr> range = RangeIn(source);
  if (!range) {
    const bool local = source == "virtualnetwork" || source == kApplicationGroup;
    return source == "*" || local == balancer.internal;
  }
  if (range->family() != balancer.families.front() || Within(*range, balancer.source_ranges) ||
      range->ToString() == kProbeSource) {
    return false;
  }
  const auto holds = [&](const char* block) { return Cidr::Parse(block)->Contains(*range); };
  return balancer.internal || !(Within(*range, network.ranges) || std::ranges::any_of(kPrivateRanges, holds));
}

}  // namespace

void Backends::Add(const DesiredLoadBalancer& balancer) {
  members.insert(balancer.members.begin(), balancer.members.end());
  for (const Listener& listener : balancer.listeners) {
    ports[ToLower(NameOf(listener.protocol))].insert(listener.target_port);
    if (const auto& check = listener.health_check)
      probe_ports.insert(check->port == 0 ? listener.target_port : check->port);
  }
}

std::vector<SecurityRule> RulesFor(const DesiredLoadBalancer& balancer, const Backends& backends, const ArmId& id,
                                   const std::string& identity) {
  std::set<std::string> members;
  for (const IpAddress& member : backends.members) {
    if (member.family() == balancer.families.front()) members.insert(member.ToString());
  }
  std::vector<SecurityRule> rules;
  const auto add = [&](const std::string& purpose, Traffic traffic) {
    traffic.destinations = members;
    if (traffic.sources.empty() || traffic.destinations.empty() || traffic.ports.empty()) return;
    rules.push_back({identity + "_" + purpose, SecurityRule::DescriptionFor(id), std::move(traffic)});
  };
  add("probes", {.protocol = "tcp", .sources = {"azureloadbalancer"}, .ports = TextsOf(backends.probe_ports)});
  for (const auto& [protocol, ports] : backends.ports) {
    add(protocol, {.protocol = protocol, .sources = SourcesOf(balancer), .ports = TextsOf(ports)});
  }
  // Every group keeps the internet out by default, and lets the whole virtual network in.
  if (!balancer.internal || balancer.source_ranges.empty()) return rules;
  for (const auto& [protocol, ports] : backends.ports) {
    add(protocol + "-deny", {.allowed = false, .protocol = protocol, .sources = {"*"}, .ports = TextsOf(ports)});
  }
  return rules;
}

std::vector<const SecurityRule*> RulesOf(const SecurityGroup& group, const ArmId& id, const std::string& identity) {
  const std::string description = SecurityRule::DescriptionFor(id);
  std::vector<const SecurityRule*> rules;
  for (const SecurityRule& rule : group.rules) {
    if (IsPartOf(rule, description, identity)) rules.push_back(&rule);
  }
  return rules;
}

Status CheckEnforceable(const DesiredLoadBalancer& balancer, const SecurityGroup& group, const Network& network,
                        const ArmId& id, const std::string& identity) {
  const auto everyone = [&](const Cidr& range) {
    return range.length() == 0 && range.family() == balancer.families.front();
  };
  if (balancer.source_ranges.empty() || std::ranges::any_of(balancer.source_ranges, everyone)) return {};
  const std::string description = SecurityRule::DescriptionFor(id);
  for (const SecurityRule& rule : group.rules) {
    const Traffic& traffic = rule.traffic;
    if (!traffic.inbound || !traffic.allowed || IsPartOf(rule, description, identity)) continue;
    const auto listener = std::ranges::find_if(
        balancer.listeners, [&](const Listener& each) { return Reaches(traffic, each, balancer.members); });
    if (listener == balancer.listeners.end()) continue;
    for (const std::string& source : traffic.sources) {
      if (!IsOutsider(source, balancer, network)) continue;
      return Error{
          ErrorKind::kConflict,
          fmt::format("spec.sourceRanges: cannot be enforced, since rule {} of network security group {} lets {} "
                      "reach port {} of the members. Narrow that rule, or remove this field.",
                      Quote(rule.name), Quote(ToLower(group.id.name())), Quote(source), listener->target_port)};
    }
  }
  return {};
}

}  // namespace claimant::azure
