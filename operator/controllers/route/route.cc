#include "operator/controllers/route/route.h"

#include <algorithm>

#include "operator/api/generated.h"

namespace claimant::controllers::route {
namespace {

using namespace lifecycle;

// Anyone's routes to exactly the claim's destination.
Entries RoutesTo(const PlanInput& input, const api::Claim& claim) {
  return input.cache->WithAddress(Kind::kRoute, claim.desired->as<DesiredRoute>().destination.ToString());
}

// Anyone's routes that cannot stand beside the claim's.
Entries ClashingRoutes(const PlanInput& input, const api::Claim& claim) {
  if (input.Has(Feature::kNestedRoutes)) return RoutesTo(input, claim);
  Entries clashing;
  for (const auto& [id, entry] : input.cache->entries(Kind::kRoute)) {
    if (api::DestinationsClash(claim.desired->as<DesiredRoute>().destination, entry.resource.as<Route>().destination))
      clashing.push_back(&entry);
  }
  return clashing;
}

// The unmarked route that the claim is to adopt, or null.
const Entry* AdoptableRoute(PlanBuilder& plan) {
  if (!plan.claim.existing) return nullptr;
  const std::vector hops{plan.desired<DesiredRoute>().next_hop};
  for (const Entry* entry : RoutesTo(plan, plan.claim)) {
    if (!entry->resource.mark && entry->resource.as<Route>().installed == hops) return entry;
  }
  return nullptr;
}

bool IsReservation(const Resource& route) { return route.mark && route.as<Route>().recorded.empty(); }

ClaimPlan ReportConflict(PlanBuilder& plan, const Entry& other) {
  const Resource& route = other.resource;
  std::string whose =
      "was made outside Claimant. Remove it from the cloud, adopt it with spec.existing if it is identical";
  if (other.ours()) {
    whose = fmt::format("carries the mark of this cluster's RouteClaim {}. Release it through a claim of that name",
                        Quote(ReadableClaimOf(*route.mark)));
  } else if (other.ownership != Ownership::kUnmarked) {
    whose = fmt::format("belongs to {}. Release it there", DescribeOwnerOf(*route.mark));
  }
  return plan.Report(Reason::kConflict, "spec.destination: {} is in the way, and {}, or route another range.",
                     route.Describe(), whose);
}

// Ends the plan if another route stands in the claim's way.
Ending CheckConflicts(PlanBuilder& plan) {
  const Entry* held = plan.held;
  const Entry* adoptable = AdoptableRoute(plan);
  const bool reserving = held != nullptr && IsReservation(held->resource);
  const Entry* conflict = nullptr;
  for (const Entry* other : ClashingRoutes(plan, plan.claim)) {
    if (other == held || other == adoptable || (held != nullptr && !reserving && IsReservation(other->resource)))
      continue;
    // If two clusters reserve one destination at once, the one whose identity sorts first keeps it. It still waits for
    // the other to withdraw, since the other may have listed before this reservation was made.
    if (reserving &&
        (!IsReservation(other->resource) || other->resource.mark->identity < held->resource.mark->identity)) {
      return plan.Delete(*held);
    }
    if (conflict == nullptr) conflict = other;
  }
  return conflict == nullptr ? Ending() : ReportConflict(plan, *conflict);
}

// Recording a next hop makes the router's entry ours. So a listing must first show that nobody else has such an entry.
// It must be newer than our record, and show it: a listing that lacks our record may lack another cluster's too.
Ending NeedListingBeforeRecording(PlanBuilder& plan) {
  const Entry& held = *plan.held;
  if (std::ranges::count(held.resource.as<Route>().recorded, plan.desired<DesiredRoute>().next_hop) > 0)
    return std::nullopt;
  Result<cloud::Next> next = plan.Diff();
  const auto* operation = NextAs<cloud::Operation>(next);
  if (operation == nullptr) return std::nullopt;
  if (auto ending = plan.NeedClearance(*operation)) return ending;
  return plan.NeedListings(std::array{Kind::kRoute}, [&](const Listing& listing) {
    return held.listed && listing.started->sequence > held.first_seen &&
           listing.started->time >= plan.state().changed_at && plan.now <= listing.finished + cloud::kTrustInARead;
  });
}

// The router's entry is added by a change, not by the create. If that landed after the record had gone, the entry
// would be nobody's.
Ending AwaitChange(PlanBuilder& plan) {
  const std::optional<Instant> deadline = plan.state().writing.change_lands_by;
  if (!deadline || (plan.held != nullptr && !plan.held->resource.as<Route>().installed.empty())) return std::nullopt;
  // Where a change makes a missing route again, the claim keeps its place under the limit meanwhile.
  if (!plan.Has(Feature::kRouteRecords)) plan.state().creation.phase = Creation::Phase::kReserved;
  if (plan.now >= *deadline) return plan.NeedListing(Kind::kRoute, *deadline);
  return plan.RequeueAt(*deadline).Report(Reason::kProvisioning,
                                          "A change to the route may still reach the cloud. Waiting up to {} for it.",
                                          FormatDuration(kLandingTime));
}

// A record that covers no route would only keep others from the destination. It stays if the cloud keeps refusing to
// delete it.
bool HasNothingToRetain(PlanBuilder& plan) {
  if (!plan.Has(Feature::kRouteRecords) || plan.state().writing.IsForbidden()) return false;
  return !plan.marked.empty() && std::ranges::all_of(plan.marked, IsReservation, &Entry::resource);
}

class RouteActuator final : public lifecycle::Actuator, Validator {
  const Validator& validator() const override { return *this; }

