#include "operator/plan/release.h"

#include "operator/plan/addresses.h"
#include "operator/plan/succession.h"

namespace claimant::plan {
namespace {

using Entry = Inventory::Entry;
using Purpose = Send::Purpose;

// A balancer's claim can vanish without releasing it, as when clusterctl moves it. Garbage collection then deletes
// the generated claim, which must not take the address from under the balancer.
bool StillServesItsBalancer(const Draft& draft) {
  const World& world = draft.world();
  const api::Claim& claim = draft.claim();
  if (claim.name.kind != Kind::kFloatingIp || !claim.meta.controller || draft.held() == nullptr) return false;
  const ClaimName parent{Kind::kLoadBalancer, claim.name.ns, claim.meta.controller->name};
  if (api::GeneratedAddressOf(parent) != claim.name || world.ParentOf(claim) != nullptr) return false;
  const Entry* served = world.inventory->BalancerAt(draft.held()->resource.as<FloatingIp>().attached_to);
  return served != nullptr && served->resource.mark && ClaimKeyOf(*served->resource.mark) == ClaimKeyOf(parent);
}

// A resource that cannot be marked as retained, say under a lock, is still left alone: it becomes an orphan.
Ending LeaveBehind(Draft& draft, const Entry& entry) {
  const auto& failure = draft.memory().write_failure;
  if (failure && failure->error.kind == ErrorKind::kDenied) return std::nullopt;
  Result<cloud::Next> next = draft.Remark(entry, true);
  return next ? draft.Follow(std::move(next), entry, Purpose::kChange) : std::nullopt;
}

// A route's entry is added by a change, not by a create. One that landed after its record had gone would be nobody's.
Ending AwaitRouteChange(Draft& draft) {
  const Kind kind = draft.claim().name.kind;
  const std::optional<Instant> deadline = draft.memory().change_lands_by;
  if (kind != Kind::kRoute || !deadline) return std::nullopt;
  if (draft.held() != nullptr && !draft.held()->resource.as<Route>().installed.empty()) return std::nullopt;
  if (draft.world().now >= *deadline) {
    return draft.NeedListings({&kind, 1},
                              [&](const Inventory::Listing& listing) { return listing.started->time >= *deadline; });
  }
  draft.RevisitAt(*deadline);
  return draft.Report(api::Reason::kProvisioning,
                      fmt::format("A change to the route may still reach the cloud. Waiting up to {} for it.",
                                  FormatDuration(kCreateLandingTime)));
}

Ending GiveBack(Draft& draft) {
  const api::Claim& claim = draft.claim();
  const auto borrowed = draft.held() ? draft.world().inventory->owner().Borrow(draft.held()->resource) : std::nullopt;
  if (!borrowed || claim.retain == true || claim.meta.moved || draft.status().target.empty()) return std::nullopt;
  return draft.Follow(draft.world().site().Attach(*borrowed, ""), *draft.held(), Purpose::kChange);
}

}  // namespace

const api::Claim* UserOf(const World& world, const api::Claim& address) {
  if (!world.Has(Feature::kBalancerFloatingIps)) return nullptr;
  for (const api::Claim* balancer : world.cluster.BalancersUsing(address.name)) {
    if (balancer->account != address.account || (balancer->meta.deleted && !balancer->meta.HasFinalizer())) continue;
    if (world.HeldBy(*balancer) || !balancer->status.id.empty() || balancer->status.pending_create) return balancer;
  }
  return nullptr;
}

ClaimPlan Release(Draft& draft) {
  const World& world = draft.world();
  if (const auto update = UpdateGeneratedAddress(world, draft.claim())) return draft.Do(*update);
  if (draft.claim().name.name.ends_with(api::kReservedSuffix) && draft.claim().name.kind == Kind::kFloatingIp &&
      !world.inventory->listing(Kind::kLoadBalancer).started) {
    return *draft.NeedListing(Kind::kLoadBalancer);
  }
  if (auto ending = GiveBack(draft)) return *ending;
  if (auto ending = draft.marked().empty() ? AwaitAcquisition(draft) : std::nullopt) return *ending;

  const bool retain = world.Retains(draft.claim()) || StillServesItsBalancer(draft);
  if (auto ending = retain ? std::nullopt : AwaitRouteChange(draft)) return *ending;
  for (const Entry* entry : draft.marked()) {
    if (entry->standing != Standing::kOurs) continue;
    if (!retain) return *draft.Follow(world.site().Delete(draft.Proof(*entry)), *entry, Purpose::kDelete);
    if (auto ending = LeaveBehind(draft, *entry)) return *ending;
  }
  return draft.Do(RemoveFinalizer{});
}

ClaimPlan Abandon(Draft& draft) {
  const api::ClaimStatus& status = draft.claim().status;
  std::string left = status.pending_create ? "A create may have landed" : "Nothing is known to stay behind";
  if (!status.id.empty()) {
    left = fmt::format("The {} {}{}{} stays in the cloud", draft.noun(), status.id,
                       status.addresses.empty() ? "" : " at ", Join(status.addresses));
  }
  draft.Warn({"Abandoned", left + ". claimant cleanup removes what carries this cluster's mark."});
  return draft.Do(RemoveFinalizer{});
}

}  // namespace claimant::plan
