// The driver of load balancers. It writes the security rules first, then the members, then the frontend and listeners.
#include <algorithm>

#include "operator/providers/azure/address_document.h"
#include "operator/providers/azure/adoption.h"
#include "operator/providers/azure/balancer_document.h"
#include "operator/providers/azure/direct_return.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/options.h"
#include "operator/providers/azure/policy.h"
#include "operator/providers/azure/reachability.h"
#include "operator/providers/azure/rule_destinations.h"
#include "operator/providers/azure/security_rules.h"
#include "operator/providers/azure/stock_rules.h"

namespace claimant::azure {
namespace {

using cloud::Impairment;
using cloud::Next;
using cloud::Operation;
using cloud::Waiting;

Status CheckBalancer(const Topology& topology, const DesiredLoadBalancer& desired) {
  FieldErrors errors;
  ValidateBalancer(desired, errors);
  TRY(errors.AsStatus());
  if (desired.families.size() > 1)
    return topology.capabilities().Require(Feature::kDualStackBalancers).error().In("spec.families");
  if (!topology.network) return topology.network.error();
  return {};
}

// ---- Members

struct Members {
  std::vector<IpAddress> usable;
  std::optional<Error> left_out;  // Why the first of the other members cannot be used.
};

Status CheckMember(const IpAddress& member, IpFamily family, const Network& network) {
  if (member.family() != family) {
    return Invalid(
        fmt::format("spec.members: {} is not an {} address, and Azure does not balance from one IP family to the "
                    "other. Give every member one, or change spec.families.",
                    member.ToString(), NameOf(family)));
  }
  if (std::ranges::any_of(network.ranges, [&](const Cidr& range) { return range.Contains(member); })) return {};
  std::vector<std::string> ranges;
  std::ranges::transform(network.ranges, std::back_inserter(ranges), &Cidr::ToString);
  return Invalid(
      fmt::format("spec.members: {} is outside {} ({}), where Azure cannot balance to. Choose members in that network.",
                  member.ToString(), network.Describe(), Join(ranges)));
}

Error Unguarded(const char* field, const IpAddress& member, const Topology& topology) {
  return Invalid(fmt::format(
      "{}: network security group {} is on neither the subnet nor the network interface of member {}, so its "
      "rules would have no effect. Associate it, or name another in spec.azure.securityGroup on the CloudAccount.",
      field, Quote(ToLower(topology.placement.security_group->name())), member.ToString()));
}

// If a field restricts the clients, a member joins only where the balancer's rules can keep outsiders from it.
Members ChooseMembers(const Topology& topology, const std::vector<IpAddress>& wanted, IpFamily family,
                      const std::set<IpAddress>& present, const char* restricted_by) {
  Members members;
  for (const IpAddress& member : wanted) {
    Status usable = CheckMember(member, family, *topology.network);
    if (usable && restricted_by != nullptr && !present.contains(member) && !topology.IsBehindOwnGroup(member)) {
      usable = Unguarded(restricted_by, member, topology);
    }
    if (usable) members.usable.push_back(member);
    if (!usable && !members.left_out) members.left_out = usable.error();
  }
  return members;
}

std::optional<Next> NextPoolOperation(const Topology& topology, const Owned& resource,
                                      const std::vector<IpAddress>& members) {
  Json pool = ChildNamed(DocumentOf(*resource)["properties"]["backendAddressPools"], kOwnChild);
  if (pool.IsNull() || !ShapePool(pool, topology.network->id, members)) return std::nullopt;
  Request request(Write::kUpdate, IdOf(*resource).Child("backendAddressPools", kOwnChild),
                  fmt::format("give {} its {} members", resource->Describe(), members.size()), std::move(pool));
  request.precondition = resource->revision;
  // Azure is not known to honour If-Match on a child.
  request.reread = true;
  return Operation(resource, request);
}

// ---- Security rules

const char* FieldOfRules(const DesiredLoadBalancer& balancer) {
  const char* field = FieldOfSources(balancer);
  return field != nullptr ? field : "spec.manageSecurityGroup";
}

// Whether the rules that the claim asks for can be written.
Status CheckRules(const DesiredLoadBalancer& balancer, const Result<SecurityGroup>& group) {
  if (group || !AsksForRules(balancer)) return {};
  return Invalid(fmt::format("{}: the account {}", FieldOfRules(balancer), group.error().message));
}

bool Serves(const Backends& backends, const Listener& listener, const BalancerOptions& options) {
  const bool direct = options.direct_server_return;
  // The address of a new frontend is known only after the create, so its exposure is judged before it gets members.
  if (direct && backends.members.empty()) return false;
  if (backends.ports.contains({"*", direct})) return true;
  const auto ports = backends.ports.find({ToLower(NameOf(listener.protocol)), direct});
  return !options.high_availability_ports && ports != backends.ports.end() &&
         ports->second.contains(direct ? listener.port : listener.target_port);
}

// A listener is not added if that would let in more than was asked. For an existing one, that is an impairment.
Status CheckNewListeners(const Topology& topology, DesiredLoadBalancer balancer, const Backends& present,
                         const Result<SecurityGroup>& group, const std::vector<const SecurityRule*>& own) {
  std::erase_if(balancer.listeners,
                [&](const Listener& listener) { return Serves(present, listener, OptionsOf(balancer)); });
  if (!group || balancer.listeners.empty()) return {};
  const std::optional<std::string> exposure = ExposureOf(balancer, topology, *group, own);
  return exposure ? Status(Error{ErrorKind::kConflict, *exposure}) : Status();
}

std::optional<Impairment> MemberOutsideGroup(const Topology& topology, const DesiredLoadBalancer& balancer) {
  const std::string group = ApplicationGroupOf(balancer, topology);
  const auto inside = [&](const IpAddress& member) { return IsInGroup(member, group, topology); };
  const auto outside = std::ranges::find_if_not(balancer.members, inside);
  if (group.empty() || outside == balancer.members.end()) return std::nullopt;
  return Impairment{.message = fmt::format("Member {} is not in application security group {}, so any security rule "
                                           "names it by its address. Add its network interface to that group.",
                                           outside->ToString(), Quote(group))};
}

std::optional<Impairment> WorstImpairmentOf(const Topology& topology, const Owned& resource,
                                            const DesiredLoadBalancer& balancer, const Members& members) {
  const Result<SecurityGroup>& group = SecurityGroupOf(*resource);
  if (const auto exposure = group ? ExposureOf(balancer, topology, *group, RulesOf(resource)) : std::nullopt) {
    return Impairment{Impairment::Kind::kExposed, *exposure};
  }
  std::optional<Impairment> obstacle = ObstacleTo(balancer, topology, group);
  if (obstacle && obstacle->kind == Impairment::Kind::kBlocked) return obstacle;
  if (members.left_out) return Impairment{.message = members.left_out->message};
  return obstacle ? obstacle : MemberOutsideGroup(topology, balancer);
}

Result<Next> ConvergeBalancer(const Topology& topology, const Owned& resource, const DesiredLoadBalancer& desired) {
  Json document = DocumentOf(*resource);
  DesiredLoadBalancer balancer = WithDirectReturnSettled(desired, document, topology);
  TRY(CheckBalancer(topology, desired));
  TRY(CheckReadable(document));
  TRY(CheckRules(balancer, SecurityGroupOf(*resource)));
  const Json current = OwnFrontend(document)["properties"];
  const std::optional<Frontend> frontend = TRY(FrontendFor(topology, desired, current));
  const Backends present = BackendsOf(document);
  // From here on, this is the address that security rules are to name.
  const std::vector<IpAddress>& addresses = resource->as<LoadBalancer>().internal_addresses;
  if (!balancer.internal_address && !addresses.empty()) balancer.internal_address = addresses.front();
  const Members members = ChooseMembers(topology, balancer.members, balancer.families.front(), present.members,
                                        IsRestricted(balancer) ? FieldOfSources(balancer) : nullptr);
  if (members.left_out && members.usable.empty()) return *members.left_out;
  balancer.members = members.usable;
  const Result<SecurityGroup>& group = SecurityGroupOf(*resource);
  if (const Status contained = CheckNewListeners(topology, balancer, present, group, RulesOf(resource)); !contained) {
    // An address that has left the stock balancer leads nowhere, so what it served there comes back first.
    if (desired.stock_services.empty() || desired.awaits_address || !present.members.empty()) return contained.error();
    balancer.listeners = ListenersWithStockRules(balancer, *group);
    if (balancer.listeners.empty()) return contained.error();
  }
  if (!frontend && current.IsNull()) return Waiting{"its public IP does not exist yet"};
  if (OptionsOf(balancer).direct_server_return && !balancer.internal_address && balancer.public_addresses.empty()) {
    return Waiting{"its frontend has no address yet"};
  }
  if (std::optional<Next> next = NextRuleOperation(topology, resource, balancer)) return *std::move(next);

  // Azure allows no pool or rule without a frontend, so they all come in one write with the address.
  if (current.IsNull()) {
    if (desired.awaits_address) return cloud::Settled{WorstImpairmentOf(topology, resource, balancer, members)};
    AddPool(document);
    // Azure may ignore the members here. Where it does not, clients are spared an operation's wait.
    ShapePool(document.At("properties").At("backendAddressPools").Items().back(), topology.network->id,
              balancer.members);
    ShapeBalancer(document, IdOf(*resource), frontend, balancer);
    return Operation(resource, Rewrite(*resource, "give its frontend and listeners to " + resource->Describe(),
                                       std::move(document)));
  }

  // The pool is filled before any rule leads to it, so that an adopted balancer never stops serving.
  if (AddPool(document))
    return Operation(resource, Rewrite(*resource, "add a pool to " + resource->Describe(), std::move(document)));
  if (std::optional<Next> next = NextPoolOperation(topology, resource, balancer.members)) return *std::move(next);
  if (ShapeBalancer(document, IdOf(*resource), frontend, balancer)) {
    return Operation(resource, Rewrite(*resource, "change the frontend and listeners of " + resource->Describe(),
                                       std::move(document)));
  }
  if (std::optional<Next> next = NextStockRuleOperation(resource, balancer)) return *std::move(next);
  return cloud::Settled{WorstImpairmentOf(topology, resource, balancer, members)};
}

// Security rules that have outlasted their balancer are removed before anything else is done.
template <typename Proof>
std::optional<Next> Preliminary(const Proof& balancer) {
  const std::optional<Request> removal = balancer->leftover ? NextRuleRemoval(*balancer) : std::nullopt;
  return removal ? Operation(balancer, *removal) : WhileBusy(*balancer);
}

class LoadBalancers final : public cloud::LoadBalancers {
 public:
  explicit LoadBalancers(const Topology& topology) : topology_(topology) {}

