#include "operator/lifecycle/claim_plan.h"

#include <algorithm>

#include "operator/api/generated.h"
#include "operator/lifecycle/actuator.h"

namespace claimant::lifecycle {
namespace {

// How long before the claim changed a listing may have ended, and still show who else uses our prefix.
constexpr Duration kRecentListing = 5s;

// For a claim that holds nothing.
ClaimPlan Provision(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  // That was about an earlier create. What the claim takes over or adopts instead may have worked.
  plan.status().unproven = false;
  // An account that waits for its claims still serves them, and the cluster's Services and Nodes.
  if (plan.account().meta.deleted && !claim.meta.HasFinalizer() && !api::IsGenerated(claim)) {
    return plan.Report(Reason::kAccountNotReady, "CloudAccount {} is being deleted. Use another.",
                       Quote(claim.account));
  }
  if (const Entries overdue = plan.cache->MarkedFor(claim.name); !overdue.empty()) {
    return plan.Report(Reason::kProvisioning, "Waiting for the removal of the {}, which the cloud made too late.",
                       overdue.front()->resource.Describe());
  }
  if (auto ending = TakeOver(plan)) return *ending;
  if (auto ending = plan.actuator.Draw(plan)) return *ending;
  if (auto ending = claim.existing || claim.stock_services ? plan.actuator.AdoptExisting(plan) : std::nullopt)
    return *ending;

  if (auto ending = NeedRoom(plan)) return *ending;
  // What replaces an adopted resource gets its clients, so it is retained by default as well.
  const Origin origin = claim.status.adopted ? Origin::kAdopted : Origin::kCreated;
  return plan.actuator.Create(plan, plan.cache->owner().PermitFor(claim.name, plan.Retains(claim), origin));
}

// Two creates landed, and no record says that either was abandoned. The spare may have been published before a status
// was lost, so it goes only if it has no address, we made both, and nobody meant to keep either.
Ending ResolveDuplicate(PlanBuilder& plan) {
  const Resource& held = plan.held->resource;
  const auto disposable = [](const Mark& mark) {
    return !IsRetained(mark) && (OriginOf(mark) == Origin::kCreated || !PoolKeyOf(mark).empty());
  };
  for (const Entry* spare : plan.marked) {
    if (spare == plan.held) continue;
    for (const Entry* each : {spare, plan.held}) {
      if (plan.actuator.IsPlaceholder(each->resource)) return plan.Delete(*each);
    }
    // A pool's address only goes back to its pool.
    const bool has_address = !IsPooled(spare->resource) && plan.actuator.HasAddress(spare->resource);
    if (!has_address && disposable(*spare->resource.mark) && disposable(*held.mark)) return plan.Delete(*spare);
    const Readiness conflict =
        Readiness::Of(Reason::kConflict,
                      "Both {} and {} carry this claim's mark, and are not for Claimant to choose between. Delete the "
                      "one that is not wanted from the cloud.",
                      held.Describe(), spare->resource.Describe());
    if (!has_address) return plan.Report(conflict);
    // Clients use the held one meanwhile, so its upkeep goes on.
    if (plan.outcome().ready()) plan.outcome() = conflict;
  }
  return std::nullopt;
}

// For a claim that owns or borrows `held`.
ClaimPlan Maintain(PlanBuilder& plan, const Entry& held) {
  if (const auto mismatch = CheckMatch(plan, held.resource)) return plan.Report(*mismatch);
  if (auto ending = plan.NeedFinalizer()) return *ending;
  if (held.ours()) {
    if (auto ending = ResolveDuplicate(plan)) return *ending;
    if (auto ending = plan.actuator.Preflight(plan)) return *ending;
    if (auto ending = plan.Apply(plan.MarkRetained(held, plan.Retains(plan.claim)), held)) return *ending;
  }
  return plan.actuator.Update(plan);
}

// Whether a deleted claim is still at work on a take-over. A cloud that keeps failing must not hold up its deletion.
bool IsAmidTakeOver(PlanBuilder& plan) {
  constexpr Duration kPatience = 10min;
  const api::ClaimStatus& status = plan.claim.status;
  return plan.claim.stock_services && !status.id.empty() && status.readiness && status.readiness->under_way() &&
         plan.now < plan.state().changed_at + kPatience;
}

ClaimPlan Reconcile(PlanBuilder& plan) {
  if (plan.claim.pool) return plan.actuator.ReconcilePool(plan);
  if (auto ending = Find(plan)) return *ending;
  if (plan.claim.meta.deleted) {
    if (KeepsResource(plan, plan.claim)) {
      if (auto ending = AwaitUnrecordedCreate(plan)) return *ending;
      if (auto ending = IsAmidTakeOver(plan) ? plan.actuator.CloseGap(plan) : std::nullopt) return *ending;
      return LetGo(plan);
    }
    if (auto ending = plan.actuator.Finalize(plan)) return *ending;
  }
  if (auto ending = Validate(plan)) return *ending;
  if (auto ending = plan.actuator.Resolve(plan)) return *ending;
  return plan.held == nullptr ? Provision(plan) : Maintain(plan, *plan.held);
}

// What becomes of a deleted claim before its cloud is asked anything.
Ending DecideOnDeletion(PlanBuilder& plan, const AccountReadiness& readiness) {
  const api::Claim& claim = plan.claim;
  const auto* account = plan.cluster.FindAccount(claim.account);
  if (claim.meta.abandoned || (account && account->spec.meta.abandoned)) return Abandon(plan);
  if (KeepsResource(plan, claim)) {
    // A create's result is waited for and read, so that the limits count it and the next claim does not repeat it.
    // The same goes for what a restored claim had, since the next one would not know to look for it.
    const Creation& creation = plan.state().creation;
    const bool searching = !creation.found && plan.now < creation.unrecorded_until;
    // A new leader reads what the status names, which a stale listing could hide from the next claim.
    const bool unread = creation.phase == Creation::Phase::kUnread && plan.now < plan.state().changed_at + kLandingTime;
    // And what it has must be on record as spared, or it would be removed as the result of an abandoned create.
    const bool abandoned = account != nullptr && account->spec.status.HasAbandonedCreateOf(claim.name);
    const bool must_look = claim.status.pending_create || !plan.state().reading.unread_id.empty() || searching ||
                           unread || abandoned || IsAmidTakeOver(plan);
    if (must_look && readiness.state != AccountReadiness::State::kClosed) return std::nullopt;
    // Without an account there is no looking, but once the create has had its time the next claim can find its result.
    const Instant landed = creation.in_doubt_since + kLandingTime;
    return claim.status.pending_create && plan.now < landed ? plan.RequeueAt(landed).Do() : LetGo(plan);
  }
  if (claim.meta.deletion != api::Deletion::kUndecided) return std::nullopt;
  // For the claims of a Service, a Node or an IPAddressClaim, that object's controller decides.
  const bool has_source = api::ServiceOf(claim) || api::IsPodRoute(claim) || api::IpAddressClaimOf(claim);
  if (!has_source) return plan.Do(DecideDeletion{});
  // Without an account that controller may stand still, and the claim must not hold up the deletion of its CRD.
  return account != nullptr ? plan.Do() : plan.Report(readiness.readiness, LetGoWithCrd{});
}

}  // namespace

Ending Validate(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  const Actuator& actuator = plan.actuator;
  const Review review{claim, plan.account(), plan.cluster};
  if (const Status valid = claim.errors.AsStatus(); !valid) return plan.Report(Readiness::Of(valid.error()));
  if (const auto refusal = actuator.validator().Authorize(review)) {
    const Readiness denied = Readiness::Of(Reason::kNotAllowed, refusal->ToString());
    if (auto ending = actuator.WhileRefused(plan, denied)) return ending;
    return plan.Report(denied);
  }
  if (const Status valid = actuator.validator().Validate(review, plan.topology().capabilities()).AsStatus(); !valid) {
    if (auto ending = actuator.WhileRefused(plan, Readiness::Of(valid.error()))) return ending;
    return plan.Refuse(valid.error());
  }
  if (const auto lost = plan.LostConflict(claim)) return plan.Report(*lost);

  for (const Entry* entry : plan.marked) {
    if (entry->ours()) continue;
    return plan.Report(
        Reason::kConflict,
        "The {} was marked for this claim by a later release of Claimant. Upgrade the operator to that release.",
        entry->resource.Describe());
  }
  return std::nullopt;
}

Ending NeedRoom(PlanBuilder& plan) {
  if (plan.cache->OwnsNothing()) {
    if (const auto conflict = CheckPrefix(plan)) return plan.Report(*conflict);
    const auto recent = [&](const Listing& each) { return each.finished + kRecentListing >= plan.state().changed_at; };
    if (auto ending = plan.NeedListings(kKinds, recent)) return ending;
  }
  if (auto ending = plan.actuator.Preflight(plan)) return ending;
  if (const auto reached = CheckLimits(plan, plan.claim)) return plan.Report(*reached);
  // A create that was refused as a duplicate may have met the result of its own earlier attempt, or somebody else's.
  if (const auto& failure = plan.state().writing.failure; failure && failure->error.kind == ErrorKind::kConflict) {
    if (auto ending = plan.NeedListing(plan.kind, failure->at)) return ending;
  }
  return std::nullopt;
}

ClaimPlan PlanClaim(const PlanInput& input, const AccountReadiness& account, const api::Claim& claim) {
  using State = AccountReadiness::State;
  if (claim.meta.deleted && !claim.meta.HasFinalizer())
    return {.status = claim.status, .state = input.states.StateOf(claim.name)};
  PlanBuilder plan(input, claim);
  if (auto ending = claim.meta.deleted ? DecideOnDeletion(plan, account) : std::nullopt) return *ending;

  if (account.state == State::kOpen) return Reconcile(plan);
  if (account.state == State::kOpening) return plan.Do();
  if (claim.meta.deleted && input.cluster.FindAccount(claim.account) == nullptr)
    return plan.Report(account.readiness, LetGoWithCrd{});
  if (const Status valid = claim.errors.AsStatus(); !valid) return plan.Report(Readiness::Of(valid.error()));
  return account.state == State::kUnreachable ? plan.ReportUnlessReady(account.readiness)
                                              : plan.Report(account.readiness);
}

}  // namespace claimant::lifecycle
