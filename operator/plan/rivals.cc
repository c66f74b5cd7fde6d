#include "operator/plan/rivals.h"

#include "operator/api/rules.h"
#include "operator/plan/addresses.h"

namespace claimant::plan {
namespace {

using api::Readiness;
using api::Reason;

bool Holds(const World& world, const api::Claim& claim) {
  // Two claims can borrow one address; the one that has been served is the holder.
  if (claim.Borrows()) return claim.meta.HasFinalizer();
  return world.HeldBy(claim) != nullptr || world.ledger.creating().contains(claim.name);
}

bool Beats(const World& world, const api::Claim& one, const api::Claim& other) {
  for (const ClaimName& name : other.AddressClaims()) {
    const api::Claim* address = world.cluster.FindClaim(name);
    const api::Claim* winner = address ? BalancerFor(world, *address) : nullptr;
    if (winner == &one) return true;
  }
  if (one.name.kind == Kind::kLoadBalancer && !(one.existing && other.existing)) return false;
  return Holds(world, one) == Holds(world, other) ? one.OlderThan(other) : Holds(world, one);
}

bool IsReservation(const Inventory::Entry& entry) {
  return entry.resource.mark && entry.resource.as<Route>().recorded.empty();
}

Readiness DescribeRival(const Inventory::Entry& rival) {
  const Resource& route = rival.resource;
  std::string whose =
      "was made outside Claimant. Remove it from the cloud, adopt it with spec.existing if it is identical";
  if (rival.standing == Standing::kOurs) {
    whose = fmt::format("carries the mark of this cluster's RouteClaim {}. Release it through a claim of that name",
                        Quote(ReadableClaimOf(*route.mark)));
  } else if (rival.standing != Standing::kUnmarked) {
    whose = fmt::format("belongs to {}. Release it there", DescribeOwnerOf(*route.mark));
  }
  return Readiness::Of(
      Reason::kConflict,
      fmt::format("spec.destination: {} is in the way, and {}, or route another range.", route.Describe(), whose));
}

}  // namespace

std::optional<Readiness> LosesToClaim(const World& world, const api::Claim& claim) {
  for (const api::Claim* other : world.cluster.Contenders(claim)) {
    if (Beats(world, *other, claim))
      return Readiness::Of(Reason::kConflict, api::DescribeConflict(claim, *other).ToString());
  }
  return std::nullopt;
}

std::optional<Readiness> Mismatch(const api::Claim& claim, const Resource& held) {
  const char* field = nullptr;
  if (const auto* route = std::get_if<DesiredRoute>(&claim.desired.body)) {
    if (route->destination != held.as<Route>().destination) field = "spec.destination";
  } else if (const auto* ip = std::get_if<DesiredFloatingIp>(&claim.desired.body)) {
    const auto& address = held.as<FloatingIp>().address;
    if (address && address->family() != ip->family) field = "spec.family";
    if (address && ip->address && address != ip->address) field = "spec.address";
  }
  if (const auto& existing = claim.existing) {
    const auto* ip = std::get_if<FloatingIp>(&held.body);
    if (!existing->id.empty() && !EqualsIgnoreCase(existing->id, held.id.text())) field = "spec.existing.id";
    if (existing->address && ip != nullptr && ip->address != existing->address) field = "spec.existing.address";
  }
  if (field == nullptr) return std::nullopt;
  return Readiness::Of(
      Reason::kConflict,
      fmt::format("{}: differs from {}, which is held under this claim's name. Make this claim again with "
                  "a spec that matches it, or under another name.",
                  field, held.Describe()));
}

std::optional<RouteRival> RivalRoute(const World& world, const api::Claim& claim, const DesiredRoute& desired,
                                     const Inventory::Entry* held) {
  const Cidr& destination = desired.destination;
  const Inventory::Entry* adoptable = AdoptableRoute(world, claim, desired);
  const bool reserving = held != nullptr && IsReservation(*held);
  std::optional<RouteRival> found;
  for (const auto* rival : world.inventory->RoutesClashingWith(destination, world.Has(Feature::kNestedRoutes))) {
    if (rival == held || rival == adoptable || (held != nullptr && !reserving && IsReservation(*rival))) continue;
    // Of two reservations, the one with the lesser identity waits for the other to withdraw. It may not go ahead
    // before that: the other might have listed before ours was made.
    const bool give_way =
        reserving && (!IsReservation(*rival) || rival->resource.mark->identity < held->resource.mark->identity);
    if (!found || give_way) found = RouteRival{DescribeRival(*rival), give_way};
  }
  return found;
}

const Inventory::Entry* AdoptableRoute(const World& world, const api::Claim& claim, const DesiredRoute& desired) {
  if (!claim.existing) return nullptr;
  for (const auto* entry : world.inventory->RoutesClashingWith(desired.destination, true)) {
    if (!entry->resource.mark && entry->resource.as<Route>().installed == std::vector{desired.next_hop}) return entry;
  }
  return nullptr;
}

}  // namespace claimant::plan
