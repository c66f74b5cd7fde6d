#include "operator/plan/succession.h"

#include "operator/plan/rivals.h"

namespace claimant::plan {
namespace {

using api::Reason;
using Entry = Inventory::Entry;

// What other clusters hold under the claim's name. A rebuilt cluster's nodes have new names, so a route goes by its
// destination.
std::vector<const Entry*> Counterparts(const World& world, const api::Claim& claim) {
  const auto* route = std::get_if<DesiredRoute>(&claim.desired.body);
  if (route == nullptr) return world.inventory->MarkedByOthersFor(claim.name);
  std::vector<const Entry*> routes = world.inventory->RoutesClashingWith(route->destination, true);
  std::erase_if(routes, [](const Entry* entry) {
    return entry->standing != Standing::kOtherOwner && entry->standing != Standing::kSamePrefix;
  });
  return routes;
}

bool WasOurs(const World& world, const api::Claim& claim, const Entry& entry) {
  return WasOwnedBy(*entry.resource.mark, world.cluster_id) || WasReplaced(world, claim);
}

std::vector<const Entry*> Namesakes(const World& world, const api::Claim& claim) {
  std::vector<const Entry*> entries = Counterparts(world, claim);
  std::erase_if(entries, [&](const Entry* entry) {
    return !WasOurs(world, claim, *entry) &&
           world.account().FindPredecessor(ClusterOf(*entry->resource.mark)) == nullptr;
  });
  return entries;
}

ClaimPlan ReportCandidates(Draft& draft, std::string_view field, const std::vector<const Entry*>& entries,
                           std::string_view way_out) {
  std::vector<std::string> candidates;
  candidates.reserve(entries.size());
  for (const Entry* entry : entries) candidates.push_back(entry->resource.Describe());
  return draft.Report(Reason::kAmbiguous,
                      fmt::format("{}: could mean {}. {}", field, Join(candidates, " or "), way_out));
}

ClaimPlan Acquire(Draft& draft, const Entry& entry, const std::optional<Acquisition>& proof) {
  if (!proof) {
    return draft.Report(Reason::kConflict,
                        fmt::format("The {} is in another project, or was marked by a later release of "
                                    "Claimant, so it cannot be made this claim's.",
                                    entry.resource.Describe()));
  }
  if (auto ending = draft.NeedFinalizer()) return *ending;
  if (!entry.read || entry.doubtful) return draft.LookUp(entry.resource.id);
  return *draft.Follow(draft.world().site().Acquire(*proof), entry, Send::Purpose::kAcquire);
}

ClaimPlan TakeOver(Draft& draft, const Entry& entry) {
  const World& world = draft.world();
  const api::Claim* parent = world.ParentOf(draft.claim());
  // A generated address moves with its balancer.
  const api::Metadata& meta = (parent != nullptr ? *parent : draft.claim()).meta;
  const Mark& mark = *entry.resource.mark;
  const api::Predecessor* listed = world.account().FindPredecessor(ClusterOf(mark));
  const std::string whose = fmt::format("The {} belongs to {}", entry.resource.Describe(), DescribeOwnerOf(mark));

  // The request names the handover that it undoes, so it works once and two clusters cannot trade back and forth.
  const auto asks = [&](const api::Metadata& each) { return each.take_back == HandoversOf(mark); };
  if (WasOurs(world, draft.claim(), entry) && (listed == nullptr || !(asks(meta) || asks(draft.claim().meta)))) {
    return draft.Report(Reason::kOwnedByOther,
                        fmt::format("{}, which took it over. Delete this claim, which will not touch it; or list that "
                                    "cluster in the account's spec.takeOverFrom and annotate this claim with {}={}.",
                                    whose, api::kTakeBackAnnotation, HandoversOf(mark)));
  }
  if (!listed->claim_selector.Matches(meta.labels)) {
    return draft.Report(
        Reason::kOwnedByOther,
        whose + ". To take it over, label this claim to match the claimSelector in the account's spec.takeOverFrom.");
  }
  return Acquire(draft, entry, world.inventory->owner().TakeOver(entry.resource, listed->cluster, draft.claim().name));
}

ClaimPlan Adopt(Draft& draft, const Entry& entry) {
  const api::Claim& claim = draft.claim();
  return Acquire(draft, entry,
                 draft.world().inventory->owner().Adopt(entry.resource, claim.name, claim.retain.value_or(true)));
}

// A claim that borrows gets here only if what it names cannot be borrowed.
ClaimPlan FindExisting(Draft& draft) {
  const api::Claim& claim = draft.claim();
  const std::vector<const Entry*> named = draft.world().NamedBy(claim);
  if (named.size() > 1)
    return ReportCandidates(draft, "spec.existing.address", named, "Give spec.existing.id instead.");
  if (named.empty()) {
    if (auto ending = draft.NeedFreshListing(claim.name.kind)) return *ending;
    const api::Existing& existing = *claim.existing;
    return draft.Report(
        Reason::kLost, fmt::format("spec.existing: the account's project has no {} {}. Correct this, or "
                                   "make the claim again without it to get a new one.",
                                   draft.noun(), existing.address ? existing.address->ToString() : Quote(existing.id)));
  }
  const Resource& resource = named.front()->resource;
  if (!resource.mark)
    return claim.Borrows() ? Acquire(draft, *named.front(), std::nullopt) : Adopt(draft, *named.front());
  if (named.front()->standing == Standing::kOurs) {
    return draft.Report(Reason::kConflict,
                        fmt::format("spec.existing: the {} is held under the name {}. Use a claim of that name.",
                                    resource.Describe(), Quote(ReadableClaimOf(*resource.mark))));
  }
  return draft.Report(
      Reason::kOwnedByOther,
      fmt::format("spec.existing: the {} belongs to {}. Only a claim of the same name can get it, through "
                  "the account's spec.takeOverFrom.",
                  resource.Describe(), DescribeOwnerOf(*resource.mark)));
}

}  // namespace

bool HasNamesake(const World& world, const api::Claim& claim) { return !Namesakes(world, claim).empty(); }

bool WasReplaced(const World& world, const api::Claim& claim) {
  if (claim.name.kind != Kind::kRoute || world.Has(Feature::kRouteRecords)) return false;
  const auto id = ResourceId::Parse(claim.status.id);
  return id && world.inventory->Find(Kind::kRoute, *id) == nullptr && !Counterparts(world, claim).empty();
}

Ending AwaitAcquisition(Draft& draft) {
  const Instant deadline = draft.memory().acquisition_lands_by.value_or(Instant::min());
  if (draft.world().now < deadline) {
    draft.RevisitAt(deadline);
    return draft.Report(
        Reason::kProvisioning,
        fmt::format("The write that makes a {} this claim's may still reach the cloud. Waiting up to {} for it.",
                    draft.noun(), FormatDuration(kCreateLandingTime)));
  }
  const api::Claim& claim = draft.claim();
  std::vector<const Entry*> entries = Namesakes(draft.world(), claim);
  if (!claim.Borrows()) std::ranges::copy(draft.world().NamedBy(claim), std::back_inserter(entries));
  const auto unread =
      std::ranges::find_if(entries, [&](const Entry* entry) { return !entry->read || entry->seen.time < deadline; });
  return unread == entries.end() ? std::nullopt : Ending(draft.LookUp((*unread)->resource.id));
}

Ending Inherit(Draft& draft, const Desired& desired) {
  const World& world = draft.world();
  const api::Claim& claim = draft.claim();
  // What is to be taken over may be newer than the last sweep.
  if (!world.account().take_over_from.empty()) {
    if (auto ending = draft.NeedFreshListing(claim.name.kind)) return ending;
  }
  const std::vector<const Entry*> namesakes = Namesakes(world, claim);
  if (namesakes.size() == 1) return TakeOver(draft, *namesakes.front());
  if (!namesakes.empty()) {
    return ReportCandidates(draft, "the account's spec.takeOverFrom", namesakes,
                            "List only one cluster, or delete the resource that is not wanted.");
  }
  if (!claim.existing) return std::nullopt;

  const auto* route = std::get_if<DesiredRoute>(&desired.body);
  if (route == nullptr) return FindExisting(draft);
  // A route that gets a record is adopted by recording it.
  const Entry* identical = world.Has(Feature::kRouteRecords) ? nullptr : AdoptableRoute(world, claim, *route);
  return identical ? Ending(Adopt(draft, *identical)) : std::nullopt;
}

}  // namespace claimant::plan
