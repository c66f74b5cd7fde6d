#include "operator/providers/openstack/balancer_firewall.h"

#include <algorithm>

#include "operator/providers/openstack/heritage.h"
#include "operator/providers/openstack/ingress.h"

namespace claimant::openstack {
namespace {

using Harm = cloud::Impairment::Kind;

constexpr int kKubeProxyPort = 10256;

TargetPort TargetOf(const Listener& listener) { return {listener.protocol, listener.target_port}; }

// The listener must have a health check.
TargetPort CheckTargetOf(const Listener& listener) {
  return {BalancerSpec::MonitorType(listener) == "HTTP" ? Protocol::kTcp : listener.protocol,
          BalancerSpec::MonitorPort(listener) == 0 ? listener.target_port : BalancerSpec::MonitorPort(listener)};
}

bool UsesOnlyNodePorts(const DesiredLoadBalancer& wanted) {
  const auto is_node_port = [&](int port) { return port >= wanted.first_node_port && port <= wanted.last_node_port; };
  return std::ranges::all_of(wanted.listeners, [&](const Listener& listener) {
    const int check = listener.health_check ? CheckTargetOf(listener).number : listener.target_port;
    return is_node_port(listener.target_port) && (is_node_port(check) || check == kKubeProxyPort);
  });
}

std::optional<std::string> FindRangeLeak(const Firewall& firewall, const Mark& mark, const BalancerSpec& spec,
                                         const MemberPlan& plan, const Networks& networks) {
  if (!spec.filters_at_members()) return std::nullopt;
  std::vector<Cidr> allowed = spec.allowed();
  std::ranges::copy(InsideRanges(networks), std::back_inserter(allowed));
  for (const PlannedMember& planned : plan.members) {
    if (planned.port == nullptr) continue;
    const std::string cause = "spec.sourceRanges: cannot be enforced for member " + planned.address.ToString();
    if (!planned.filtered())
      return cause + ", which has port security turned off. Turn it on, or leave that member out.";
    for (const Listener& listener : spec.wanted().listeners) {
      const auto rule = FindExposure(firewall, planned.port->id, TargetOf(listener), allowed, mark.identity);
      if (rule) return cause + ": " + *rule;
    }
  }
  return std::nullopt;
}

// Goes through the traffic that each member must admit. Where the groups keep it out, that becomes a rule to add or,
// where Claimant may not open them, a gap to report.
class FirewallPlanner {
 public:
  FirewallPlanner(const Resource& resource, const BalancerSpec& spec, const MemberPlan& plan,
                  const Discovery& discovery)
      : resource_(resource),
        balancer_(DetailOf(resource)),
        spec_(spec),
        plan_(plan),
        networks_(discovery.networks),
        firewall_(discovery.Latest(*balancer_.firewall)),
        opens_unasked_(std::ranges::count(balancer_.tags, kOpensTag) > 0),
        heritage_(Heritage::Of(balancer_)),
        policy_(OpenPolicyOf(heritage_.groups.empty() ? spec.manages_groups() : spec.manages_groups().value_or(true),
                             *resource.mark, opens_unasked_)) {}

  Result<FirewallPlan> Plan() {
    for (const Listener& listener : spec_.wanted().listeners) {
      TRY(spec_.ovn() ? AdmitClients(listener) : AdmitAmphorae(listener));
    }
    TRY(SpareHealthPorts());
    wanted_.shareable = UsesOnlyNodePorts(spec_.wanted());
    wanted_.in_use = TargetsOf(*balancer_.parts);
    for (const PlannedMember& planned : plan_.members) {
      if (planned.filtered() && !wanted_.rules.empty()) wanted_.ports.insert(planned.port->id);
    }
    return FirewallPlan{std::move(wanted_), Impairment()};
  }

 private:
  struct Verdict {
    bool open = false;  // It takes a rule to let all of the traffic in.
    bool shut = false;  // None of it gets in.
  };
  using Judge = std::function<Verdict(const PlannedMember&, const Ingress&)>;

  static Verdict AllOrNothing(const PlannedMember& /*planned*/, const Ingress& ingress) {
    return {!ingress.all, ingress.certainly_none()};
  }

  Ingress IngressAt(const PlannedMember& planned, const Rule& rule) const {
    return IngressOf(firewall_, planned.port->id, rule,
                     policy_ == OpenPolicy::kNever ? Among::kAllGroups : Among::kForeignGroups);
  }

  void Need(const Rule& rule, const Judge& judge) {
    if (policy_ != OpenPolicy::kNever) wanted_.rules.insert(rule);
    if (policy_ == OpenPolicy::kAlways) wanted_.required_rules.insert(rule);
    for (const PlannedMember& planned : plan_.members) {
      if (!planned.filtered()) continue;
      const Verdict verdict = judge(planned, IngressAt(planned, rule));
      if (policy_ == OpenPolicy::kNever) {
        if (verdict.shut) gaps_.push_back({rule, planned.port->id, planned.address});
      } else if (policy_ == OpenPolicy::kAlways || (verdict.open && firewall_.visible)) {
        wanted_.required_rules.insert(rule);
        wanted_.required_ports.insert(planned.port->id);
      }
    }
  }

