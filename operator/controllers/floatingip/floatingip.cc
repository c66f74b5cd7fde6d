#include "operator/controllers/floatingip/floatingip.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "operator/base/digest.h"
#include "operator/controllers/loadbalancer/addresses.h"
#include "operator/controllers/loadbalancer/on_node.h"
#include "operator/controllers/pool/pool.h"

namespace claimant::controllers::floatingip {
namespace {

using namespace lifecycle;
using loadbalancer::AddressesAt;
using loadbalancer::BalancerAt;

// Where the claim's address is attached now. It is empty if there is no address, or it is not attached.
std::string AttachmentOf(const PlanBuilder& plan) {
  return plan.held ? plan.held->resource.as<FloatingIp>().attached_to : "";
}

// ---- Where the address belongs

// An address stays on its node for as long as that node is fit, so it moves only when it must and never moves back.
std::optional<std::string> ChooseNode(PlanBuilder& plan) {
  std::vector<const api::Node*> fit = plan.cluster.NodesOf(*plan.claim.targets);
  std::erase_if(fit, [](const api::Node* node) { return !node->ready || node->cordoned || node->deleted; });
  const Located located = plan.Locate(fit);
  if (located.machines.empty()) {
    constexpr std::string_view kNoneFit =
        "spec.target: matches no Node that is Ready and schedulable, so the address stays where it is. Compare it with "
        "kubectl get nodes --show-labels.";
    plan.outcome() = located.error ? Readiness::Of(located.error->In("spec.target"))
                                   : Readiness::Of(Reason::kProvisioning, kNoneFit);
    return std::nullopt;
  }
  // Some clouds allow a machine only one address, so addresses spread out.
  const auto rank = [&, current = AttachmentOf(plan)](const std::pair<const api::Node*, Machine>& each) {
    const std::string& point = each.second.attachment_point;
    return std::tuple(point != current, AddressesAt(plan, point).size(), Sha256(plan.claim.name.ToString() + point));
  };
  return std::ranges::min(located.machines, {}, rank).second.attachment_point;
}

// The one place where a claim wants its address. It is empty if the claim names none, or would take any of several.
std::string OnlyTargetOf(const PlanInput& input, const api::Claim& claim) {
  const std::vector<const api::Node*> nodes = input.cluster.NodesOf(*claim.targets);
  if (nodes.size() != 1 || input.topology().instances() == nullptr) return claim.targets->port_id;
  const auto machine = input.topology().instances()->Locate(nodes.front()->hints);
  return machine ? machine->attachment_point : "";
}

// Whether the address at `target` waits for the place of this claim's, directly or through others.
bool SwapsPlaces(const PlanBuilder& plan, std::string target) {
  for (std::set<std::string> seen; seen.insert(target).second;) {
    const Entries occupants = AddressesAt(plan, target);
    const api::Claim* holder = occupants.size() == 1 ? plan.ClaimOf(*occupants.front()) : nullptr;
    if (holder == nullptr) return false;
    if (holder->name == plan.claim.name) return seen.size() > 1;
    target = OnlyTargetOf(plan, *holder);
  }
  return false;
}

// On some clouds it is the balancer that takes an address, and it lets its former one go in the same write.
bool AttachesItself(const PlanInput& input, const Resource& address, const std::string& target) {
  std::optional<Usable> proof = input.cache->owner().Prove(address);
  if (!proof) proof = input.cache->owner().Borrow(address);
  Result<cloud::Next> next = input.topology().floating_ips()->Attach(*proof, target);
  return NextAs<cloud::Operation>(next) != nullptr;
}

Readiness DescribeOccupant(const Resource& balancer, const Entry& occupant) {
  const Resource& address = occupant.resource;
  std::string whose = "was attached outside Claimant";
  if (occupant.ours()) {
    whose = "was left by the claim " + Quote(ReadableClaimOf(*address.mark));
  } else if (occupant.ownership != Ownership::kUnmarked) {
    whose = "belongs to " + DescribeOwnerOf(*address.mark);
  }
  return Readiness::Of(Reason::kConflict,
                       "The {} can have only one floating IP, and has the {}, which {}. Have the load balancer use "
                       "that address, or detach it in the cloud.",
                       balancer.Describe(), address.Describe(), whose);
}

// If the balancer takes only one address and has another, the cloud would refuse the attachment until that one leaves.
std::optional<std::string> ChooseBalancer(PlanBuilder& plan) {
  std::optional<std::string> target = loadbalancer::AttachmentFor(plan, plan.claim);
  const Entry* balancer = target ? BalancerAt(plan, *target) : nullptr;
  if (plan.held == nullptr || balancer == nullptr || plan.Has(Feature::kSeveralFloatingIps)) return target;
  const Entries occupants = AddressesAt(plan, *target);
  if (occupants.empty() || std::ranges::count(occupants, plan.held) > 0) return target;

  // The address is detached first, or two balancers that swap their addresses would wait for each other.
  if (!AttachmentOf(plan).empty()) return "";
  // It carries this claim's mark too, which the claim reports, and stays until somebody has chosen between the two.
  if (plan.HolderOf(*occupants.front()) == &plan.claim) return std::nullopt;
  // An address that has a claim is about to be detached by it.
  if (plan.ClaimOf(*occupants.front()) || !AttachesItself(plan, plan.held->resource, *target)) return target;
  plan.outcome() = DescribeOccupant(balancer->resource, *occupants.front());
  return std::nullopt;
}

// The node or port that an attachment stands for. It is empty unless it was this claim that put the address there.
std::string TargetAt(const PlanInput& input, const api::Claim& claim, const std::string& attached_to) {
  if (attached_to.empty()) return "";
  if (attached_to == claim.targets->port_id) return Printable(attached_to);
  if (const cloud::Instances* instances = input.topology().instances()) {
    for (const api::Node* node : input.cluster.NodesOf(*claim.targets)) {
      const auto machine = instances->Locate(node->hints);
      if (machine && machine->attachment_point == attached_to) return node->name;
    }
  }
  return Printable(attached_to) == claim.status.attached_to ? claim.status.target : "";
}

// A borrowed address is moved only from where this cluster put it.
Ending ConvergeBorrowed(PlanBuilder& plan) {
  const Resource& address = plan.held->resource;
  const auto& desired = plan.desired<DesiredFloatingIp>();
  const std::string now = AttachmentOf(plan);
  const Entry* balancer = BalancerAt(plan, now);
  const api::Claim* parent = plan.cluster.ParentOf(plan.claim);
  const bool placed_by_us = !plan.status().target.empty() || (balancer != nullptr && balancer->ours()) ||
                            (parent != nullptr && parent->stock_services);
  if (!now.empty() && now != desired.attached_to.value_or(now) && !placed_by_us) {
    return plan.Report(Reason::kConflict,
                       "spec.existing: the {} is in use by {}, which is not this cluster's. Detach it there.",
                       address.Describe(), Quote(now));
  }
  Result<cloud::Next> next =
      plan.topology().floating_ips()->ConvergeBorrowed(*plan.cache->owner().Borrow(address), desired);
  if (auto* operation = NextAs<cloud::Operation>(next)) operation->RequireReread();
  return plan.Converge(std::move(next));
}

// The balancer's claim that has inherited, and only borrows, the address in spec.existing. No spec shows that conflict.
const api::Claim* HeirOfNamed(const PlanBuilder& plan) {
  for (const Entry* named : plan.NamedBy(plan.claim)) {
    const Entry* balancer = BalancerAt(plan, named->resource.as<FloatingIp>().attached_to);
    const api::Claim* heir = balancer != nullptr && !named->resource.mark ? plan.HolderOf(*balancer) : nullptr;
    if (heir != nullptr && heir->floating_ip_claims.empty() && plan.InheritedAddressOf(*balancer) == named) return heir;
  }
  return nullptr;
}

// A listing may be older than the address that a generated claim's balancer has, or than that address's mark.
Ending LookForParentsAddress(PlanBuilder& plan) {
  const api::Claim* parent = plan.cluster.ParentOf(plan.claim);
  if (parent == nullptr) return std::nullopt;
  if (const auto unlisted = loadbalancer::UnlistedAddressesOf(plan, *parent); !unlisted.empty()) {
    return plan.Report(
        Reason::kProvisioning,
        "Its load balancer had {}, which the cloud does not list. Looking for it for {} before going on.",
        Join(unlisted), FormatDuration(kLandingTime));
  }
  const Entry* balancer = plan.HeldBy(*parent);
  if (balancer == nullptr) {
    // Only the balancer's mark says which address it inherits, and a listing may have missed the balancer.
    const auto id = ResourceId::Parse(parent->status.id);
    const bool unseen = parent->stock_services || (id && plan.cache->Find(Kind::kLoadBalancer, *id) == nullptr);
    return unseen ? plan.Report(Reason::kProvisioning, "Waiting for its load balancer.") : Ending();
  }
  for (const Entry* attached : AddressesAt(plan, balancer->resource.as<LoadBalancer>().attachment_point)) {
    if (!attached->resource.mark && !attached->read) return plan.LookUp(attached->resource.id);
  }
  return std::nullopt;
}

Ending DetachFromInternalBalancer(PlanBuilder& plan, const Entry& address) {
  const Entry* served = address.ours() ? BalancerAt(plan, address.resource.as<FloatingIp>().attached_to) : nullptr;
  const api::Claim* balancer = served != nullptr ? plan.HolderOf(*served) : nullptr;
  if (balancer == nullptr || !loadbalancer::IsActive(plan, *balancer) || !loadbalancer::IsInternal(plan, *balancer))
    return std::nullopt;
  return plan.Apply(plan.topology().floating_ips()->Attach(plan.Proof(address), ""), address);
}

// A second address under the claim's mark waits for a person, but must not expose an internal balancer meanwhile.
Ending DetachSpareFromInternalBalancer(PlanBuilder& plan) {
  for (const Entry* spare : plan.marked) {
    if (auto ending = spare == plan.held ? std::nullopt : DetachFromInternalBalancer(plan, *spare)) return ending;
  }
  return std::nullopt;
}

// ---- Releasing

// Detaches a borrowed address from the target that its claim gave it.
Ending GiveBack(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  const auto borrowed = plan.held ? plan.cache->owner().Borrow(plan.held->resource) : std::nullopt;
  if (!borrowed || claim.retain == true || claim.meta.moved || plan.status().target.empty()) return std::nullopt;
  return plan.Apply(plan.topology().floating_ips()->Attach(*borrowed, ""), *plan.held);
}

// A balancer's claim can vanish without releasing it, as when clusterctl moves it. Garbage collection then deletes
// the generated claim, which must not take the address from under the balancer.
bool ServesAbsentParent(const PlanBuilder& plan) {
  const std::optional<ClaimName> parent = api::ParentNameOf(plan.claim);
  if (!parent || plan.cluster.ParentOf(plan.claim) != nullptr) return false;
  if (!plan.claim.status.target.empty() && !AttachmentOf(plan).empty()) return true;  // It serves on a node.
  const Entry* served = BalancerAt(plan, AttachmentOf(plan));
  if (served == nullptr) return false;
  if (served->resource.mark) return ClaimKeyOf(*served->resource.mark) == ClaimKeyOf(*parent);
  // A take-over was given up before the address had left the stock balancer.
  return plan.held->ours() && OriginOf(*plan.held->resource.mark) == Origin::kStock;
}

// A listing may be too old to show the address that a balancer inherits. Its mark has only a hash of the ID to look up.
Ending LookForInheritedAddress(PlanBuilder& plan, const Mark& balancer) {
  const auto gone = ResourceId::Parse(plan.state().reading.gone_id);
  if (gone && InheritsFloatingIp(balancer, *gone)) return std::nullopt;
  return plan.KeepLooking(plan.state().changed_at + kLandingTime,
                          "The cloud does not list the address that the load balancer came with");
}

class FloatingIpActuator final : public lifecycle::Actuator, Validator {
  const Validator& validator() const override { return *this; }