  // A RouteClaim has no namespace, so RBAC alone decides who may make one.
  std::optional<FieldError> Authorize(const Review& /*review*/) const override { return std::nullopt; }

  std::vector<Need> NeedsOf(const api::Claim& claim) const override {
    std::vector<Need> needs{{Feature::kRoutes, "spec.destination"}};
    const IpFamily family = claim.desired->as<DesiredRoute>().destination.family();
    if (family == IpFamily::kIPv6) needs.push_back({Feature::kIpv6Routes, "spec.destination"});
    // Retain must stay open as the way out of a delete that the cloud refuses.
    if (claim.retain == true && !claim.meta.deleted) needs.push_back({Feature::kRetainedRoutes, "spec.reclaimPolicy"});
    return needs;
  }

  std::vector<FieldError> CheckUpdate(const Json& spec, const Json& old, const api::ClaimStatus& /*status*/,
                                      const api::ClusterCache& /*cluster*/) const override {
    return CheckUnchanged(spec, old, {"accountName", "destination"});
  }

  FieldError DescribeConflict(const api::Claim& /*loser*/, const api::Claim& winner) const override {
    return AlreadyClaimed("spec.destination", winner, winner.desired->as<DesiredRoute>().destination.ToString(),
                          "Delete one of the two, or route another range.");
  }

  Traits TraitsOf(const PlanInput& input) const override {
    return {.mark_has_attributes = input.Has(Feature::kRetainedRoutes),
            .acquired_by_replacement = !input.Has(Feature::kRouteRecords),
            .has_address = false};
  }

  IndexKeys KeysOf(const Resource& resource) const override {
    return {.address = resource.as<Route>().destination.ToString(), .marked_separately = true};
  }

  // A rebuilt cluster's nodes have new names, so a route goes by its destination rather than by its claim's name.
  Entries Counterparts(const PlanInput& input, const api::Claim& claim) const override {
    Entries routes = RoutesTo(input, claim);
    std::erase_if(routes, [](const Entry* entry) { return entry->ours(); });
    return routes;
  }

  std::string_view MismatchedField(const api::Claim& claim, const Resource& resource) const override {
    return claim.desired->as<DesiredRoute>().destination == resource.as<Route>().destination ? "" : "spec.destination";
  }

  bool HasAddress(const Resource& /*resource*/) const override { return false; }
  bool IsPlaceholder(const Resource& resource) const override { return IsReservation(resource); }