  // By ID. One that the project cannot see is an error only where a setting demands its rule.
  Result<std::map<std::string, Cidr>> MemberSubnets() const {
    std::set<std::string> ids;
    for (const PlannedMember& planned : plan_.members) ids.insert(planned.subnet_id);
    if (ids.empty()) ids.insert(plan_.subnet_id);
    std::map<std::string, Cidr> ranges;
    for (const std::string& id : ids) {
      if (const Subnet* subnet = networks_.SubnetWithId(id)) {
        ranges.emplace(id, subnet->cidr);
      } else if (policy_ == OpenPolicy::kAlways) {
        return NotFound(
            fmt::format("spec.manageSecurityGroup needs the members' subnet: the project cannot see subnet {}. Set "
                        "spec.openstack.memberSubnet.",
                        Printable(id)));
      }
    }
    return ranges;
  }

  // The stock controller opens a Service's health port even where nothing checks it. That rule is neither made nor
  // removed.
  Status SpareHealthPorts() {
    if (heritage_.spared_ports.empty() || policy_ == OpenPolicy::kNever) return {};
    const std::map<std::string, Cidr> subnets = TRY(MemberSubnets());
    for (const int port : heritage_.spared_ports) {
      for (const auto& [id, subnet] : subnets) wanted_.rules.insert({TargetPort{Protocol::kTcp, port}, subnet});
    }
    return {};
  }

  Status AdmitAmphorae(const Listener& listener) {
    const std::map<std::string, Cidr> subnets = TRY(MemberSubnets());
    for (const auto& subnet : subnets) {
      const auto judge = [&](const PlannedMember& planned, const Ingress& ingress) {
        return planned.subnet_id == subnet.first ? AllOrNothing(planned, ingress) : Verdict();
      };
      Need({TargetOf(listener), subnet.second}, judge);
      if (listener.health_check) Need({CheckTargetOf(listener), subnet.second}, judge);
    }
    return {};
  }

  Status AdmitClients(const Listener& listener) {
    const TargetPort target = TargetOf(listener);
    std::vector<Cidr> sources = spec_.allowed();
    for (const Cidr& range : sources) Need({target, range}, AllOrNothing);
    // The stock controller opens an internal balancer to all, and any of them may be its client by now.
    const bool to_neighbours = spec_.wanted().internal && heritage_.groups.empty();
    if (sources.empty()) sources = to_neighbours ? AdmitNeighbours(target) : AdmitOutsiders(target);

    // OVN lets its own health checks through any group. The setting promises their rule all the same, but that would
    // let the whole subnet past the source ranges.
    if (listener.health_check && policy_ == OpenPolicy::kAlways && spec_.allowed().empty()) {
      const std::map<std::string, Cidr> subnets = TRY(MemberSubnets());
      for (const auto& [id, subnet] : subnets) {
        if (Covers(sources, subnet)) continue;
        Need({target, subnet}, AllOrNothing);
        sources.push_back(subnet);
      }
    }
    AdmitHairpin(target, Vip(), sources);
    for (const IpAddress& address : spec_.wanted().public_addresses) AdmitHairpin(target, address, sources);
    return {};
  }

  // A member that is balanced back to itself sees the address that it called as the source. That costs a rule of the
  // quota, so it is opened only once a member is among the clients.
  void AdmitHairpin(const TargetPort& target, const IpAddress& called, const std::vector<Cidr>& clients) {
    const auto is_client = [&](const IpAddress& address) { return Covers(clients, Cidr(address, address.bits())); };
    if (is_client(called)) return;
    const Rule rule{target, Cidr(called, called.bits())};
    if (policy_ != OpenPolicy::kNever) wanted_.rules.insert(rule);
    if (std::ranges::none_of(plan_.members, is_client, &PlannedMember::address)) return;
    Need(rule, [&](const PlannedMember& planned, const Ingress& ingress) {
      return is_client(planned.address) ? AllOrNothing(planned, ingress) : Verdict();
    });
  }