  std::optional<FieldError> Authorize(const Review& review) const override {
    const auto& [claim, account, cluster] = review;
    if (auto refusal = Validator::Authorize(review)) return refusal;
    if (!claim.targets->port_id.empty()) {
      return review.NeedPermission(account.allow_existing, "existing", "spec.target.portID",
                                   "name what was made elsewhere");
    }
    if (!claim.targets->nodes()) return std::nullopt;
    return review.NeedPermission(account.allow_node_targets, "nodeTargets", "spec.target", "put an address on a node");
  }

  std::vector<Need> NeedsOf(const api::Claim& claim) const override {
    const auto& ip = claim.desired->as<DesiredFloatingIp>();
    std::vector<Need> needs{{Feature::kFloatingIps, "spec.accountName"}};
    if (ip.family == IpFamily::kIPv6) needs.push_back({Feature::kIpv6FloatingIps, "spec.family"});
    if (!claim.targets->port_id.empty()) needs.push_back({Feature::kPortTargets, "spec.target.portID"});
    if (ip.address && claim.pool_name.empty()) needs.push_back({Feature::kChosenAddress, "spec.address"});
    if (claim.existing && !claim.existing->name.empty())
      needs.push_back({Feature::kNamedAddresses, "spec.existing.name"});
    return needs;
  }