  Result<Operation> Create(const Permit& permit, const Spec& desired) const override {
    DesiredLoadBalancer balancer = WithDirectReturnSettled(desired, Json(), topology_);
    const Result<SecurityGroup>& group = topology_.security_group;
    TRY(CheckBalancer(topology_, desired));
    TRY(CheckRules(balancer, group));
    const Members members = ChooseMembers(topology_, balancer.members, balancer.families.front(), {},
                                          IsRestricted(balancer) ? FieldOfSources(balancer) : nullptr);
    if (members.left_out && members.usable.empty()) return *members.left_out;
    balancer.members = members.usable;
    const auto guarded = [&](const IpAddress& member) { return topology_.IsBehindOwnGroup(member); };
    if (AsksForRules(balancer) && !balancer.members.empty() && std::ranges::none_of(balancer.members, guarded)) {
      return Unguarded(FieldOfRules(balancer), balancer.members.front(), topology_);
    }
    const ArmId id = topology_.placement.group.Child(kLoadBalancers, permit.UnusedName(kMaxNameLength));
    if (group) TRY(CheckNewListeners(topology_, balancer, {}, group, RulesOf(*group, id, permit.mark().identity)));

    const std::optional<Frontend> frontend = TRY(FrontendFor(topology_, desired, Json()));
    Json document = NewDocument(topology_.placement, permit);
    document.At("tags").Set(kOpensPortsTag, kOpensPortsValue);
    if (InheritsFloatingIp(permit.mark())) {
      for (const auto& [field, name] : PlacesNamedIn(desired.options.as<AddressOptions>()))
        SetTag(document, fmt::format("{}{}", kUsesTag, field), name);
    }
    if (frontend && !desired.awaits_address) {
      AddPool(document);
      ShapeBalancer(document, id, frontend, balancer);
    }
    return Operation(permit, Kind::kLoadBalancer,
                     Request(Write::kCreate, id, "create load balancer " + id.name(), std::move(document)));
  }

