#include "operator/providers/azure/security_rules.h"

#include <algorithm>

#include "operator/providers/azure/balancer_document.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/policy.h"
#include "operator/providers/azure/rule_destinations.h"

namespace claimant::azure {
namespace {

using cloud::Next;
using cloud::Operation;

std::string DescribeDestinations(const SecurityRule& rule) {
  if (IsForFrontend(rule)) return "the frontend";
  if (const std::set<std::string>& groups = rule.traffic.destination_groups; !groups.empty())
    return "application security group " + Quote(Split(*groups.begin(), '/').back());
  uint64_t count = 0;
  for (const std::string& destination : rule.traffic.destinations) {
    const std::optional<Cidr> range = RangeIn(destination);
    count += uint64_t{1} << (range ? std::min(range->first().bits() - range->length(), 32) : 0);
  }
  return fmt::format("{} member{}", count, count == 1 ? "" : "s");
}

Request RuleWrite(const SecurityGroup& group, const SecurityRule& rule, bool removing) {
  const Traffic& traffic = rule.traffic;
  const std::string summary = fmt::format(
      "{} the security rule that {} {} port {} of {} {} {}", removing ? "remove" : "write",
      traffic.allowed ? "opens" : "closes", traffic.protocol, Join({traffic.ports.begin(), traffic.ports.end()}),
      DescribeDestinations(rule), traffic.allowed ? "to" : "to all but",
      traffic.allowed ? Join({traffic.sources.begin(), traffic.sources.end()}) : "the source ranges");
  Request request(removing ? Write::kDeleteSecurityRule : Write::kPutSecurityRule,
                  group.id.Child("securityRules", rule.name), Printable(summary),
                  removing ? Json() : rule.ToDocument());
  // The group's ETag does not tell whether the balancer is still ours.
  request.reread = true;
  return request;
}

std::optional<Next> NextRuleWrite(const Owned& resource, const std::vector<SecurityRule>& wanted) {
  const SecurityGroup& group = *SecurityGroupOf(*resource);
  for (const SecurityRule& rule : wanted) {
    const SecurityRule* present = group.Find(rule.name);
    const bool same =
        present != nullptr && present->traffic == rule.traffic && present->description == rule.description;
    if (!same || present->state == "failed") return Operation(resource, RuleWrite(group, rule, /*removing=*/false));
    if (present->state != "succeeded") return cloud::Waiting{"a security rule is " + Printable(present->state)};
  }
  return std::nullopt;
}

// A rule that denies goes first, and never outlasts the one that allows.
std::optional<Next> NextRemovalOfOthers(const Owned& resource, std::vector<const SecurityRule*> own,
                                        const std::vector<SecurityRule>& wanted) {
  std::erase_if(
      own, [&](const SecurityRule* rule) { return std::ranges::count(wanted, rule->name, &SecurityRule::name) > 0; });
  if (own.empty()) return std::nullopt;
  const SecurityRule& last = *std::ranges::max(own, {}, &SecurityRule::priority);
  return Operation(resource, RuleWrite(*SecurityGroupOf(*resource), last, /*removing=*/true));
}

// Nothing that was closed opens: the balancer is of our making, or its own rules already admit everyone.
bool MayOpenUnasked(const Owned& resource, const std::vector<const SecurityRule*>& own) {
  const auto admits_all = [](const SecurityRule* rule) {
    return rule->traffic.sources.contains(kInternet) || rule->traffic.sources.contains(kVirtualNetwork);
  };
  if (std::ranges::any_of(own, admits_all)) return true;
  // Without the permission, the members would wait for their rules for ever.
  if (OriginOf(resource.mark()) == Origin::kAdopted || SecurityGroupOf(*resource)->write_denied) return false;
  return TagOf(DocumentOf(*resource), kOpensPortsTag).Text() == kOpensPortsValue;
}

// A balancer that has never changed hands has inherited no rule. Another cluster's is for an earlier one of its name.
std::vector<const SecurityRule*> OwnAndInheritedRules(const Resource& balancer) {
  const Result<SecurityGroup>& group = SecurityGroupOf(balancer);
  if (!group || !balancer.mark) return {};
  const Mark& mark = *balancer.mark;
  std::vector<const SecurityRule*> rules = RulesOf(*group, IdOf(balancer), mark.identity);
  if (HandoversOf(mark) == 0 && OriginOf(mark) == Origin::kCreated)
    std::erase_if(rules, [&](const SecurityRule* rule) { return rule->Identity() != mark.identity; });
  return rules;
}

}  // namespace

bool AsksForRules(const DesiredLoadBalancer& balancer) {
  return balancer.manage_security_group.value_or(false) || FieldOfSources(balancer) != nullptr;
}

std::optional<Next> NextRuleOperation(const Topology& topology, const Owned& resource,
                                      const DesiredLoadBalancer& balancer) {
  const Result<SecurityGroup>& group = SecurityGroupOf(*resource);
  if (!group) return std::nullopt;
  std::vector<const SecurityRule*> own = RulesOf(resource);
  Backends backends = BackendsOf(DocumentOf(*resource));
  Destinations destinations =
      DestinationsOf(backends.members, balancer.members, ApplicationGroupOf(balancer, topology), topology);
  std::erase_if(destinations.others, [&](const IpAddress& each) { return each.family() != balancer.families.front(); });
  backends.Add(balancer);
  if (!AsksForRules(balancer)) {
    const bool opens = !balancer.manage_security_group.has_value() && MayOpenUnasked(resource, own);
    backends = opens ? ClosedPortsOf(backends, balancer, topology, *group, own) : Backends();
  }
  const std::vector<SecurityRule> wanted =
      Addressed(RulesFor(balancer, backends, IdOf(*resource), resource.mark().identity), destinations);
  if (std::optional<Next> next = NextRuleWrite(resource, wanted)) return next;
  return NextRemovalOfOthers(resource, std::move(own), wanted);
}

std::optional<Next> NextRuleOperationFor(const Topology& topology, const std::vector<IpAddress>& members,
                                         const Owned& resource) {
  std::vector<const SecurityRule*> rules = RulesOf(resource);
  const std::string& identity = resource.mark().identity;
  std::ranges::partition(rules, [&](const SecurityRule* rule) { return rule->Identity() == identity; });
  std::vector<SecurityRule> plain;
  std::string group;
  for (const SecurityRule* rule : rules) {
    if (group.empty() && !rule->traffic.destination_groups.empty()) group = *rule->traffic.destination_groups.begin();
    // A former owner's rule may be on its way out, and a write would make it again. So it gets a copy under our name.
    const std::string name = identity + PlainNameOf(*rule).substr(rule->Identity().size());
    if (std::ranges::count(plain, name, &SecurityRule::name) == 0) plain.emplace_back(*rule).name = name;
  }
  if (plain.empty()) return std::nullopt;
  const Destinations destinations = DestinationsOf(BackendsOf(DocumentOf(*resource)).members, members, group, topology);
  const std::vector<SecurityRule> wanted = Addressed(plain, destinations);
  if (std::optional<Next> next = NextRuleWrite(resource, wanted)) return next;
  // Another machine may get the address of the last member that was outside the group.
  std::erase_if(rules, [&](const SecurityRule* rule) { return rule->Identity() != identity; });
  return NextRemovalOfOthers(resource, std::move(rules), wanted);
}

std::optional<Request> NextRuleRemoval(const Resource& balancer) {
  const ArmId id = IdOf(balancer);
  std::vector<const SecurityRule*> own = OwnAndInheritedRules(balancer);
  // What an overdue create has made has the identity of the balancer that is in use, and must not take its rules along.
  std::erase_if(own, [&](const SecurityRule* rule) { return rule->BalancerIn(id.Group()).value_or(id) != id; });
  if (own.empty()) return std::nullopt;
  const SecurityGroup& group = *SecurityGroupOf(balancer);
  // Only one owner's rules can stand in for a balancer, so another cluster's would hide ours once it has gone.
  const bool hidden = std::ranges::any_of(group.rules, [&](const SecurityRule& rule) {
    return rule.BalancerIn(id.Group()) == id && std::ranges::count(own, &rule) == 0;
  });
  for (const SecurityRule* rule : own) {
    const bool stands_in = rule->Identity() == balancer.mark->identity && rule->BalancerIn(id.Group()) == id;
    if (balancer.leftover || hidden || !stands_in) return RuleWrite(group, *rule, /*removing=*/true);
  }
  return std::nullopt;
}

std::vector<const SecurityRule*> RulesOf(const Owned& balancer) { return OwnAndInheritedRules(*balancer); }

}  // namespace claimant::azure
