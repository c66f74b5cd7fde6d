#include "operator/providers/azure/reachability.h"

#include <algorithm>

#include "operator/providers/azure/firewall.h"
#include "operator/providers/azure/options.h"
#include "operator/providers/azure/policy.h"
#include "operator/providers/azure/security_rules.h"

namespace claimant::azure {
namespace {

using cloud::Impairment;

// A claim for an address names no port, so the command for it shows this one.
constexpr int64_t kExamplePort = 443;

Impairment Blocked(std::string message) { return {Impairment::Kind::kBlocked, std::move(message)}; }

std::string Spelled(const std::string& source) {
  if (source == kInternet) return "Internet";
  if (source == kVirtualNetwork) return "VirtualNetwork";
  return source == kProbes ? "AzureLoadBalancer" : source;
}

std::string Describe(const SecurityRule& rule, const SecurityGroup& group) {
  return fmt::format("rule {} of network security group {}", Quote(rule.name), Quote(ToLower(group.id.name())));
}

Flow FlowTo(const IpAddress& address, const Topology& topology, Flow flow) {
  flow.destination = Cidr(address, address.bits());
  flow.interface = topology.InterfaceAt(address);
  return flow;
}

// The groups that a packet to one address must pass.
struct Path {
  std::vector<Policy> policies;
  std::string unreadable;  // The ID of one that is not among them.
};

Path PathTo(const IpAddress& address, const Topology& topology, const SecurityGroup* own) {
  Path path;
  for (const std::string& key : topology.GroupsOn(address)) {
    const auto other = topology.other_groups.find(key);
    if (own != nullptr && own->id.Key().text() == key) {
      path.policies.emplace_back(*own, *topology.network);
    } else if (other != topology.other_groups.end()) {
      path.policies.emplace_back(other->second, *topology.network);
    } else {
      path.unreadable = key;
    }
  }
  return path;
}

// The destination is the whole subnet, so that the rule also covers the machines that come later.
std::string CommandToAdmit(const Flow& flow, const SecurityRule& denial, const SecurityGroup& group,
                           const Network& network) {
  const std::optional<int64_t> priority = group.PriorityBefore(denial.priority);
  if (!priority) return "change that rule, since no priority before it is free.";
  Cidr destination = flow.destination;
  if (const Subnet* subnet = flow.to_frontend ? nullptr : network.SubnetOf(destination.first())) {
    destination = *std::ranges::find(subnet->ranges, destination.family(), &Cidr::family);
  }
  return Printable(fmt::format(
      "run: az network nsg rule create --subscription {} --resource-group '{}' --nsg-name {} --name allow-{} "
      "--priority {} --direction {} --protocol '{}' --source-address-prefixes {} --destination-address-prefixes {} "
      "--destination-port-ranges '{}'",
      group.id.subscription(), ToLower(group.id.Group().name()), ToLower(group.id.name()), *priority, *priority,
      flow.inbound ? "Inbound" : "Outbound",
      flow.protocol == "*"     ? "*"
      : flow.protocol == "tcp" ? "Tcp"
                               : "Udp",
      Spelled(flow.source), destination.ToString(), flow.port ? std::to_string(*flow.port) : "*"));
}

// A public address is closed until a group admits its clients, so this is all that stands between them and a machine.
std::optional<std::string> LackOfGroup(const IpAddress& address, const Topology& topology) {
  const Subnet* subnet = topology.network->SubnetOf(address);
  if (subnet == nullptr || !topology.GroupsOn(address).empty()) return std::nullopt;
  const std::optional<ArmId>& own = topology.placement.security_group;
  return fmt::format(
      "Azure lets nobody from the internet reach {}, since no network security group is on its subnet or on a network "
      "interface that the account can read. {}run: az network vnet subnet update --ids '{}' --network-security-group "
      "'{}'",
      address.ToString(),
      own ? "To associate the account's, " : "Name one in spec.azure.securityGroup on the CloudAccount, and ",
      Printable(subnet->id.Key().text()), own ? Printable(own->Key().text()) : "GROUP_ID");
}

std::string DescribeHiddenGroup(const Path& path, const IpAddress& address) {
  return fmt::format(
      "Claimant cannot tell whether clients reach {}, since the account may not read its network security group. Run: "
      "az role assignment create --role Reader --assignee CLIENT_ID --scope '{}'",
      address.ToString(), Printable(path.unreadable));
}

// What would make Claimant open the group itself, as the start of a sentence that ends in the command.
std::string WayOut(const SecurityRule& denial, const SecurityGroup& group, const DesiredLoadBalancer& balancer,
                   const Topology& topology) {
  const std::optional<ArmId>& own = topology.placement.security_group;
  if (!own)
    return "Name that group in spec.azure.securityGroup on the CloudAccount and set spec.manageSecurityGroup to true, "
           "or";
  if (*own != group.id) return "Claimant writes only to the account's group, so";
  if (group.write_denied)
    return "Give the account Microsoft.Network/networkSecurityGroups/securityRules/write there, or";
  if (AsksForRules(balancer) || denial.priority < kFirstPriority) return "It comes before Claimant's rules, so";
  return "Set spec.manageSecurityGroup to true, or";
}

// What must pass the groups on the way to one member.
std::vector<Flow> FlowsOf(const Backends& backends, const std::set<std::string>& sources, const IpAddress& member,
                          const Topology& topology) {
  std::vector<Flow> flows;
  for (const auto& [delivery, ports] : backends.ports) {
    for (const int64_t port : ports) {
      for (Flow& flow : backends.FlowsTo(member, delivery, port, topology)) {
        for (const std::string& source : sources) {
          flow.source = source;
          flows.push_back(flow);
        }
      }
    }
  }
  for (const int64_t port : backends.probe_ports)
    flows.push_back(FlowTo(member, topology, {.protocol = "tcp", .source = kProbes, .port = port}));
  return flows;
}

// A service tag as the claim spells it, for a message.
std::string AsInClaim(const std::string& source, const DesiredLoadBalancer& balancer) {
  const std::vector<std::string>& tags = OptionsOf(balancer).allowed_service_tags;
  const auto tag = std::ranges::find(tags, source, [](const std::string& each) { return ToLower(each); });
  return tag != tags.end() ? *tag : source;
}

// Whether a rule's source holds a possible client that the claim's sources do not.
bool IsOutsider(const std::string& source, const DesiredLoadBalancer& balancer, const Network& network) {
  const std::set<std::string> allowed = SourcesOf(balancer);
  // A tag such as AzureCloud holds AzureCloud.westeurope.
  if (IsProbeSource(source) || allowed.contains(source) || allowed.contains(source.substr(0, source.find('.'))))
    return false;
  const bool network_is_out = GuardsAgainstNetwork(balancer) && !allowed.contains(kVirtualNetwork);
  const std::optional<Cidr> range = RangeIn(source);
  if (source == kVirtualNetwork || source == kApplicationGroup) return network_is_out;
  if (!range) return source == "*" || !balancer.internal;
  const auto holds = [&](const Cidr& asked) { return asked.Contains(*range); };
  if (range->family() != balancer.families.front() || std::ranges::any_of(balancer.source_ranges, holds)) return false;
  return network_is_out || !IsLocal(*range, network);
}

// `guard` is the group on the path that is to keep outsiders out. If it is the account's, the balancer's own rule
// denies whatever only the default rules allow.
std::optional<std::string> LeakIn(const Policy& guard, bool is_own, const Path& path, Flow flow,
                                  const DesiredLoadBalancer& balancer, const Network& network) {
  for (const SecurityRule* rule : guard.Openings(flow)) {
    if (is_own && IsDefault(*rule)) continue;
    for (const std::string& source : rule->traffic.sources) {
      if (!IsOutsider(source, balancer, network)) continue;
      const bool anyone =
          source == "*" || source == kApplicationGroup || RangeIn(source).value_or(flow.destination).length() == 0;
      flow.source = !anyone ? source : balancer.internal || source == kApplicationGroup ? kVirtualNetwork : kInternet;
      const auto stops = [&](const Policy& policy) {
        const Verdict verdict = policy.Judge(flow);
        if (&policy.group() != &guard.group()) return verdict.closed();
        return !verdict.open() && verdict.denied_by->priority < rule->priority;
      };
      if (std::ranges::any_of(path.policies, stops)) continue;
      return fmt::format("{} lets {} reach {} of {} {}. {}", Describe(*rule, guard.group()), Quote(Spelled(source)),
                         flow.port ? fmt::format("port {}", *flow.port) : "a port",
                         flow.to_frontend ? "frontend" : "member", flow.destination.first().ToString(),
                         is_own ? "Narrow that rule" : "Put the member behind the account's group");
    }
  }
  return std::nullopt;
}

std::optional<Impairment> ObstacleToPods(const DesiredRoute& route, const Topology& topology) {
  const Subnet* subnet = topology.network->SubnetOf(route.next_hop);
  const std::string table = topology.placement.route_table ? topology.placement.route_table->Key().text() : "";
  if (subnet != nullptr && subnet->route_table != table) {
    return Blocked(
        fmt::format("The node's subnet {} does not use the account's route table, so its machines follow no "
                    "pod route. Run: az network vnet subnet update --ids '{}' --route-table '{}'",
                    Quote(ToLower(subnet->id.name())), Printable(subnet->id.Key().text()), Printable(table)));
  }
  // The route's own range stands in for the other nodes' pods.
  const Path path = PathTo(route.next_hop, topology, topology.security_group ? &*topology.security_group : nullptr);
  for (const Policy& policy : path.policies) {
    for (const auto& [inbound, protocol] : {std::pair(true, "tcp"), {true, "udp"}, {false, "tcp"}, {false, "udp"}}) {
      const Verdict verdict = policy.Judge({inbound, protocol, route.destination.ToString(), route.destination});
      if (verdict.open()) continue;
      return Blocked(fmt::format("Traffic between pods is denied by {}. To admit it, {}",
                                 Describe(*verdict.denied_by, policy.group()),
                                 CommandToAdmit({inbound, "*", kVirtualNetwork, route.destination}, *verdict.denied_by,
                                                policy.group(), *topology.network)));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Impairment> ImpairmentOf(const FloatingIp& ip, const Topology& topology) {
  const Interface* interface = topology.machines ? topology.machines->Find(ip.attached_to) : nullptr;
  if (interface == nullptr || !ip.address) return std::nullopt;
  // Which of the interface's addresses it leads to is not known here, so any one that is open will do.
  std::optional<Impairment> first;
  for (const IpAddress& address : interface->addresses) {
    if (address.family() != ip.address->family()) continue;
    if (std::optional<std::string> lack = LackOfGroup(address, topology)) return Blocked(*std::move(lack));
    const Path path = PathTo(address, topology, topology.security_group ? &*topology.security_group : nullptr);
    const Flow any = FlowTo(address, topology, {.protocol = "*", .source = kInternet});
    const auto shut = std::ranges::find_if(path.policies, [&](const Policy& each) { return each.Judge(any).closed(); });
    if (shut == path.policies.end()) {
      return path.unreadable.empty() ? std::nullopt
                                     : std::optional(Impairment{.message = DescribeHiddenGroup(path, address)});
    }
    if (first) continue;
    const SecurityRule& denial = *shut->Judge(any).denied_by;
    const Flow example = FlowTo(address, topology, {.protocol = "tcp", .source = kInternet, .port = kExamplePort});
    first = Blocked(fmt::format("Every client of the internet is kept from {} by {}. With your own port, {}",
                                address.ToString(), Describe(denial, shut->group()),
                                CommandToAdmit(example, denial, shut->group(), *topology.network)));
  }
  return first;
}

std::optional<Impairment> ImpairmentOf(const DesiredRoute& route, const Topology& topology) {
  const Interface* interface = topology.InterfaceAt(route.next_hop);
  if (interface != nullptr && !interface->forwards) {
    return Blocked(fmt::format("The next hop's {}", DescribeNoForwarding(*interface)));
  }
  return route.pod_cidr && topology.network ? ObstacleToPods(route, topology) : std::nullopt;
}

std::optional<Impairment> ObstacleTo(const DesiredLoadBalancer& balancer, const Topology& topology,
                                     const Result<SecurityGroup>& group) {
  Backends backends;
  backends.Add(balancer);
  if (OptionsOf(balancer).high_availability_ports) {
    // Every port is carried, but only the listeners' must be open.
    backends.ports.clear();
    for (const Listener& each : balancer.listeners)
      backends.ports[{ToLower(NameOf(each.protocol)), true}].insert(each.port);
  }
  std::set<std::string> sources{balancer.internal ? kVirtualNetwork : kInternet};
  if (IsRestricted(balancer)) sources = SourcesOf(balancer);
  std::optional<Impairment> narrowed;
  for (const IpAddress& member : balancer.members) {
    const Path path = PathTo(member, topology, group ? &*group : nullptr);
    // An internal balancer is open unless a rule says otherwise, and a public one closed.
    if (!balancer.internal) {
      if (std::optional<std::string> lack = LackOfGroup(member, topology)) return Blocked(*std::move(lack));
      if (!path.unreadable.empty()) return Blocked(DescribeHiddenGroup(path, member));
    }
    for (const Policy& policy : path.policies) {
      for (Flow flow : FlowsOf(backends, sources, member, topology)) {
        const Verdict verdict = policy.Judge(flow);
        if (verdict.open() || (narrowed && !verdict.closed())) continue;
        flow.source = AsInClaim(flow.source, balancer);
        std::string message =
            fmt::format("{} is kept from {} port {} of member {} by {}{}. {} {}", Spelled(flow.source), flow.protocol,
                        flow.port.value_or(0), member.ToString(), Describe(*verdict.denied_by, policy.group()),
                        verdict.closed() ? "" : ", but for the clients of rule " + Quote(verdict.except_by->name),
                        WayOut(*verdict.denied_by, policy.group(), balancer, topology),
                        CommandToAdmit(flow, *verdict.denied_by, policy.group(), *topology.network));
        if (verdict.closed()) return Blocked(std::move(message));
        narrowed = Impairment{.message = std::move(message)};
      }
    }
  }
  return narrowed;
}

std::optional<std::string> ExposureOf(const DesiredLoadBalancer& balancer, const Topology& topology,
                                      const SecurityGroup& group, const std::vector<const SecurityRule*>& own) {
  if (!IsRestricted(balancer)) return std::nullopt;
  const auto say = [&](const std::string& cause) {
    return fmt::format("{}: cannot be enforced, since {}, or remove this field.", FieldOfSources(balancer), cause);
  };
  Backends backends;
  backends.Add(balancer);
  backends.probe_ports.clear();
  for (const IpAddress& member : balancer.members) {
    const Path path = PathTo(member, topology, &group);
    if (path.policies.empty() && balancer.internal) {
      return say(
          fmt::format("network security group {} is on neither the subnet nor the network interface of member {}. "
                      "Associate it",
                      Quote(ToLower(group.id.name())), member.ToString()));
    }
    if (path.policies.empty()) continue;
    const bool is_own = topology.IsBehindOwnGroup(member);
    const Policy guard = is_own ? Policy(group, *topology.network).Without(own) : path.policies.front();
    for (const Flow& flow : FlowsOf(backends, {"*"}, member, topology)) {
      if (const auto leak = LeakIn(guard, is_own, path, flow, balancer, *topology.network)) return say(*leak);
    }
  }
  return std::nullopt;
}

std::string DescribeNoForwarding(const Interface& interface) {
  const ArmId top = interface.id.Top();
  return fmt::format(
      "network interface {} has IP forwarding off, so Azure drops what this route sends it. {}",
      Quote(ToLower(interface.id.name())),
      interface.id.InScaleSet()
          ? fmt::format("Set enableIPForwarding in the network profile of scale set {}.", Quote(ToLower(top.name())))
          : "Turn it on: az network nic update --ip-forwarding true --ids " + Printable(top.Key().text()));
}

}  // namespace claimant::azure