  void Check(const Review& review, const Capabilities& capabilities, FieldErrors& errors) const override {
    for (const auto rule : capabilities.address_rules) rule(review.claim.desired->as<DesiredFloatingIp>(), errors);
    if (const api::Claim* named = review.cluster.FindPool(review.claim.pool_name)) {
      if (auto misfit = pool::CheckFit(review, *named, "spec.poolName")) errors.Add(misfit->field, misfit->message);
    }
    if (!review.claim.targets->any()) return;
    for (const api::Claim* balancer : review.cluster.BalancersUsing(review.claim.name)) {
      errors.Add("spec.target", balancer->name.ToString() + " uses this address. Remove the target, or that use.",
                 ErrorKind::kAmbiguous);
    }
  }

  std::vector<FieldError> CheckUpdate(const Json& spec, const Json& old, const api::ClaimStatus& /*status*/,
                                      const api::ClusterCache& /*cluster*/) const override {
    return CheckUnchanged(spec, old, {"accountName", "family", "address", "poolName"});
  }

  FieldError DescribeConflict(const api::Claim& /*loser*/, const api::Claim& winner) const override {
    if (winner.existing) return AlreadyClaimed("spec.existing", winner, "that resource", "Delete one of the two.");
    return AlreadyClaimed("spec.address", winner, winner.desired->as<DesiredFloatingIp>().address->ToString(),
                          "Delete one of the two, or ask for another address.");
  }

