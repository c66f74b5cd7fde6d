#include "operator/providers/azure/balancer_steps.h"

#include <algorithm>

#include "operator/providers/azure/balancer.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/firewall.h"
#include "operator/providers/azure/writes.h"

namespace claimant::azure {
namespace {

using cloud::Next;
using cloud::Step;
using cloud::Waiting;
using cloud::Write;

const char* NameOfFamily(IpFamily family) { return family == IpFamily::kIPv4 ? "IPv4" : "IPv6"; }

Status CheckBalancer(const Surroundings& here, const Desired& desired) {
  const auto& balancer = desired.as<DesiredLoadBalancer>();
  TRY(CheckListeners(balancer.listeners));
  if (balancer.families.size() > 1) {
    return Invalid("spec.families: the account " + here.capabilities.lacks.at(Feature::kDualStackBalancers));
  }
  if (!balancer.internal && desired.placement.contains("subnet")) {
    return Invalid("spec.azure.subnet: an External balancer has no address in a subnet. Remove this field.");
  }
  if (!here.network) return here.network.error();
  const Network& network = *here.network;
  for (const IpAddress& member : balancer.members) {
    if (member.family() != balancer.families.front()) {
      return Invalid(
          fmt::format("spec.members: {} is not an {} address, and Azure does not balance from one IP family to the "
                      "other. Give every member one, or change spec.families.",
                      member.ToString(), NameOfFamily(balancer.families.front())));
    }
    if (std::ranges::any_of(network.ranges, [&](const Cidr& range) { return range.Contains(member); })) continue;
    std::vector<std::string> ranges;
    std::ranges::transform(network.ranges, std::back_inserter(ranges), &Cidr::ToString);
    return Invalid(fmt::format("spec.members: {} is outside {} ({}), where Azure cannot balance to.", member.ToString(),
                               network.Describe(), Join(ranges)));
  }
  return {};
}

// ---- The frontend

Result<const Subnet*> SubnetFor(const Surroundings& here, const Desired& desired) {
  const Network& network = *here.network;
  const bool own = desired.placement.contains("subnet");
  const std::string wanted = own ? Lookup(desired.placement, "subnet") : here.placement.subnet;
  const Result<ArmId> wanted_id = ArmId::Parse(wanted);
  std::vector<std::string> names;
  for (const Subnet& subnet : network.subnets) {
    if (EqualsIgnoreCase(subnet.id.name(), wanted) || (wanted_id && *wanted_id == subnet.id)) return &subnet;
    names.push_back(ToLower(subnet.id.name()));
  }
  if (wanted.empty() && names.size() == 1) return &network.subnets.front();
  if (wanted.empty() && !names.empty()) {
    return Ambiguous(fmt::format("spec.azure.subnet: {} has the subnets {}. Name one here or on the CloudAccount.",
                                 network.Describe(), Printable(Join(names))));
  }
  return NotFound(fmt::format("spec.azure.subnet{}: {} has no subnet {}. It has: {}.",
                              own ? "" : " of the CloudAccount, or subnetName in azure.json", network.Describe(),
                              Quote(wanted), names.empty() ? "none" : Printable(Join(names))));
}

// The public IP or subnet to give the frontend; nothing to leave `current`, the frontend's properties, as they are.
Result<std::optional<ArmId>> FrontendFor(const Surroundings& here, const Desired& desired, const Json& current) {
  const auto& balancer = desired.as<DesiredLoadBalancer>();
  const IpFamily family = balancer.families.front();
  const Result<IpAddress> address = IpAddress::Parse(current["privateIPAddress"].Text());
  const bool other_scope = !current[balancer.internal ? "publicIPAddress" : "subnet"].IsNull();
  if (other_scope || (address && address->family() != family)) {
    return Error{ErrorKind::kConflict,
                 fmt::format("spec.{}: the claim's existing balancer has the other {}, which Azure cannot change. Use "
                             "that, or give the claim another name.",
                             other_scope ? "scope" : "families", other_scope ? "scope" : "IP family")};
  }
  if (balancer.internal) {
    // Following the account to another subnet would change the address.
    if (!current["subnet"].IsNull() && !desired.placement.contains("subnet")) return std::optional<ArmId>();
    const Subnet* subnet = TRY(SubnetFor(here, desired));
    if (std::ranges::count(subnet->ranges, family, &Cidr::family) > 0) return std::optional(subnet->id);
    return Invalid(
        fmt::format("spec.families: subnet {} has no {} range. Add one, or name another in spec.azure.subnet.",
                    Quote(ToLower(subnet->id.name())), NameOfFamily(family)));
  }
  if (balancer.floating_ips.empty()) return std::optional<ArmId>();
  const Result<ArmId> ip = ArmId::Parse(balancer.floating_ips.front().text());
  if (!ip || !ip->Is({kPublicIps}) || balancer.floating_ips.size() > 1) {
    return Invalid("spec.floatingIPClaimNames: a balancer on Azure takes exactly one public IP.");
  }
  return std::optional(*ip);
}

// ---- Security rules

bool WantsRules(const DesiredLoadBalancer& balancer) {
  return balancer.manage_security_group.value_or(false) || !balancer.source_ranges.empty();
}

bool Guards(const Surroundings& here, const ArmId& group, const IpAddress& member) {
  const std::string key = group.Key().text();
  const auto holds = [&](const Cidr& range) { return range.Contains(member); };
  const auto guarded = [&](const Subnet& subnet) {
    return subnet.security_group == key && std::ranges::any_of(subnet.ranges, holds);
  };
  const Interface* interface = here.machines ? here.machines->At(member) : nullptr;
  return std::ranges::any_of(here.network->subnets, guarded) ||
         (interface != nullptr && interface->security_group == key);
}

// Whether rules in `group` would do what the claim asks of them.
Status CheckRules(const Surroundings& here, const DesiredLoadBalancer& balancer, const Result<SecurityGroup>& group,
                  const ArmId& id, const std::string& identity) {
  if (!WantsRules(balancer)) return {};
  const char* field = balancer.source_ranges.empty() ? "spec.manageSecurityGroup" : "spec.sourceRanges";
  if (balancer.manage_security_group == false) {
    return Invalid(
        "spec.sourceRanges: only security rules can enforce them on Azure, and spec.manageSecurityGroup is false. "
        "Remove one of the two.");
  }
  if (!group) return Invalid(fmt::format("{}: the account {}", field, group.error().message));
  for (const IpAddress& member : balancer.members) {
    if (Guards(here, group->id, member)) continue;
    return Invalid(fmt::format(
        "{}: network security group {} is on neither the subnet nor the network interface of member {}, so its "
        "rules would have no effect. Associate it, or name another in spec.azure.securityGroup on the CloudAccount.",
        field, Quote(ToLower(group->id.name())), member.ToString()));
  }
  return CheckEnforceable(balancer, *group, *here.network, id, identity);
}

Write RuleWrite(const SecurityGroup& group, const SecurityRule& rule, bool removing) {
  const Traffic& traffic = rule.traffic;
  const std::string summary = fmt::format(
      "{} the security rule that {} {} port {} of {} member{} {} {}", removing ? "remove" : "write",
      traffic.allowed ? "opens" : "closes", traffic.protocol, Join({traffic.ports.begin(), traffic.ports.end()}),
      traffic.destinations.size(), traffic.destinations.size() == 1 ? "" : "s", traffic.allowed ? "to" : "to all but",
      traffic.allowed ? Join({traffic.sources.begin(), traffic.sources.end()}) : "the source ranges");
  Write write = WriteTo(group.id.Child("securityRules", rule.name), removing ? "DELETE" : "PUT", Printable(summary),
                        removing ? Json() : rule.ToDocument());
  // The group's ETag does not tell whether the balancer is still ours.
  write.reread = true;
  return write;
}

// They cover what the balancer sends now as well as what it is to send. So no member gets traffic before its rule is
// there, and none loses its rule while it still gets traffic.
std::optional<Next> NextRuleStep(const Owned& resource, const DesiredLoadBalancer& balancer) {
  const Result<SecurityGroup>& group = SecurityGroupOf(*resource);
  if (!group) return std::nullopt;
  const ArmId id = IdOf(*resource);
  Backends backends = BackendsOf(DocumentOf(*resource));
  backends.Add(balancer);
  const std::string& identity = resource.mark().identity;
  const std::vector<SecurityRule> wanted =
      WantsRules(balancer) ? RulesFor(balancer, backends, id, identity) : std::vector<SecurityRule>();
  for (const SecurityRule& rule : wanted) {
    const SecurityRule* present = group->Find(rule.name);
    const bool same =
        present != nullptr && present->traffic == rule.traffic && present->description == rule.description;
    if (!same || present->state == "failed") return Step(resource, RuleWrite(*group, rule, /*removing=*/false));
    if (present->state != "succeeded") return Waiting{"a security rule is " + Printable(present->state)};
  }
  // A rule that denies goes first, and never outlasts the one that allows.
  std::vector<const SecurityRule*> spare = RulesOf(*group, id, identity);
  std::erase_if(
      spare, [&](const SecurityRule* rule) { return std::ranges::count(wanted, rule->name, &SecurityRule::name) > 0; });
  if (spare.empty()) return std::nullopt;
  return Step(resource, RuleWrite(*group, *std::ranges::max(spare, {}, &SecurityRule::priority), /*removing=*/true));
}

}  // namespace

Status FurnishBalancer(const Surroundings& here, Json& document, const ArmId& id, const Permit& permit,
                       const Desired& desired) {
  const auto& balancer = desired.as<DesiredLoadBalancer>();
  TRY(CheckBalancer(here, desired));
  TRY(CheckRules(here, balancer, here.security_group, id, permit.mark().identity));
  const std::optional<ArmId> frontend = TRY(FrontendFor(here, desired, Json()));
  AddPool(document);
  ShapeBalancer(document, id, frontend, balancer);
  return {};
}

Result<Next> ConvergeBalancer(const Surroundings& here, const Owned& resource, const Desired& desired) {
  const auto& balancer = desired.as<DesiredLoadBalancer>();
  const ArmId id = IdOf(*resource);
  Json document = DocumentOf(*resource);
  TRY(CheckBalancer(here, desired));
  TRY(CheckReadable(document));
  TRY(CheckRules(here, balancer, SecurityGroupOf(*resource), id, resource.mark().identity));
  const Json current = OwnFrontend(document)["properties"];
  const std::optional<ArmId> frontend = TRY(FrontendFor(here, desired, current));
  if (!frontend && current.IsNull()) return Next(Waiting{"its public IP does not exist yet"});
  if (std::optional<Next> next = NextRuleStep(resource, balancer)) return *std::move(next);

  // The pool is filled before any rule leads to it, so that an adopted balancer never stops serving.
  if (AddPool(document))
    return Next(Step(resource, Rewrite(*resource, "add a pool to " + resource->Describe(), std::move(document))));
  Json pool = ChildNamed(document["properties"]["backendAddressPools"], kOwnChild);
  if (ShapePool(pool, here.network->id, balancer.members)) {
    Write write =
        WriteTo(id.Child("backendAddressPools", kOwnChild), "PUT",
                fmt::format("give {} its {} members", resource->Describe(), balancer.members.size()), std::move(pool));
    write.precondition = resource->revision;
    // Azure is not known to honour If-Match on a child.
    write.reread = true;
    return Next(Step(resource, std::move(write)));
  }
  if (!ShapeBalancer(document, id, frontend, balancer)) return Next(cloud::Settled());
  return Next(Step(resource, Rewrite(*resource, "change the frontend and listeners of " + resource->Describe(),
                                     std::move(document))));
}

std::optional<Write> NextRuleRemoval(const Resource& balancer) {
  const Result<SecurityGroup>& group = SecurityGroupOf(balancer);
  if (!group || !balancer.mark) return std::nullopt;
  const ArmId id = IdOf(balancer);
  const std::string& identity = balancer.mark->identity;
  for (const SecurityRule* rule : RulesOf(*group, id, identity)) {
    const bool stands_in = rule->Identity() == identity && rule->BalancerIn(id.Group()) == id;
    if (AreRemains(balancer) || !stands_in) return RuleWrite(*group, *rule, /*removing=*/true);
  }
  return std::nullopt;
}

Status CheckAdoptable(const Resource& balancer) {
  const auto refuse = [&](const std::string& why) {
    return Invalid(
        fmt::format("spec.existing: the {} cannot be adopted: {} Remove this field, and let a FloatingIPClaim that "
                    "adopts its public IP carry the address over to a new balancer.",
                    balancer.Describe(), why));
  };
  if (const auto& convention = balancer.convention) {
    return refuse(fmt::format("{} finds it by its name, which cannot change, and may use it for all of cluster {}.",
                              convention->controller, Quote(convention->cluster)));
  }
  const std::span<const Json> frontends = DocumentOf(balancer)["properties"]["frontendIPConfigurations"].Items();
  if (frontends.size() > 1) return refuse(fmt::format("it has {} frontends, and a claim has one.", frontends.size()));
  if (frontends.empty() || frontends.front()["properties"].Has("subnet")) return {};
  const Result<ArmId> ip = ArmId::Parse(frontends.front()["properties"]["publicIPAddress"]["id"].Text());
  if (ip && ip->Group() == IdOf(balancer).Group()) return {};
  return Invalid(fmt::format(
      "spec.existing: the {} would lose its address, which is not a public IP of the account's resource group. "
      "Move the public IP there first.",
      balancer.Describe()));
}

}  // namespace claimant::azure