  // Groups that admit some of the Internet were narrowed on purpose, and are not widened.
  std::vector<Cidr> AdmitOutsiders(const TargetPort& target) {
    const Cidr anywhere(Vip(), 0);
    const std::vector<Cidr> inside = InsideRanges(networks_);
    Need({target, anywhere}, [&](const PlannedMember& planned, const Ingress& ingress) {
      const auto outside = std::ranges::find_if(ingress.some, [&](const Cidr& each) { return !Covers(inside, each); });
      const bool none = outside == ingress.some.end();
      const bool narrow = !none && !ingress.all && !ingress.unseen && policy_ != OpenPolicy::kAlways;
      if (narrow && !IngressOf(firewall_, planned.port->id, {target, anywhere}, Among::kAllGroups).all) {
        narrowed_ = fmt::format(
            "The security groups of {} admit only some clients to {}, such as {}. Say so in spec.sourceRanges, or set "
            "spec.manageSecurityGroup to true to admit all.",
            planned.address.ToString(), target.ToString(), outside->ToString());
      }
      return Verdict{none, none && !ingress.unseen};
    });
    return {anywhere};
  }

  // The clients of an internal balancer are taken to be in the private ranges that the project uses. Each range costs a
  // rule of the quota, so the others are opened only for a balancer that may have clients there already.
  std::vector<Cidr> AdmitNeighbours(const TargetPort& target) {
    const Subnet* home = networks_.SubnetWithId(balancer_.subnet_id);
    const Cidr nearest = home != nullptr ? home->cidr : Cidr(Vip(), Vip().bits());
    std::vector<Cidr> sources;
    for (const Cidr& range : PrivateRanges()) {
      const auto within = [&](const Subnet& each) { return range.Contains(each.cidr) && !networks_.IsExternal(each); };
      const bool used = range.Contains(nearest) || std::ranges::any_of(networks_.subnets, within);
      if (range.family() == nearest.family() && (used || !opens_unasked_)) sources.push_back(range);
    }
    if (!Covers(sources, nearest)) sources.push_back(nearest);
    for (const PlannedMember& planned : plan_.members) {
      const Subnet* subnet = networks_.SubnetWithId(planned.subnet_id);
      if (subnet != nullptr && !Covers(sources, subnet->cidr)) sources.push_back(subnet->cidr);
    }
    for (const Cidr& source : sources) {
      Need({target, source}, [&](const PlannedMember& planned, const Ingress& /*of the source*/) {
        const Ingress anyone = IngressAt(planned, {target, Cidr(Vip(), 0)});
        const bool admits_subnet = IngressAt(planned, {target, nearest}).all;
        if (policy_ == OpenPolicy::kNever && !admits_subnet && !anyone.unseen) {
          narrowed_ = fmt::format(
              "The security groups of {} admit only some clients to {}, and not all of {}. To admit those, set "
              "spec.manageSecurityGroup to true.",
              planned.address.ToString(), target.ToString(), nearest.ToString());
        }
        return Verdict{!admits_subnet, source.Contains(nearest) && anyone.certainly_none() && !anyone.by_group};
      });
    }
    return sources;
  }

  IpAddress Vip() const {
    const std::vector<IpAddress>& addresses = resource_.as<LoadBalancer>().internal_addresses;
    return addresses.empty() ? IpAddress() : addresses.front();
  }

  std::optional<cloud::Impairment> Impairment() const {
    if (auto leak = FindRangeLeak(firewall_, *resource_.mark, spec_, plan_, networks_)) {
      return cloud::Impairment{Harm::kExposed, *std::move(leak)};
    }
    if (!gaps_.empty())
      return cloud::Impairment{Harm::kBlocked, DescribeGaps(firewall_, gaps_, "spec.manageSecurityGroup")};
    if (!narrowed_.empty()) return cloud::Impairment{Harm::kDegraded, narrowed_, /*advisory=*/true};
    return std::nullopt;
  }

  const Resource& resource_;
  const Balancer& balancer_;
  const BalancerSpec& spec_;
  const MemberPlan& plan_;
  const Networks& networks_;
  const Firewall& firewall_;
  const bool opens_unasked_;
  const Heritage heritage_;
  const OpenPolicy policy_;
  DesiredFirewall wanted_;
  std::vector<Gap> gaps_;
  std::string narrowed_;
};

}  // namespace

Result<FirewallPlan> PlanFirewall(const Resource& balancer, const BalancerSpec& spec, const MemberPlan& plan,
                                  const Discovery& discovery) {
  return FirewallPlanner(balancer, spec, plan, discovery).Plan();
}

Status CheckRangesWouldHold(const Mark& mark, const BalancerSpec& spec, const MemberPlan& plan,
                            const Discovery& discovery) {
  if (!spec.filters_at_members()) return {};
  if (!discovery.firewall)
    return discovery.firewall.error().In("spec.sourceRanges: the security groups cannot be read");
  if (!(*discovery.firewall)->visible) {
    return Invalid(
        "spec.sourceRanges: with the ovn provider only a security group can enforce them, and Neutron shows this "
        "project none. Remove the ranges, or use the amphora provider.");
  }
  if (auto leak = FindRangeLeak(**discovery.firewall, mark, spec, plan, discovery.networks)) return Invalid(*leak);
  return {};
}

}  // namespace claimant::openstack