  IndexKeys KeysOf(const Resource& resource) const override {
    const auto& ip = resource.as<FloatingIp>();
    return {ip.address ? ip.address->ToString() : "", ip.attached_to};
  }

  Entries FindByAddress(const ResourceCache& cache, const IpAddress& address) const override {
    return cache.WithAddress(Kind::kFloatingIp, address.ToString());
  }

  std::string_view MismatchedField(const api::Claim& claim, const Resource& resource) const override {
    const auto& wanted = claim.desired->as<DesiredFloatingIp>();
    const std::optional<IpAddress>& address = resource.as<FloatingIp>().address;
    if (claim.existing && claim.existing->address && address != claim.existing->address) return "spec.existing.address";
    const bool other_pool = !claim.pool_name.empty() && resource.mark &&
                            PoolKeyOf(*resource.mark) != ClaimKeyOf(ClaimName::OfPool(claim.pool_name));
    if (other_pool) return "spec.poolName";
    if (address && wanted.address && address != wanted.address) return "spec.address";
    return address && address->family() != wanted.family ? "spec.family" : "";
  }

  void AddDependents(const PlanInput& input, const api::Claim& claim, std::vector<ClaimName>& names) const override {
    pool::AddDependents(input, claim, names);
    std::vector<const api::Claim*> balancers = input.cluster.BalancersUsing(claim.name);
    if (const api::Claim* parent = input.cluster.ParentOf(claim); parent && balancers.empty())
      balancers.push_back(parent);
    for (const api::Claim* balancer : balancers) input.ActuatorOf(*balancer).AddDependents(input, *balancer, names);
  }

  void Describe(PlanBuilder& plan, const Resource& resource) const override {
    const auto& ip = resource.as<FloatingIp>();
    if (ip.address) plan.status().addresses = {ip.address->ToString()};
    const api::Claim* source = IsPooled(resource) ? plan.PoolOf(*plan.held) : nullptr;
    plan.status().pool_name = source != nullptr ? source->name.name : "";
    plan.status().attached_to = Printable(ip.attached_to);
    plan.status().target = TargetAt(plan, plan.claim, ip.attached_to);
  }

  Ending Resolve(PlanBuilder& plan) const override {
    if (const api::Claim* heir = HeirOfNamed(plan)) {
      return plan.Report(Reason::kConflict,
                         "spec.existing: {} took that address over from the stock controller. Name another.",
                         heir->name.ToString());
    }
    if (const api::Claim* user = loadbalancer::NodeUserOf(plan, plan.claim))
      return loadbalancer::ResolveOnNode(plan, *user);
    const api::Targets& targets = *plan.claim.targets;
    std::optional<std::string>& attached_to = plan.desired<DesiredFloatingIp>().attached_to;
    attached_to = ChooseBalancer(plan);
    if (targets.nodes()) {
      if (auto ending = plan.NeedMachines()) return ending;
      attached_to = ChooseNode(plan);
    } else if (!targets.port_id.empty()) {
      attached_to = targets.port_id;
    } else if (!attached_to && !plan.status().target.empty() && !loadbalancer::StaysOnNode(plan)) {
      attached_to = "";  // The claim had a target, which has been removed.
    }
    // Where a machine takes only one address, one of those that swap places has to step aside.
    if (targets.any() && attached_to && plan.state().writing.failure && SwapsPlaces(plan, *attached_to))
      attached_to = "";
    return std::nullopt;
  }

