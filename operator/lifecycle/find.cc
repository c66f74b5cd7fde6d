#include <algorithm>

#include "operator/api/generated.h"
#include "operator/lifecycle/actuator.h"

namespace claimant::lifecycle {
namespace {

using Phase = Creation::Phase;

constexpr Duration kFirstLook = 250ms;
// How long a resource may be absent while another cluster replaces it.
constexpr Duration kLongestGap = 20s;
constexpr int kLongestGapInResyncs = 8;

// The cache does not let a listing take anything from us, but after a restart only the status knows what we had.
bool ContradictsStatus(const PlanBuilder& plan, const Entry& listed) {
  const api::ClaimStatus& status = plan.claim.status;
  if (listed.read || listed.resource.id.text() != status.id) return false;
  // A claim that already reports the loss needs no second opinion at every resync.
  if (&listed != plan.held) return plan.claim.meta.deleted || !status.readiness || !status.readiness->stalled;
  // Where an ID is a name, the listing may also show an earlier resource that had it.
  if (plan.kind == Kind::kFloatingIp)
    return !status.addresses.empty() && plan.actuator.KeysOf(listed.resource).address != status.addresses.front();
  return !status.internal_address.empty() && std::ranges::count(listed.resource.as<LoadBalancer>().internal_addresses,
                                                                status.internal_address, &IpAddress::ToString) == 0;
}

// A known ID is looked up directly before it is called gone or lost, or passed over for a duplicate.
Ending LookUpKnownIds(PlanBuilder& plan) {
  // Another owner's resource that ours has just replaced must not be reported as a conflict.
  for (const Entries& entries : {plan.marked, plan.actuator.Counterparts(plan, plan.claim)}) {
    const auto doubtful = std::ranges::find_if(entries, &Entry::doubtful);
    if (doubtful != entries.end()) return plan.LookUp((*doubtful)->resource.id);
  }
  const Reading& reading = plan.state().reading;
  for (const std::string& known : {reading.unread_id, plan.claim.status.id, plan.claim.status.pending_draw}) {
    const auto id = ResourceId::Parse(known);
    if (!id) continue;
    const Entry* entry = plan.cache->Find(plan.kind, *id);
    if (entry == nullptr ? known != reading.gone_id : entry->doubtful || ContradictsStatus(plan, *entry))
      return plan.LookUp(*id);
  }
  return std::nullopt;
}

bool IsTooLateToLand(PlanBuilder& plan) {
  const Listing& listing = plan.cache->listing(plan.kind);
  return listing.good() && listing.started->time >= plan.state().creation.in_doubt_since + kLandingTime;
}

// Abandons a create that is in doubt once it is too late for it to land, or the claim has a resource from another.
Ending AbandonIfFutile(PlanBuilder& plan) {
  Creation& creation = plan.state().creation;
  // A stale listing can show what the claim had before, which says nothing of the create that it awaits.
  if (plan.held != nullptr && !plan.held->read) return plan.LookUp(plan.held->resource.id);
  if (!plan.claim.status.pending_draw.empty()) return std::nullopt;  // A draw makes nothing.
  const auto is_its_result = [&](const std::optional<Mark>& mark) {
    if (!mark) return false;
    // What an earlier resource has left, such as its firewall rules, carries the claim's mark without this nonce.
    const bool has_nonce = plan.actuator.TraitsOf(plan).mark_has_attributes;
    return has_nonce ? NonceOf(*mark) == creation.nonce() : OriginOf(*mark) == Origin::kCreated;
  };
  if (plan.held != nullptr ? !is_its_result(plan.held->resource.mark) : IsTooLateToLand(plan))
    creation.phase = Phase::kAbandoned;
  return std::nullopt;
}

// The resource in the status exists without our mark. Making another would silently change an address.
ClaimPlan ReportLostMark(PlanBuilder& plan, const Entry& entry) {
  const Resource& resource = entry.resource;
  if (entry.another_clusters()) {
    return plan.Report(Reason::kOwnedByOther,
                       "The {} belongs to {}. List that cluster in the account's spec.takeOverFrom, or delete this "
                       "{}, which will not touch it.",
                       resource.Describe(), DescribeOwnerOf(*resource.mark), plan.WhatUserMade());
  }
  return plan.Report(Reason::kLost,
                     "The {} no longer carries this claim's mark. Adopt it with {}, or delete this {}, "
                     "which will not touch it.",
                     resource.Describe(), plan.kind == Kind::kLoadBalancer ? "spec.existing.id" : "spec.existing",
                     plan.WhatUserMade());
}

// A generated claim borrows an inherited address on the strength of its balancer's mark. When that balancer's claim
// goes, this one is deleted too, or gets the address back with it.
bool IsLeftByItsBalancer(const PlanBuilder& plan, const Entry& entry) {
  if (entry.resource.mark || !api::ParentNameOf(plan.claim)) return false;
  const api::Claim* parent = plan.cluster.ParentOf(plan.claim);
  return parent == nullptr || parent->meta.deleted;
}

// Where a takeover deletes the resource and creates it again, the former owner must not fill the gap.
Ending AwaitReplacement(PlanBuilder& plan) {
  if (!plan.actuator.TraitsOf(plan).acquired_by_replacement) return std::nullopt;
  const Readiness waiting =
      Readiness::Of(Reason::kProvisioning,
                    "The {} has gone. It is made again shortly, unless another cluster is taking it over.", plan.noun);
  // Ready has been false since the resource was missed, which a restart does not forget.
  const WallTime missed = waiting.After(plan.claim.status.readiness, plan.wall_now).ready_since;
  if (missed > plan.wall_now) return std::nullopt;  // Another leader's clock was ahead, so the time says nothing.
  const Duration gap = std::min(kLongestGap, kLongestGapInResyncs * plan.account().sync_interval);
  const Instant end = plan.now + (missed + gap - plan.wall_now);
  return plan.now < end ? plan.RequeueAt(end).Report(waiting) : plan.NeedListing(plan.kind, end);
}

// The claim holds nothing, so its status is cleared, unless the resource that it names is still to be accounted for.
Ending ForgetResource(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  const api::ClaimStatus& before = claim.status;
  const auto id = ResourceId::Parse(before.id);
  if (!id) return std::nullopt;

  const Entry* still_there = plan.cache->Find(plan.kind, *id);
  const bool we_deleted = before.id == plan.state().writing.deleted_id;
  // What an earlier claim of this name left, and this one refused, is no loss to it.
  const bool refused = still_there != nullptr && CheckMatch(plan, still_there->resource);
  if (!claim.meta.deleted && !refused && plan.marked.empty() && !claim.existing && TakeoverCandidates(plan).empty()) {
    // If it really is free, the claim draws it again.
    if (still_there != nullptr && plan.IsFree(*still_there)) return std::nullopt;
    if (still_there != nullptr && IsLeftByItsBalancer(plan, *still_there)) return plan.Do();
    if (still_there != nullptr) return ReportLostMark(plan, *still_there);
    if (!we_deleted) {
      if (auto ending = AwaitReplacement(plan)) return ending;
      plan.Warn({"Vanished", fmt::format("The {} {} was deleted from outside Claimant. It will be made again.",
                                         plan.noun, before.addresses.empty() ? before.id : before.addresses.front())});
    }
  }
  // Where a mark has no room for former owners, only the status shows that the replacement was ours.
  if (!claim.meta.deleted && WasReplaced(plan)) return std::nullopt;

  if (before.unproven && we_deleted) {
    // Replacing a failed resource has its own back-off, and is no fight with another controller.
    ++plan.state().creation.replacements;
    plan.state().drift.done.clear();
  }
  const Readiness gone = Readiness::Of(Reason::kProvisioning, "Its {} no longer exists in the cloud.", plan.noun);
  // Nothing else shows that a balancer was internal, if its Service states no scope.
  const bool was_internal = claim.keeps_scope && api::IsGenerated(claim) && before.IsInternal();
  plan.status() = {.internal_address = was_internal ? before.internal_address : "",
                   .former_address = before.former_address,
                   .adopted = before.adopted,
                   .observed_generation = before.observed_generation,
                   .readiness = gone.After(before.readiness, plan.wall_now)};
  return std::nullopt;
}

}  // namespace

Ending AwaitCreate(PlanBuilder& plan) {
  Creation& creation = plan.state().creation;
  const Listing& listing = plan.cache->listing(plan.kind);
  const Instant deadline = creation.in_doubt_since + kLandingTime;
  if (IsTooLateToLand(plan)) {
    creation.phase = Phase::kIdle;
    return std::nullopt;
  }
  const Duration waited = std::max(listing.started->time - creation.in_doubt_since, 0ms);
  const Instant due = std::min(deadline, creation.in_doubt_since + 2 * waited + kFirstLook);
  if (auto ending = plan.NeedListing(plan.kind, plan.now < due ? Instant::min() : Instant::max())) return ending;

  const auto& failure = plan.state().writing.failure;
  return plan.RequeueAt(due).Report(failure ? Reason::kCloudError : Reason::kProvisioning,
                                    "{}A create may have reached the cloud. Looking for its {} for {} before going on.",
                                    failure ? failure->error.message + " " : "", plan.noun,
                                    FormatDuration(kLandingTime));
}

Ending AwaitUnrecordedCreate(PlanBuilder& plan) {
  if (plan.claim.Borrows() || plan.claim.on_node) return std::nullopt;
  if (plan.state().creation.found || !plan.actuator.TraitsOf(plan).has_address) return std::nullopt;
  Instant& deadline = plan.state().creation.unrecorded_until;
  // A generated claim that is made again is as much in the dark as its parent was.
  if (const api::Claim* parent = plan.cluster.ParentOf(plan.claim); parent && plan.states.Follows(parent->name))
    deadline = std::max(deadline, plan.states.StateOf(parent->name).creation.unrecorded_until);
  if (deadline == Instant::min()) return std::nullopt;
  return plan.KeepLooking(
      deadline,
      fmt::format("The claim was restored or made again, so the cloud may have a {} that it does not list yet",
                  plan.noun));
}

Ending Find(PlanBuilder& plan) {
  ClaimState& state = plan.state();
  Phase& phase = state.creation.phase;
  // The claim keeps its place under the limit only if this plan arrives at the create again.
  if (phase == Phase::kReserved || phase == Phase::kRecorded) phase = Phase::kIdle;
  if (!plan.cache->listing(plan.kind).started) return plan.NeedListing(plan.kind);
  if (auto ending = LookUpKnownIds(plan)) return ending;
  if (phase == Phase::kUnread) phase = Phase::kIdle;
  if (auto ending = phase == Phase::kInDoubt ? AbandonIfFutile(plan) : std::nullopt) return ending;
  if (auto ending = RecordAbandonedCreates(plan)) return ending;
  if (!plan.marked.empty()) state.writing.acquisition_lands_by.reset();
  if (!state.writing.acquisition_lands_by) plan.status().pending_acquisition.reset();

  if (plan.held == nullptr) {
    // Only a balancer in the cloud can allow its claim to name what exists.
    if (plan.claim.status.id.empty()) plan.status().uses.reset();
    if (auto ending = phase == Phase::kInDoubt ? AwaitCreate(plan) : std::nullopt) return ending;
    if (auto ending = plan.NeedListing(plan.kind)) return ending;
    // Whether a generated claim inherits an address is unknown until the balancers have been listed.
    if (plan.cluster.ParentOf(plan.claim) != nullptr && !plan.cache->listing(Kind::kLoadBalancer).started)
      return plan.NeedListing(Kind::kLoadBalancer);
    return ForgetResource(plan);
  }
  const Resource& resource = plan.held->resource;
  // An address is not published on a listing's word, nor on a reading from before the claim: it may since have been
  // deleted, or have changed hands.
  const bool is_current = plan.held->read && plan.held->seen.time >= state.changed_at;
  if (plan.actuator.TraitsOf(plan).has_address && plan.claim.status.id != resource.id.text() && !is_current)
    return plan.LookUp(resource.id);
  phase = Phase::kIdle;
  state.reading.unread_id.clear();
  state.creation.found = true;

  api::ClaimStatus& status = plan.status();
  status.id = resource.id.text();
  status.cloud_name = Printable(resource.name);
  status.addresses.clear();
  status.adopted = resource.mark && OriginOf(*resource.mark) == Origin::kAdopted && !IsPooled(resource);
  plan.actuator.Describe(plan, resource);
  return std::nullopt;
}

std::optional<Readiness> CheckMatch(const PlanBuilder& plan, const Resource& resource) {
  const auto& existing = plan.claim.existing;
  const bool other_id = existing && !existing->id.empty() && !EqualsIgnoreCase(existing->id, resource.id.text());
  const std::string_view field = other_id ? "spec.existing.id" : plan.actuator.MismatchedField(plan.claim, resource);
  if (field.empty()) return std::nullopt;
  return Readiness::Of(Reason::kConflict,
                       "{}: differs from {}, which is held under this claim's name. Make this claim again with a spec "
                       "that matches it, or under another name.",
                       field, resource.Describe());
}

}  // namespace claimant::lifecycle