  Result<Next> Converge(const Owned& balancer, const Spec& desired) const override {
    if (std::optional<Next> first = Preliminary(balancer)) return *std::move(first);
    Next next = TRY(ConvergeBalancer(topology_, balancer, desired));
    return OrProvisionAgain(balancer, std::move(next));
  }

  Result<Next> UpdateMembers(const Owned& resource, const Spec& desired) const override {
    if (std::optional<Next> first = Preliminary(resource)) return *std::move(first);
    if (!topology_.network) return topology_.network.error();
    TRY(CheckReadable(DocumentOf(*resource)));
    const Backends present = BackendsOf(DocumentOf(*resource));
    // The claim's family or source ranges may be the reason for the refusal, so those of the balancer are used.
    const IpFamily family = present.members.empty() ? desired.families.front() : present.members.begin()->family();
    const bool restricted = std::ranges::any_of(RulesOf(resource), [](const SecurityRule* rule) {
      const std::set<std::string>& sources = rule->traffic.sources;
      return !sources.contains(kProbes) && !sources.contains(kInternet) && !sources.contains(kVirtualNetwork);
    });
    std::vector<IpAddress> members =
        ChooseMembers(topology_, desired.members, family, present.members, restricted ? "spec.sourceRanges" : nullptr)
            .usable;

    // No member is added if it would get traffic on a port that the claim lacks, since the pool serves every rule.
    // Nor is one added while the security group cannot be read, since it would not get the others' rules.
    Backends claimed;
    claimed.Add(WithDirectReturnSettled(desired, DocumentOf(*resource), topology_));
    const Result<SecurityGroup>& group = SecurityGroupOf(*resource);
    const bool hidden = !group && group.error().kind == ErrorKind::kDenied && AsksForRules(desired);
    const auto is_claimed = [&](const auto& ports) {
      return std::ranges::includes(claimed.ports[ports.first], ports.second);
    };
    if (hidden || !std::ranges::all_of(present.ports, is_claimed)) {
      std::erase_if(members, [&](const IpAddress& member) { return !present.members.contains(member); });
    }
    if (members.empty()) return cloud::Settled();
    if (std::optional<Next> next = NextRuleOperationFor(topology_, members, resource)) return *std::move(next);
    return NextPoolOperation(topology_, resource, members).value_or(cloud::Settled());
  }

