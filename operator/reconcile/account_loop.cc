#include "operator/reconcile/account_loop.h"

#include <utility>
#include <variant>

#include "operator/controllers/account/account.h"
#include "operator/controllers/kinds.h"
#include "operator/reconcile/claim_writes.h"

namespace claimant::reconcile {
namespace {

// Whether the claim is making progress by itself, as opposed to being settled, failing, or waiting for a person.
bool IsUnderWay(const lifecycle::ClaimPlan& plan) {
  const bool provisioning = plan.status.readiness && plan.status.readiness->reason == api::Reason::kProvisioning;
  return !std::holds_alternative<std::monostate>(plan.action) || (provisioning && plan.revisit);
}

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace

AccountLoop::AccountLoop(std::string name, const api::ClusterCache& cluster, ClusterId cluster_id,
                         const Dependencies& deps, Fence fence, runtime::Writer& writer)
    : name_(std::move(name)),
      cluster_(cluster),
      cluster_id_(std::move(cluster_id)),
      deps_(deps),
      writer_(writer),
      poller_(name_, deps, std::move(fence), [this](std::optional<Kind> kind) { Resynced(kind); }),
      queue_([this](const ClaimName& claim) { return PriorityOf(claim); }),
      workers_(deps.executor),
      jobs_({name_, poller_, states_, queue_, workers_, [this](const ClaimName& claim) { Finished(claim); },
             [this] { EnqueueStalled(); }},
            deps, writer),
      status_(name_, workers_[Priority::kRoutine], writer),
      nodes_(name_, cluster, poller_, deps, writer) {
  for (const api::Claim* claim : cluster_.ClaimsOf(name_)) ClaimChanged(*claim);
}

lifecycle::PlanInput AccountLoop::PlanInput() const {
  return {controllers::Actuators(),
          cluster_,
          cluster_id_,
          name_,
          poller_.discovery(),
          poller_.cache().get(),
          states_,
          Now(),
          deps_.clock.WallNow()};
}

bool AccountLoop::IsOpen() const {
  return controllers::account::ReadinessOf(PlanInput()).state == lifecycle::AccountReadiness::State::kOpen;
}

Priority AccountLoop::PriorityOf(const ClaimName& name) const {
  const api::Claim* claim = cluster_.FindClaim(name);
  if (claim == nullptr) return Priority::kRoutine;
  // A route that is being deleted is urgent too, since a new node may be waiting for its destination.
  if (name.kind == Kind::kRoute) return Priority::kRoute;
  const bool on_a_machine = name.kind == Kind::kFloatingIp && !claim->meta.deleted &&
                            (claim->targets->any() || cluster_.UserOnNode(name) != nullptr);
  return on_a_machine ? Priority::kFailover : Priority::kRoutine;
}

void AccountLoop::BeginHeadStart(const api::Claim& claim) {
  const Priority priority = PriorityOf(claim.name);
  if (priority == Priority::kRoutine) return;
  head_start_.Begin(claim.name, priority == Priority::kRoute ? claim.targets->node_name : "", Now());
}

// ---- From changes to keys

void AccountLoop::ClaimChanged(const api::Claim& claim) {
  const bool respecified =
      !states_.Follows(claim.name) || states_.StateOf(claim.name).generation != claim.meta.generation;
  if (respecified && !claim.meta.deleted) BeginHeadStart(claim);
  states_.Follow(claim, Now());
  stalled_.erase(claim.name);
  if (claim.status.readiness && claim.status.readiness->stalled) stalled_.insert(claim.name);
  queue_.Forget(claim.name);
  queue_.Enqueue(claim.name);
  EnqueueDependents(claim);
  status_.Enqueue();
}

void AccountLoop::ClaimGone(const ClaimName& claim) {
  states_.Forget(claim);
  head_start_.End(claim);
  stalled_.erase(claim);
  queue_.Forget(claim);
  awaiting_resync_.erase(claim);
  EnqueueStalled();
  status_.Enqueue();
}

void AccountLoop::NodeChanged(const api::Node* before, const api::Node* now) {
  const bool new_machine =
      now != nullptr && (before == nullptr || before->uid != now->uid || before->hints != now->hints);
  if (now != nullptr) ExpectRoute(before, *now);
  for (const api::Claim* claim : cluster_.ClaimsNear((now ? now : before)->name)) {
    const ClaimName& name = claim->name;
    if (claim->account != name_) continue;
    if (!(before && api::DependsOn(*claim, *before)) && !(now && api::DependsOn(*claim, *now))) continue;
    if (new_machine) jobs_.UpdateState(name, [&](lifecycle::ClaimState& state) { state.changed_at = Now(); });
    BeginHeadStart(*claim);
    queue_.Enqueue(name);
    if (claim->on_node) EnqueueDependents(*claim);
  }
}

// Balancers see a new node at once, but its route has to wait until the node controller has created the claim.
void AccountLoop::ExpectRoute(const api::Node* before, const api::Node& now) {
  const auto* account = cluster_.FindAccount(name_);
  if (account == nullptr || !account->spec.node_routes) return;
  const api::Selector& routed = account->spec.node_routes->node_selector;
  const bool was_routed = before != nullptr && routed.Matches(before->labels) && before->pod_cidrs == now.pod_cidrs;
  if (routed.Matches(now.labels) && !was_routed) head_start_.Expect(now.name, Now());
}

void AccountLoop::EnqueueAll() {
  for (const api::Claim* claim : cluster_.ClaimsOf(name_)) queue_.EnqueueLater(claim->name);
  status_.Enqueue();
  nodes_.EnqueueAll();
}

void AccountLoop::Resynced(std::optional<Kind> kind) {
  for (const ClaimName& claim : std::exchange(awaiting_resync_, {})) queue_.Continue(claim);
  for (const api::Claim* claim : cluster_.ClaimsOf(name_)) {
    // A balancer shows the state of its addresses.
    const bool concerned = !kind || (claim->name.kind == Kind::kRoute) == (kind == Kind::kRoute);
    if (concerned) queue_.EnqueueLater(claim->name);
  }
  if (kind && IsOpen()) {
    for (const lifecycle::Removal& removal : lifecycle::DueRemovals(PlanInput(), *kind)) queue_.Enqueue(removal.Key());
  }
  EnqueueStalled();
  status_.Enqueue();
}

void AccountLoop::EnqueueDependents(const api::Claim& claim) {
  for (const ClaimName& dependent : PlanInput().DependentsOf(claim)) queue_.Enqueue(dependent);
}

void AccountLoop::EnqueueStalled() {
  for (const ClaimName& claim : stalled_) queue_.EnqueueLater(claim);
}

void AccountLoop::Finished(const ClaimName& claim) {
  if (const api::Claim* current = cluster_.FindClaim(claim)) EnqueueDependents(*current);
  status_.Enqueue();
}

// ---- Reconciling

std::optional<Instant> AccountLoop::Run() {
  // The poller runs first too, so that the account's readiness reflects the settings that are in force.
  poller_.Run(cluster_, cluster_id_, queue_.backlog());
  const lifecycle::AccountReadiness before = std::exchange(readiness_, controllers::account::ReadinessOf(PlanInput()));
  if (before.state != readiness_.state || before.readiness != readiness_.readiness) EnqueueAll();

  const bool open = readiness_.state == lifecycle::AccountReadiness::State::kOpen;
  std::optional<Instant> next = status_.Run(PlanInput(), open, jobs_.busy());
  next = Sooner(next, jobs_.StartPolls());
  next = Sooner(next, nodes_.Run(open));
  const auto* account = cluster_.FindAccount(name_);
  if (account != nullptr && account->spec.hand_back == api::HandBack::kStarted) return next;
  for (int count = 0; count < runtime::kMaxReconcilesInARow; ++count) {
    const auto claim = queue_.Next(Now(), workers_.Free());
    if (!claim) break;
    Reconcile(*claim);
  }
  next = Sooner(next, ResumeDeferred());
  next = Sooner(next, queue_.Due(Now(), workers_.Free()));
  return Sooner(next, poller_.Run(cluster_, cluster_id_, queue_.backlog()));
}

std::optional<Instant> AccountLoop::RunToStop() {
  if (!step_down_) step_down_.emplace(PlanInput(), queue_, deps_.executor, writer_);
  return step_down_->Run(PlanInput());
}

void AccountLoop::Reconcile(const ClaimName& name) {
  if (const auto removal = lifecycle::Removal::FromKey(name)) return Remove(*removal);
  if (!states_.Follows(name)) return queue_.Forget(name);
  const api::Claim& claim = *cluster_.FindClaim(name);
  // The claim may have come back while its orphan was being deleted. That removal requeues it when it ends.
  const lifecycle::Entry* held = jobs_.busy() && IsOpen() ? PlanInput().HeldBy(claim) : nullptr;
  if (held != nullptr && jobs_.IsBusyFor(lifecycle::Removal{name, held->resource.id}.Key())) return;
  lifecycle::ClaimPlan plan = lifecycle::PlanClaim(PlanInput(), readiness_, claim);

  const bool had_slot = states_.creating().contains(name);
  states_.Remember(name, std::move(plan.state));
  if (had_slot && !states_.creating().contains(name) && plan.status.id.empty()) EnqueueStalled();
  // A balancer and its address take turns by their slots.
  if (had_slot != states_.creating().contains(name)) EnqueueDependents(claim);
  if (plan.topology_stale) poller_.InvalidateTopology();
  if (plan.revisit) queue_.EnqueueAt(*plan.revisit, name);
  if (readiness_.state != lifecycle::AccountReadiness::State::kOpen) poller_.ExpediteDiscovery(PriorityOf(name));
  if (readiness_.state != lifecycle::AccountReadiness::State::kOpening && !IsUnderWay(plan)) head_start_.End(name);

  std::vector<Event> events;
  if (plan.warning) events.push_back({RefOf(claim), true, plan.warning->reason, plan.warning->message});
  if (std::holds_alternative<lifecycle::RemoveFinalizer>(plan.action)) {
    return StartWrite(claim, SetFinalizer(RefOf(claim), claim.meta.finalizers, api::kFinalizer, false),
                      std::move(events));
  }
  if (plan.status == claim.status) return Act(claim, std::move(plan.action));

  if (auto event = ReadinessEvent(RefOf(claim), claim.status.readiness, plan.status.readiness))
    events.push_back(*std::move(event));
  StartWrite(claim, WriteStatus(RefOf(claim), plan.status.ToJson(name.kind)), std::move(events));
}

void AccountLoop::Remove(const lifecycle::Removal& removal) {
  const ClaimName key = removal.Key();
  states_.Follow(removal.AsClaim(PlanInput()), Now());
  std::optional<lifecycle::ClaimPlan> plan = IsOpen() ? lifecycle::PlanRemoval(PlanInput(), removal) : std::nullopt;
  if (!plan || (!plan->revisit && std::holds_alternative<std::monostate>(plan->action))) {
    states_.Forget(key);
    queue_.Forget(key);
    return queue_.Enqueue(removal.claim);
  }
  states_.Remember(key, std::move(plan->state));
  if (plan->revisit) queue_.EnqueueAt(*plan->revisit, key);
  if (const auto* read = std::get_if<lifecycle::Read>(&plan->action))
    jobs_.StartRead(key, read->id, Priority::kRoutine);
  if (auto* send = std::get_if<lifecycle::Send>(&plan->action))
    jobs_.StartOperation(key, RefOf(PlanInput().account()), std::move(*send), Priority::kRoutine);
}

// Routine requests wait while the provider spares its budget. While urgent work is under way, routine writes wait too,
// and so do discoveries, which that work is about to make anyway.
bool AccountLoop::Defer(const api::Claim& claim, const lifecycle::Action& action) {
  const bool reads = std::holds_alternative<lifecycle::Read>(action);
  const bool discovers = std::holds_alternative<lifecycle::Rediscover>(action);
  if (!reads && !discovers && !std::holds_alternative<lifecycle::Send>(action)) return false;
  if (PriorityOf(claim.name) != Priority::kRoutine) return false;
  // An address that is on its way from the stock controller's balancer may be serving nobody.
  if (claim.stock_services && !claim.status.id.empty() && claim.status.addresses.empty()) return false;
  const bool sparing = !discovers && poller_.throttle().RoutineDeferredUntil().has_value();
  if (!sparing && (reads || !head_start_.Until(Now()))) return false;
  if (queue_.Defer(claim.name) && sparing) {
    deps_.store.Record({RefOf(claim), false, "Deferred",
                        "The project's request budget is running low. Claimant is slowing this down, to leave "
                        "the rest to failover, to routes and to the project's other users."});
  }
  return true;
}

std::optional<Instant> AccountLoop::ResumeDeferred() {
  std::optional<Instant> until = poller_.throttle().RoutineDeferredUntil();
  if (!until) until = head_start_.Until(Now());
  if (!until) queue_.Resume();
  return until;
}

void AccountLoop::Act(const api::Claim& claim, lifecycle::Action action) {
  if (Defer(claim, action)) return;
  const Priority priority = PriorityOf(claim.name);
  std::visit(
      Overloaded{
          [](std::monostate) {},
          [](lifecycle::RemoveFinalizer) {},  // Reconcile has handled it, because it does not wait for the status.
          [&](lifecycle::AddFinalizer) {
            StartWrite(claim, SetFinalizer(RefOf(claim), claim.meta.finalizers, api::kFinalizer, true));
          },

          [&](lifecycle::PutGeneratedClaim& put) {
            StartWrite(claim, PutGeneratedClaim(claim, cluster_.FindClaim(put.name), put));
          },
          [&](lifecycle::DeleteGeneratedClaim& spare) {
            StartWrite(claim, DeleteObject(RefOf(*cluster_.FindClaim(spare.name))));
          },
          [&](lifecycle::DecideDeletion) { StartWrite(claim, DecideDeletion(claim)); },
          [&](lifecycle::LetGoWithCrd) { StartWrite(claim, LetGoWithCrd(claim)); },
          [&](lifecycle::StoreAbandonedCreates& store) { StoreAbandonedCreates(claim, std::move(store.creates)); },
          [&](lifecycle::Read& read) { jobs_.StartRead(claim.name, read.id, priority); },
          [&](lifecycle::Send& send) { jobs_.StartOperation(claim.name, RefOf(claim), std::move(send), priority); },
          [&](lifecycle::Relist& relist) {
            for (const Kind kind : relist.kinds) poller_.RequestListing(kind, priority);
            awaiting_resync_.insert(claim.name);
          },
          [&](lifecycle::Rediscover) {
            poller_.RequestDiscovery(priority);
            awaiting_resync_.insert(claim.name);
          },
      },
      action);
}

void AccountLoop::StoreAbandonedCreates(const api::Claim& claim, std::vector<api::AbandonedCreate> creates) {
  const api::Account& account = cluster_.FindAccount(name_)->spec;
  api::AccountStatus status = account.status;
  status.abandoned_creates = std::move(creates);
  writer_.Start(queue_, claim.name, workers_[PriorityOf(claim.name)],
                {RefOf(claim), WriteStatus(RefOf(account), status.ToJson())}, [this, name = claim.name](bool stored) {
                  // The claim itself has not changed, so nothing else would end its back-off.
                  if (stored) queue_.Forget(name);
                });
}

void AccountLoop::StartWrite(const api::Claim& claim, StoreWrite write, std::vector<Event> events) {
  writer_.Start(queue_, claim.name, workers_[PriorityOf(claim.name)],
                {RefOf(claim), std::move(write), std::move(events)},
                [this, name = claim.name](bool /*succeeded*/) { Finished(name); });
}

}  // namespace claimant::reconcile
