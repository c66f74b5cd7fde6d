#include "operator/lifecycle/plan_builder.h"

#include <algorithm>

#include "operator/api/generated.h"
#include "operator/base/backoff.h"
#include "operator/lifecycle/actuator.h"

namespace claimant::lifecycle {
namespace {

using Purpose = Send::Purpose;

constexpr Duration kFirstRetry = 500ms;
constexpr Duration kSlowestRetry = 5min;
constexpr int kSlowestRetryInResyncs = 5;
constexpr Duration kFirstPoll = 500ms;
// "Changed meanwhile" and "busy" are routine this many times in a row.
constexpr int kRoutineConflicts = 5;

// So many repairs, each within so many resyncs of the last, are a fight with another controller.
constexpr int kRepairsBeforeContested = 3;
constexpr int kCalmResyncs = 10;
constexpr Duration kSlowestRepair = 1h;

// Nothing if the failure is not worth a condition.
std::optional<Readiness> ReadinessAfter(const Failure& failure) {
  const ErrorKind kind = failure.error.kind;
  if (kind != ErrorKind::kConflict && kind != ErrorKind::kNotFound) return Readiness::Of(failure.error);
  if (failure.count <= kRoutineConflicts) return std::nullopt;
  return Readiness::Of(Reason::kCloudError, failure.error.message);
}

// Letting too many in is worse than any other outcome. The other impairments show only where all else is well.
Readiness Impaired(const Readiness& outcome, const cloud::Impairment& impairment) {
  if (impairment.kind == cloud::Impairment::Kind::kExposed) return Readiness::Of(Reason::kExposed, impairment.message);
  if (!outcome.ready()) return outcome;
  if (impairment.kind == cloud::Impairment::Kind::kBlocked)
    return Readiness::Of(Reason::kTrafficBlocked, impairment.message);
  return Readiness::Of(Reason::kReady, Trim(outcome.message + " " + impairment.message));
}

bool MayBeServedByStock(const api::ClusterCache& cluster, const api::Claim& claim) {
  if (!cluster.stock_sign() || cluster.AccountWithoutClass() == nullptr) return false;
  const api::Claim* parent = cluster.ParentOf(claim);
  const auto& owner = (parent != nullptr ? *parent : claim).meta.controller;
  return owner && owner->kind == api::kServiceKind && cluster.FindClasslessService(claim.name.ns, owner->name);
}

// An abandoned create may yet land under the usual name. And where nothing can be renamed, what an earlier claim made
// keeps that name when another claim adopts it. A refused create is the cue to look for one.
bool NeedsNewName(PlanBuilder& plan, const Permit& permit) {
  if (plan.account().status.HasAbandonedCreateOf(plan.claim.name)) return true;
  const auto& failure = plan.state().writing.failure;
  if (!failure || failure->error.kind != ErrorKind::kConflict) return false;
  return std::ranges::any_of(plan.cache->entries(plan.kind), [&](const auto& each) {
    return each.second.ours() && permit.GaveNameTo(each.second.resource);
  });
}

}  // namespace

std::string_view PlanBuilder::WhatUserMade() const {
  const api::Claim* parent = cluster.ParentOf(claim);
  return api::ServiceOf(parent != nullptr ? *parent : claim) ? "Service" : "claim";
}

void PlanBuilder::NoteFormerAddress() {
  Box<api::FormerAddress>& former = status().former_address;
  const auto has = [&](const std::string& address) { return std::ranges::count(status().addresses, address) > 0; };
  // A floating IP that still exists has only been detached, or was swapped because the claim asked for that. But the
  // cloud may already have given a deleted resource's address to another.
  const auto still_has_it = [&](const Entry* entry) {
    return entry->resource.kind() != kind || entry->resource.id.text() == claim.status.id;
  };
  // A listing may have missed it. Its own claim finds out by its ID, and notes a loss itself.
  const auto has_own_claim = [&](const std::string& address) {
    return kind == Kind::kLoadBalancer && std::ranges::any_of(claim.AddressClaims(), [&](const ClaimName& name) {
             const api::Claim* own = cluster.FindClaim(name);
             return own != nullptr && std::ranges::count(own->status.addresses, address) > 0;
           });
  };
  // A floating IP does not go with its balancer, even if it has not been listed and its claim has lost its status.
  const bool balancer_has_gone = kind == Kind::kLoadBalancer && !claim.status.id.empty() && status().id.empty();
  const auto outlives_it = [&](const std::string& address) {
    const auto ip = IpAddress::Parse(address);
    return balancer_has_gone && !claim.status.IsInternal() && ip && UsesFloatingIp(ip->family());
  };
  const auto is_lost = [&](const std::string& address) {
    return !has(address) && !expects_new_addresses_ && !has_own_claim(address) && !outlives_it(address) &&
           std::ranges::none_of(
               kKinds, [&](Kind of) { return std::ranges::any_of(cache->WithAddress(of, address), still_has_it); });
  };
  const std::vector<std::string>& before = claim.status.addresses;
  if (const auto lost = std::ranges::find_if(before, is_lost); lost != before.end()) {
    former = api::FormerAddress{*lost, std::chrono::floor<std::chrono::seconds>(wall_now)};
  } else if (former && has(former->address)) {
    former.reset();
  }
}

ClaimPlan PlanBuilder::Do(Action action) {
  status().pending_create = state().creation.pending() ? state().creation.pending_create : std::nullopt;
  if (!claim.pool && !state().creation.pending()) state().reserved_id.clear();
  if (!claim.pool) status().pending_draw = state().reserved_id;
  NoteFormerAddress();
  plan_.action = std::move(action);
  return std::move(plan_);
}

ClaimPlan PlanBuilder::Report(const Readiness& readiness, Action action) {
  status().observed_generation = claim.meta.generation;
  const Readiness& shown = refusal_ && readiness.reason == Reason::kProvisioning ? *refusal_ : readiness;
  status().readiness = shown.After(claim.status.readiness, wall_now);
  return Do(std::move(action));
}

PlanBuilder& PlanBuilder::RequeueAt(Instant when) {
  plan_.revisit = when;
  return *this;
}

ClaimPlan PlanBuilder::ReportUnlessReady(const Readiness& readiness) {
  const bool ready = status().readiness && status().readiness->ready() && !claim.meta.deleted &&
                     status().observed_generation == claim.meta.generation && !status().id.empty();
  return ready ? Do() : Report(readiness);
}

ClaimPlan PlanBuilder::Refuse(const Error& error) {
  InvalidateTopology();
  if (auto ending = NeedFreshTopology()) return *ending;
  return Report(Readiness::Of(error));
}

ClaimPlan PlanBuilder::Settle() {
  Drift& drift = state().drift;
  drift.settled_for = FingerprintOf(desired_);
  drift.done.clear();
  if (now - drift.last_repair > kCalmResyncs * account().sync_interval) drift.repairs = 0;
  state().writing.failure.reset();
  state().reading.polls = 0;
  return Report(outcome_);
}

// ---- Reading

Instant PlanBuilder::RetryTime(const Failure& failure) const {
  const Duration interval = account().sync_interval;
  const Duration first = failure.error.kind == ErrorKind::kQuota ? interval : kFirstRetry;
  const Duration wait = Backoff(first, failure.count - 1, std::min(kSlowestRetry, kSlowestRetryInResyncs * interval));
  return failure.at + std::max(wait, failure.error.retry_after);
}

ClaimPlan PlanBuilder::LookUp(const ResourceId& id) {
  const Box<Failure>& failure = state().reading.failure;
  if (!failure || now >= RetryTime(*failure)) return Do(Read{id});
  plan_.revisit = RetryTime(*failure);
  return ReportUnlessReady(Readiness::Of(Reason::kCloudError, failure->error.message));
}

ClaimPlan PlanBuilder::Poll(const Entry& entry, std::string_view why) {
  const Instant due = entry.seen.time + Backoff(kFirstPoll, state().reading.polls, 2 * account().sync_interval);
  if (now >= due) return LookUp(entry.resource.id);
  return RequeueAt(due).Report(Reason::kProvisioning, "Waiting for the cloud: {}.", why);
}

Ending PlanBuilder::NeedFreshTopology() {
  if (discovery.started >= state().changed_at) return std::nullopt;
  if (!discovery.error) return Do(Rediscover{});
  return ReportUnlessReady(Readiness::Of(Reason::kCloudError, discovery.error->message));
}

Ending PlanBuilder::NeedListings(std::span<const Kind> kinds, const std::function<bool(const Listing&)>& enough) {
  Relist relist;
  for (const Kind each : kinds) {
    const Listing& listing = cache->listing(each);
    if (listing.error) return ReportUnlessReady(Readiness::Of(Reason::kCloudError, listing.error->message));
    if (!listing.started || !enough(listing)) relist.kinds.push_back(each);
  }
  return relist.kinds.empty() ? Ending() : Do(std::move(relist));
}

Ending PlanBuilder::NeedListing(Kind of, Instant started_since) {
  return NeedListings({&of, 1}, [&](const Listing& listing) { return listing.started->time >= started_since; });
}

Ending PlanBuilder::KeepLooking(Instant deadline, std::string_view why) {
  if (now >= deadline) return NeedListing(kind, deadline);
  return RequeueAt(deadline).Report(Reason::kProvisioning, "{}. Looking for it for {} before going on.", why,
                                    FormatDuration(kLandingTime));
}

Ending PlanBuilder::NeedMachines() {
  if (topology().instances() == nullptr) {
    return Report(
        Reason::kInvalidSpec,
        "Claimant cannot look up machines on this account's cloud. Give IP addresses in place of Nodes or tags.");
  }
  // A discovery that fails must not hold up a failover.
  return discovery.error ? std::nullopt : NeedFreshTopology();
}

Located PlanBuilder::Locate(const std::vector<const api::Node*>& nodes) {
  Located located;
  for (const api::Node* node : nodes) {
    Result<Machine> machine = node->hints == NodeHints()
                                  ? NotFound("it has no InternalIP or providerID yet. Check its kubelet.")
                                  : topology().instances()->Locate(node->hints);
    if (machine) {
      located.machines.emplace_back(node, *std::move(machine));
    } else if (!located.error) {
      located.error = machine.error().In("Node " + node->name);
      InvalidateTopology();
    }
  }
  return located;
}

std::optional<IpAddress> AddressOf(const Machine& machine, const NodeHints& hints, IpFamily family) {
  std::optional<IpAddress> first;
  for (const IpAddress& address : machine.addresses) {
    if (address.family() != family) continue;
    if (std::ranges::count(hints.addresses, address) > 0) return address;
    if (!first) first = address;
  }
  return first;
}

// ---- Writing

Ending PlanBuilder::NeedFinalizer() {
  if (claim.meta.HasFinalizer() || WhyReadOnly()) return std::nullopt;
  // The status waits, so that the finalizer is the first thing stored.
  status() = claim.status;
  return Do(AddFinalizer{});
}

std::optional<std::string> PlanBuilder::WhyReadOnly() const {
  if (claim.meta.paused) return fmt::format("the claim is paused. Remove its annotation {}", api::kPausedAnnotation);
  if (const api::Claim* parent = cluster.ParentOf(claim); parent != nullptr && parent->meta.paused) {
    return fmt::format("{} is paused. Remove its annotation {}", parent->name.ToString(), api::kPausedAnnotation);
  }
  if (MayBeServedByStock(cluster, claim))
    return "a stock cloud controller may be serving its Service. Stop that controller";
  if (!account().observe) return std::nullopt;
  return fmt::format("account {} only observes. Set CloudAccount.spec.mode to Manage", Quote(account_name));
}

bool PlanBuilder::IsRepair(const cloud::Operation& operation, bool towards_spec) const {
  const Drift& drift = plan_.state.drift;
  return (towards_spec && drift.settled_for == FingerprintOf(desired_)) || drift.done.contains(operation.key());
}

bool PlanBuilder::IsBackingOff(const cloud::Operation& operation) const {
  const Failure* failure = plan_.state.writing.FailureOf(operation);
  return failure != nullptr && now < RetryTime(*failure);
}

Ending PlanBuilder::Postpone(const cloud::Operation& operation, bool repair) {
  if (const auto why = WhyReadOnly()) {
    return Report(Reason::kObserving, "Would {}, but {} to go ahead.", operation.summary(), *why);
  }
  // Only the operation that failed backs off. Another one, such as a failover, goes ahead.
  if (IsBackingOff(operation)) {
    plan_.revisit = RetryTime(*state().writing.failure);
    const auto readiness = ReadinessAfter(*state().writing.failure);
    return readiness ? Report(*readiness) : Do();
  }
  const int excess = state().drift.repairs - kRepairsBeforeContested;
  const Instant calm = state().drift.last_repair + Backoff(4 * account().sync_interval, excess, kSlowestRepair);
  if (!repair || excess < 0 || now >= calm) return std::nullopt;
  return RequeueAt(calm).Report(Reason::kContested,
                                "Something else keeps undoing this, so the next attempt to {} is delayed. Find the "
                                "controller or script that also manages it, and stop it.",
                                operation.summary());
}

ClaimPlan PlanBuilder::Dispatch(cloud::Operation operation, Purpose purpose, bool towards_spec) {
  const bool repair = IsRepair(operation, towards_spec);
  if (auto ending = Postpone(operation, repair)) return *ending;
  if (purpose == Purpose::kDelete || purpose == Purpose::kAcquire) operation.RequireReread();
  if (purpose == Purpose::kAcquire && marked.empty() && !claim.pool)
    status().pending_acquisition = operation.target()->text();

  // A retry keeps showing why the last attempt failed.
  Send send{std::move(operation), purpose, repair};
  constexpr std::array kVerbs{"Creating", "Updating", "Deleting", "Taking over"};
  const char* verb = send.IsDraw() ? "Drawing" : send.IsReturn() ? "Returning" : kVerbs[static_cast<size_t>(purpose)];
  const Readiness working = Readiness::Of(Reason::kProvisioning, "{} the {}.", verb, noun);
  const auto failed = state().writing.failure ? ReadinessAfter(*state().writing.failure) : std::nullopt;
  return Report(failed.value_or(working), std::move(send));
}

ClaimPlan PlanBuilder::Create(const Permit& permit, const std::function<Ending()>& prepare) {
  Result<cloud::Operation> operation = topology().Create(permit, desired_);
  return operation ? CreateOnce(*std::move(operation), &permit, prepare) : Refuse(operation.error());
}

ClaimPlan PlanBuilder::Draw(const Entry& free, const ClaimName& pool) {
  const Owned owned = Proof(free);
  Result<cloud::Next> next = topology().UpdateMark(owned, owned.MarkHeldBy(claim.name, Retains(claim)));
  auto* operation = NextAs<cloud::Operation>(next);
  if (operation == nullptr) return *Apply(std::move(next), free, Purpose::kAcquire);
  operation->RequireReread();
  operation->Summarize(fmt::format("draw {} from {}", free.resource.Describe(), pool.ToString()));
  return CreateOnce(std::move(*operation), nullptr, nullptr);
}

ClaimPlan PlanBuilder::CreateOnce(cloud::Operation operation, const Permit* permit,
                                  const std::function<Ending()>& prepare) {
  if (auto ending = NeedClearance(operation)) return *ending;
  if (auto ending = NeedFinalizer()) return *ending;
  if (auto ending = AwaitUnrecordedCreate(*this)) return *ending;
  const bool recorded = states.StateOf(claim.name).creation.phase == Creation::Phase::kRecorded;
  // The note of an earlier create goes first, so that this one cannot be taken for it.
  if (!recorded && claim.status.pending_create) return Do();
  if (auto ending = prepare ? prepare() : std::nullopt) return *ending;

  Creation& creation = state().creation;
  if (!recorded) {
    // The nonce follows from this, and a pool tells its creates apart by it, so it is never the same twice.
    creation.pending_create = std::max<WallTime>(std::chrono::floor<std::chrono::seconds>(wall_now),
                                                 creation.pending_create.value_or(WallTime()) + 1s);
  }
  creation.phase = Creation::Phase::kRecorded;
  if (!claim.pool) state().reserved_id = operation.target() ? operation.target()->text() : "";
  if (permit == nullptr || claim.pool) return Dispatch(std::move(operation), Purpose::kCreate, true);
  const Permit latest = NeedsNewName(*this, *permit) ? permit->WithNewName() : *permit;
  cloud::Operation with_nonce = *topology().Create(latest.WithNonce(creation.nonce()), desired_);
  with_nonce.CountAs(operation);
  return Dispatch(std::move(with_nonce), Purpose::kCreate, true);
}

ClaimPlan PlanBuilder::Delete(const Entry& entry) {
  if (IsPooled(entry.resource) && !claim.pool) return actuator.Return(*this, entry);
  return *Apply(topology().Delete(Proof(entry)), entry, Purpose::kDelete);
}

void PlanBuilder::NoteImpairment(const cloud::Settled& settled) {
  if (!settled.impairment) return;
  // Only a discovery tells at once when somebody has mended a firewall or a machine.
  if (!settled.impairment->advisory) InvalidateTopology();
  outcome_ = Impaired(outcome_, *settled.impairment);
}

Ending PlanBuilder::Converge(Result<cloud::Next> next) {
  if (const auto* settled = NextAs<cloud::Settled>(next)) NoteImpairment(*settled);
  return Advance(std::move(next), *held, Purpose::kChange, true);
}

Ending PlanBuilder::Advance(Result<cloud::Next> next, const Entry& entry, Purpose purpose, bool towards_spec) {
  if (!next) return Refuse(next.error());
  if (const auto* waiting = NextAs<cloud::Waiting>(next)) return Poll(entry, waiting->why);
  if (auto* operation = NextAs<cloud::Operation>(next)) {
    // The resource may have been taken over since the last resync, and a listing may be older than it seems.
    const bool just_read = entry.read && now <= entry.seen.time + cloud::kTrustInARead;
    if (!just_read && !operation->conditional()) operation->RequireReread();
    return Dispatch(std::move(*operation), purpose, towards_spec);
  }
  return purpose == Purpose::kChange ? Ending() : Poll(entry, "it has not caught up yet");
}

Result<cloud::Next> PlanBuilder::MarkRetained(const Entry& entry, bool retained) const {
  const Owned owned = Proof(entry);
  if (owned.retained() == retained || !actuator.TraitsOf(*this).mark_has_attributes) return cloud::Settled{};
  Result<cloud::Next> next = topology().UpdateMark(owned, owned.MarkRetained(retained));
  if (auto* operation = NextAs<cloud::Operation>(next)) operation->RequireReread();
  return next;
}

}  // namespace claimant::lifecycle