  Result<Next> UpdateMark(const Owned& balancer, const Mark& mark) const override {
    if (std::optional<Next> first = Preliminary(balancer)) return *std::move(first);
    TRY(CheckReadable(DocumentOf(*balancer)));
    return Retag(balancer, mark);
  }

  Result<Next> Acquire(const Acquisition& balancer) const override {
    return AcquireAs(balancer, DocumentOf(*balancer));
  }

  // The listeners' rules become the claim's together with the mark. One that was left for later would stay for good if
  // the claim dropped its port meanwhile, and lead to whichever Service got the node port next.
  Result<Next> Adopt(const Acquisition& balancer, const Spec& desired) const override {
    Json document = DocumentOf(*balancer);
    TakeOverRules(document, IdOf(*balancer), WithDirectReturnSettled(desired, document, topology_));
    return AcquireAs(balancer, std::move(document));
  }

  Result<Next> Delete(const Owned& balancer) const override {
    if (std::optional<Next> first = Preliminary(balancer)) return *std::move(first);
    const std::optional<Request> removal = NextRuleRemoval(*balancer);
    if (removal) return Operation(balancer, *removal);
    // Its security rules outlast it, and stand in for it until they have gone too.
    return RulesOf(balancer).empty() ? Destroy(balancer) : Destroy(balancer, cloud::ChangesDetail{});
  }

  std::set<IpAddress> PresentMembers(const Owned& balancer) const override {
    return BackendsOf(DocumentOf(*balancer)).members;
  }

  std::vector<std::string> AdoptionDifferences(const Resource& balancer, const Spec& desired) const override {
    return DifferencesOf(balancer, WithDirectReturnSettled(desired, DocumentOf(balancer), topology_));
  }

 private:
  Result<Next> AcquireAs(const Acquisition& balancer, Json document) const {
    if (std::optional<Next> first = Preliminary(balancer)) return *std::move(first);
    const Status readable = CheckReadable(document);
    Next next = TRY(Retag(balancer, topology_.placement, std::move(document)));
    if (balancer.adopting()) TRY(CheckAdoptable(*balancer, topology_));
    TRY(readable);
    return next;
  }

  const Topology& topology_;
};

}  // namespace

std::unique_ptr<cloud::LoadBalancers> MakeLoadBalancers(const Topology& topology) {
  return std::make_unique<LoadBalancers>(topology);
}

}  // namespace claimant::azure