  // A pod route is left without a claim if its Node goes before a claim that was deleted by mistake is made again.
  std::optional<ClaimName> ObsoleteClaimOf(const PlanInput& input, const Entry& entry) const override {
    const api::Account& account = input.account();
    if (!account.node_routes || account.hand_back != api::HandBack::kNone || !entry.ours()) return std::nullopt;
    if (input.HolderOf(entry) != nullptr || IsRetained(*entry.resource.mark)) return std::nullopt;
    const Cidr& pods = entry.resource.as<Route>().destination;
    ClaimName claim = api::RouteOfPods(account.name, pods);
    const auto has_pods = [&](const auto& node) { return std::ranges::count(node.second.pod_cidrs, pods) > 0; };
    if (ClaimKeyOf(claim) != ClaimKeyOf(*entry.resource.mark) || std::ranges::any_of(input.cluster.nodes(), has_pods))
      return std::nullopt;
    return claim;
  }

  void Describe(PlanBuilder& plan, const Resource& resource) const override {
    const std::vector<IpAddress>& hops = resource.as<Route>().installed;
    plan.status().next_hop = hops.empty() ? "" : hops.front().ToString();
    plan.status().adopted = false;  // A RouteClaim's status has no such field.
  }

  Ending Resolve(PlanBuilder& plan) const override {
    const std::string& name = plan.claim.targets->node_name;
    if (name.empty()) return std::nullopt;
    if (auto ending = plan.NeedMachines()) return ending;
    const api::Node* node = plan.cluster.FindNode(name);
    if (node == nullptr) {
      return plan.Report(
          Reason::kProvisioning,
          "spec.nextHop.nodeName: Node {} does not exist. The route is added once it joins; or correct the name.",
          name);
    }
    const Located located = plan.Locate({node});
    if (located.error) return plan.Refuse(located.error->In("spec.nextHop.nodeName"));
    auto& route = plan.desired<DesiredRoute>();
    const Machine& machine = located.machines.front().second;
    const auto hop = AddressOf(machine, node->hints, route.destination.family());
    if (!hop) {
      return plan.Refuse(
          Invalid(fmt::format("spec.nextHop.nodeName: Node {} has no address of the destination's IP family in the "
                              "account's network. Give it one.",
                              name)));
    }
    route.next_hop = *hop;
    route.machine = machine.attachment_point;
    // The name tells even while a restore has left the claim without its Node.
    route.pod_cidr = plan.claim.name == api::RouteOfPods(plan.claim.account, route.destination);
    const auto& node_routes = plan.account().node_routes;
    if (node_routes && route.pod_cidr) route.manage_security_group = node_routes->manage_security_group;
    return std::nullopt;
  }

  Ending Preflight(PlanBuilder& plan) const override {
    if (auto ending = CheckConflicts(plan)) return ending;
    return plan.held != nullptr ? NeedListingBeforeRecording(plan) : std::nullopt;
  }

  // Where routes have records, an existing route is adopted by creating its record.
  Ending AdoptExisting(PlanBuilder& plan) const override {
    const Entry* identical = plan.Has(Feature::kRouteRecords) ? nullptr : AdoptableRoute(plan);
    return identical == nullptr ? Ending() : Adopt(plan, *identical);
  }

  ClaimPlan Create(PlanBuilder& plan, const Permit& permit) const override {
    if (auto ending = plan.NeedFreshTopology()) return *ending;
    if (AdoptableRoute(plan) == nullptr) return plan.Create(permit);
    const api::Claim& claim = plan.claim;
    return plan.Create(plan.cache->owner().PermitFor(claim.name, claim.retain.value_or(true), Origin::kAdopted));
  }

  ClaimPlan Update(PlanBuilder& plan) const override {
    Result<cloud::Next> next = plan.Diff();
    const auto* settled = NextAs<cloud::Settled>(next);
    if (settled && settled->impairment && settled->impairment->kind == cloud::Impairment::Kind::kDegraded) {
      // A driver's advice about a route holds for good, so it is no reason for another discovery.
      plan.outcome() = Readiness::Of(Reason::kReady, settled->impairment->message);
    } else if (auto ending = plan.Converge(std::move(next))) {
      return *ending;
    }
    return plan.Settle();
  }

  Ending Finalize(PlanBuilder& plan) const override {
    const bool retain = plan.Retains(plan.claim) && !HasNothingToRetain(plan);
    if (auto ending = retain ? std::nullopt : AwaitChange(plan)) return ending;
    return Release(plan, retain);
  }
};

}  // namespace

const lifecycle::Actuator& Actuator() {
  static const RouteActuator actuator;
  return actuator;
}

}  // namespace claimant::controllers::route
