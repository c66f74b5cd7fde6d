#include <algorithm>

#include "operator/lifecycle/actuator.h"
#include "operator/lifecycle/removal.h"

namespace claimant::lifecycle {
namespace {

using AbandonedCreates = std::vector<api::AbandonedCreate>;

// Without this, a cloud that is always late would have each of its resources deleted in turn.
const Entry* UsableOverdue(const PlanBuilder& plan) {
  for (const Entry* entry : plan.cache->MarkedFor(plan.claim.name)) {
    const bool being_removed = plan.states.Follows(Removal{plan.claim.name, entry->resource.id}.Key());
    if (!being_removed && plan.IsOverdue(plan.claim.name, *entry) && CouldUse(plan, plan.claim.name, *entry))
      return entry;
  }
  return nullptr;
}

// A create whose resource is about to be published is no longer abandoned. The others must not be taken for its source.
void Spare(const ClaimName& claim, const Resource& resource, AbandonedCreates& creates) {
  std::erase_if(creates,
                [&](const auto& each) { return each.claim == claim && each.nonce == NonceOf(*resource.mark); });
  for (api::AbandonedCreate& create : creates) {
    if (create.claim == claim) create.spared_id = resource.id.text();
  }
}

// A resource that a direct read did not find needs no more sparing, and its ID may come back.
void StopSparing(PlanBuilder& plan, AbandonedCreates& creates) {
  const auto gone = ResourceId::Parse(plan.state().reading.gone_id);
  if (!gone || plan.cache->Find(plan.kind, *gone) != nullptr) return;
  for (api::AbandonedCreate& create : creates) {
    if (create.claim == plan.claim.name && create.spared_id == gone->text()) create.spared_id.clear();
  }
}

// A takeover by replacement ends in a create. If its outcome is unknown, the claim fills the gap with another at once.
bool MayHaveSentReplacement(PlanBuilder& plan) {
  return plan.state().writing.acquisition_lands_by && plan.marked.empty() &&
         plan.actuator.TraitsOf(plan).acquired_by_replacement;
}

ClaimPlan Record(PlanBuilder& plan, api::AbandonedCreate create) {
  AbandonedCreates creates = plan.account().status.abandoned_creates;
  if (creates.size() >= api::AccountStatus::kMaxAbandonedCreates) creates.erase(creates.begin());
  creates.push_back(std::move(create));
  return plan.Do(StoreAbandonedCreates{std::move(creates)});
}

}  // namespace

bool CouldUse(const PlanInput& input, const ClaimName& name, const Entry& overdue) {
  if (!input.states.Follows(name)) return false;
  const api::Claim& claim = *input.cluster.FindClaim(name);
  // Without a nonce, it may just as well be the result of the claim's latest create.
  const bool has_nonce = input.ActuatorOf(claim).TraitsOf(input).mark_has_attributes;
  if (has_nonce && input.states.StateOf(name).creation.phase != Creation::Phase::kInDoubt) return false;
  return !claim.meta.deleted && input.HeldBy(claim) == nullptr &&
         input.ActuatorOf(claim).MismatchedField(claim, overdue.resource).empty();
}

Ending RecordAbandonedCreates(PlanBuilder& plan) {
  const ClaimName& name = plan.claim.name;
  const AbandonedCreates& stored = plan.account().status.abandoned_creates;
  Creation& creation = plan.state().creation;
  const bool has_record = plan.account().status.HasAbandonedCreateOf(name);
  if (!has_record && MayHaveSentReplacement(plan))
    return Record(plan, {name, creation.nonce(), std::chrono::floor<std::chrono::seconds>(plan.wall_now)});
  if (creation.phase == Creation::Phase::kAbandoned) {
    const auto is_pending = [&](const auto& each) { return each.claim == name && each.nonce == creation.nonce(); };
    const std::string spared = plan.held ? plan.held->resource.id.text() : "";
    if (std::ranges::none_of(stored, is_pending))
      return Record(plan, {name, creation.nonce(), *creation.pending_create, spared});
    creation.phase = Creation::Phase::kIdle;
  }
  if (!has_record) return std::nullopt;

  AbandonedCreates creates = stored;

  const Entry* kept = plan.held != nullptr ? plan.held : UsableOverdue(plan);
  kept != nullptr && kept->ours() ? Spare(name, kept->resource, creates) : StopSparing(plan, creates);
  return creates == stored ? Ending() : plan.Do(StoreAbandonedCreates{std::move(creates)});
}

}  // namespace claimant::lifecycle
