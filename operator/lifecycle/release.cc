#include <algorithm>

#include "operator/api/generated.h"
#include "operator/lifecycle/phases.h"

namespace claimant::lifecycle {
namespace {

// A claim that seems to hold nothing may yet get what it would adopt or take over. It may even have got it just before
// a restart, with no status to say so and a listing too old to show it.
Ending AwaitAcquisition(PlanBuilder& plan) {
  if (auto ending = AwaitUnrecordedCreate(plan)) return ending;
  const Instant deadline = plan.state().writing.acquisition_lands_by.value_or(Instant::min());
  if (plan.now < deadline) {
    return plan.RequeueAt(deadline).Report(
        Reason::kProvisioning,
        "The write that makes a {} this claim's may still reach the cloud. Waiting up to {} for it.", plan.noun,
        FormatDuration(kLandingTime));
  }
  if (auto ending = plan.NeedListing(plan.kind, deadline)) return ending;
  Entries entries = TakeoverCandidates(plan);
  if (const auto id = ResourceId::Parse(plan.status().pending_acquisition.value_or(""))) {
    if (const Entry* target = plan.cache->Find(plan.kind, *id)) entries.push_back(target);
  }
  if (!plan.claim.Borrows()) std::ranges::copy(plan.NamedBy(plan.claim), std::back_inserter(entries));
  // The cache takes no mark from a listing, so an address that it has as free in its pool may be this claim's.
  if (!plan.state().creation.found) {
    for (const auto& [id, entry] : plan.cache->entries(plan.kind)) {
      if (entry.doubtful && entry.ours() && IsPooled(entry.resource)) return plan.LookUp(id);
    }
  }
  for (const Entry* entry : entries) {
    if (!entry->read || entry->seen.time < deadline) return plan.LookUp(entry->resource.id);
  }
  return std::nullopt;
}

// A resource that cannot be marked as retained, say under a lock, is still left alone. It becomes an orphan.
Ending Retain(PlanBuilder& plan, const Entry& entry) {
  if (plan.state().writing.IsForbidden()) return std::nullopt;
  Result<cloud::Next> next = plan.MarkRetained(entry, true);
  if (auto ending = next ? plan.Apply(std::move(next), entry) : std::nullopt) return ending;
  return plan.Apply(plan.topology().driver(plan.kind)->Leave(plan.Proof(entry)), entry);
}

}  // namespace

bool KeepsResource(const PlanInput& input, const api::Claim& claim) {
  // The operator and its credentials are about to go too, which is no way to ask for a release.
  const std::string& own = input.cluster.operator_namespace();
  const bool uninstalling = claim.name.ns == own && input.cluster.IsTerminating(own);
  // A restore leaves a Service's claims without their owner and their status, until the Service takes them back.
  const bool restored = !claim.meta.controller && claim.status.id.empty() && !claim.status.pending_create &&
                        api::IsNamedForService(claim.name.name);
  return claim.meta.deletion == api::Deletion::kKeep || uninstalling || restored ||
         input.cluster.WillBeGeneratedAgain(claim);
}

ClaimPlan LetGo(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  // The next claim of this name would not be paused.
  if (claim.meta.paused) {
    return plan.Report(Reason::kObserving, "The claim is paused. Remove its annotation {} to let it go.",
                       api::kPausedAnnotation);
  }
  if (!claim.status.id.empty()) {
    plan.Warn({"Kept", fmt::format("The {} {} stays in the cloud, since only its claim was deleted. The next claim of "
                                   "this name gets it back.",
                                   plan.noun,
                                   claim.status.addresses.empty() ? claim.status.id : Join(claim.status.addresses))});
  }
  return plan.Do(RemoveFinalizer{});
}

ClaimPlan Release(PlanBuilder& plan, bool retain) {
  if (auto ending = plan.marked.empty() ? AwaitAcquisition(plan) : std::nullopt) return *ending;
  for (const Entry* entry : plan.marked) {
    if (!entry->ours()) continue;
    if (!retain) return plan.Delete(*entry);
    if (auto ending = Retain(plan, *entry)) return *ending;
  }
  return plan.Do(RemoveFinalizer{});
}

ClaimPlan Abandon(PlanBuilder& plan) {
  const api::ClaimStatus& status = plan.claim.status;
  std::string left = status.pending_create ? "The cloud may have made a resource for this claim"
                                           : "No resource of this claim is known to stay in the cloud";
  if (!status.id.empty()) {
    left = fmt::format("The {} {}{}{} stays in the cloud", plan.noun, status.id, status.addresses.empty() ? "" : " at ",
                       Join(status.addresses));
  }
  plan.Warn({"Abandoned", left + ". To remove what is left, run claimant cleanup --orphans."});
  return plan.Do(RemoveFinalizer{});
}

}  // namespace claimant::lifecycle