  // A Service can be deleted whatever its namespace is still allowed.
  Ending WhileRefused(PlanBuilder& plan, const Readiness& /*refusal*/) const override {
    const api::Claim* user = loadbalancer::NodeUserOf(plan, plan.claim);
    return user != nullptr && loadbalancer::IsLeavingNode(plan, *user) ? loadbalancer::Withdraw(plan) : std::nullopt;
  }

  // A new address must not silently take the place of one that the balancer still has.
  Ending Preflight(PlanBuilder& plan) const override {
    if (plan.held != nullptr) return DetachSpareFromInternalBalancer(plan);
    if (auto ending = LookForParentsAddress(plan)) return ending;
    const Entry* balancer = plan.BequeatherOf(plan.claim);
    if (balancer == nullptr) return std::nullopt;
    if (auto ending = plan.NeedFreshListing(plan.kind)) return ending;
    const Entry* inherited = plan.InheritedAddressOf(*balancer);
    if (inherited == nullptr) return LookForInheritedAddress(plan, *balancer->resource.mark);
    return plan.Report(Reason::kConflict,
                       "The {} was this load balancer's, and now carries another claim's mark. Name that claim's "
                       "address on the Service.",
                       inherited->resource.Describe());
  }

  ClaimPlan Create(PlanBuilder& plan, const Permit& permit) const override {
    return plan.Create(permit, [&]() -> Ending {
      if (!loadbalancer::AwaitsItsBalancer(plan, plan.claim)) return std::nullopt;
      plan.state().creation.phase = Creation::Phase::kReserved;
      return plan.Report(Reason::kProvisioning, "Waiting for its load balancer.");
    });
  }

  ClaimPlan ReconcilePool(PlanBuilder& plan) const override { return pool::Reconcile(plan); }
  ClaimPlan Return(PlanBuilder& plan, const Entry& entry) const override { return pool::Return(plan, entry); }

  Ending Draw(PlanBuilder& plan) const override {
    if (plan.cluster.pools().empty() && plan.claim.pool_name.empty()) return std::nullopt;
    if (auto ending = Preflight(plan)) return ending;
    return pool::Draw(plan);
  }

  ClaimPlan Update(PlanBuilder& plan) const override {
    if (loadbalancer::MustAdopt(plan, plan.claim)) return AdoptInherited(plan);
    if (auto ending = plan.held->ours() ? plan.Converge(plan.Diff()) : ConvergeBorrowed(plan)) return *ending;
    if (plan.claim.meta.deleted) {
      plan.outcome() =
          Readiness::Of(Reason::kProvisioning,
                        "{} still uses this address. It is released once that claim is deleted or stops naming it.",
                        loadbalancer::UserOf(plan, plan.claim)->name.ToString());
    }
    return plan.Settle();
  }

  Ending Finalize(PlanBuilder& plan) const override {
    const api::Claim& claim = plan.claim;
    if (plan.held != nullptr && loadbalancer::UserOf(plan, claim) != nullptr) return std::nullopt;
    // Whether a generated address still serves its balancer is unknown until the balancers have been listed.
    if (claim.name.name.ends_with(api::kReservedSuffix) && !plan.cache->listing(Kind::kLoadBalancer).started) {
      return plan.NeedListing(Kind::kLoadBalancer);
    }
    if (auto ending = GiveBack(plan)) return ending;
    const bool left_in_use = claim.meta.moved || plan.marked.empty() || ServesAbsentParent(plan);
    if (auto ending = left_in_use ? std::nullopt : loadbalancer::Withdraw(plan)) return ending;
    // Once the claim has gone, nothing would take a retained address off a balancer that has just become internal.
    if (plan.held != nullptr && !left_in_use && plan.Retains(claim) && !claim.targets->any()) {
      if (auto ending = DetachFromInternalBalancer(plan, *plan.held)) return ending;
    }
    return Release(plan, plan.Retains(claim) || ServesAbsentParent(plan));
  }
};

}  // namespace

const lifecycle::Actuator& Actuator() {
  static const FloatingIpActuator actuator;
  return actuator;
}

}  // namespace claimant::controllers::floatingip
