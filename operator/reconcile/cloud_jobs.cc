#include "operator/reconcile/cloud_jobs.h"

#include <algorithm>
#include <array>

#include "operator/base/log.h"

namespace claimant::reconcile {
namespace {

using Purpose = lifecycle::Send::Purpose;
using State = cloud::Outcome::State;

// An account's share of the workers, so that a cloud that hangs holds up no other account.
constexpr runtime::PerPriority<int> kMaxJobs{{6, 4, 6}};

}  // namespace

runtime::FreeWorkers AccountWorkers::Free() const {
  runtime::FreeWorkers free;
  for (const Priority priority : runtime::kPriorities)
    free[priority] = groups_[priority].running() < kMaxJobs[priority];
  return free;
}

bool AccountWorkers::idle() const {
  return std::ranges::all_of(groups_.values, [](const runtime::TaskGroup& group) { return group.running() == 0; });
}

// ---- Starting jobs

void CloudJobs::StartRead(const ClaimName& claim, const ResourceId& id, Priority priority) {
  account_.queue.Begin(claim);
  const auto read = [provider = account_.poller.provider(), claim, id] { return provider->Read(claim.kind, id); };
  const std::shared_ptr<lifecycle::ResourceCache> cache = account_.poller.cache();
  account_.workers[priority].Run(account_.poller.throttle().Prioritized(runtime::JobPriority(priority), read),
                                 [this, cache, claim, id, started = cache->StampAt(Now())](Reading reading) {
                                   TakeReading(claim, *cache, id, started, std::move(reading));
                                   Finish(claim);
                                 });
}

void CloudJobs::StartOperation(const ClaimName& claim, const ObjectRef& grounds, lifecycle::Send send,
                               Priority priority) {
  if (const std::string& lock = send.operation.lock(); !account_.queue.TryLock(lock, claim)) {
    for (auto& [holder, flight] : in_flight_) {
      if (flight.send.operation.lock() == lock) flight.priority.RaiseTo(priority);
    }
    return;
  }
  const CloudPoller& poller = account_.poller;
  const std::optional<ResourceId> target = send.operation.target();
  std::optional<Resource> cached;
  if (target) cached = poller.cache()->Find(claim.kind, *target)->resource;

  const Execution execution(poller.provider(), send.operation, Now());
  const runtime::JobPriority job(priority);
  auto work = [execution, cached, grounds, deletes = send.purpose == Purpose::kDelete, &store = deps_.store,
               &clock = deps_.clock]() -> Result<Execution::Attempt> {
    // A stale cache must not delete what has since been set to Retain, or paused.
    if (deletes) TRY(Confirm(store, grounds, runtime::AtVersion(grounds.resource_version)));
    return execution.Send(cached, clock);
  };
  account_.queue.Begin(claim);
  in_flight_.insert_or_assign(
      claim, InFlightOperation{std::move(send), grounds, execution, poller.cache(), job, target,
                               poller.cache()->StampAt(Now()), account_.states.StateOf(claim).creation.pending_create});
  account_.workers[priority].Run(poller.throttle().Prioritized(job, std::move(work)),
                                 std::bind_front(&CloudJobs::TakeAttempt, this, claim));
}

std::optional<Instant> CloudJobs::StartPolls() {
  std::optional<Instant> next;
  for (auto& [claim, flight] : in_flight_) {
    const Priority priority = flight.priority.get();
    if (!flight.poll_at || !account_.workers.Free()[priority]) continue;
    if (Now() < *flight.poll_at) {
      next = Sooner(next, flight.poll_at);
      continue;
    }
    flight.poll_at.reset();
    flight.started = flight.cache->StampAt(Now());
    auto poll = [execution = flight.execution] { return Execution::Attempt(execution.Poll()); };
    account_.workers[priority].Run(account_.poller.throttle().Prioritized(flight.priority, std::move(poll)),
                                   std::bind_front(&CloudJobs::TakeAttempt, this, claim));
  }
  return next;
}

// ---- Taking in results

void CloudJobs::UpdateState(const ClaimName& claim, const std::function<void(lifecycle::ClaimState&)>& change) {
  if (!account_.states.Follows(claim)) return;
  lifecycle::ClaimState state = account_.states.StateOf(claim);
  change(state);
  account_.states.Remember(claim, std::move(state));
}

void CloudJobs::TakeReading(const ClaimName& claim, lifecycle::ResourceCache& cache, const ResourceId& id,
                            lifecycle::Stamp started, Reading reading) {
  if (reading && *reading && ((*reading)->id != id || (*reading)->kind() != claim.kind)) {
    reading = Unavailable("the cloud answered with another resource than " + Quote(id.text()) + ".");
  }
  if (!reading) {
    cache.Doubt(claim.kind, id);
    return UpdateState(claim, [&](lifecycle::ClaimState& state) { state.ReadFailed(reading.error(), Now()); });
  }
  UpdateState(claim, [&](lifecycle::ClaimState& state) { state.ReadSucceeded(id, reading->has_value()); });
  if (*reading) return cache.SawSince(started, **std::move(reading), Now());
  cache.SawGone(claim.kind, id);
  account_.freed();
}

void CloudJobs::TakeAttempt(const ClaimName& claim, Result<Execution::Attempt> attempt) {
  InFlightOperation& flight = in_flight_.at(claim);
  if (!attempt) {
    // The claim has changed since it was planned, or could not be read.
    writer_.ReportFailure(flight.grounds, attempt.error());
    account_.queue.BackOff(claim, Now());
    account_.queue.HoldUntil(claim, Now() + attempt.error().retry_after);
  } else if (auto* outdated = std::get_if<Execution::Outdated>(&*attempt)) {
    TakeReading(claim, *flight.cache, *flight.subject, flight.started, std::move(outdated->reading));
    // Otherwise each write to a shared group would send all who wait for it round the line, to read again.
    account_.queue.KeepTurn(flight.send.operation.lock(), claim);
  } else {
    TakeOutcome(claim, flight, std::get<cloud::Outcome>(*std::move(attempt)));
  }
  if (flight.poll_at) return;
  account_.queue.Unlock(flight.send.operation.lock());
  in_flight_.erase(claim);
  Finish(claim);
}

void CloudJobs::Finish(const ClaimName& claim) {
  account_.queue.Done(claim);
  account_.finished(claim);
}

void CloudJobs::TakeOutcome(const ClaimName& claim, InFlightOperation& flight, cloud::Outcome outcome) {
  flight.poll_at = flight.execution.Track(outcome, Now());
  UpdateState(claim, [&](lifecycle::ClaimState& state) {
    // The claim may have been removed by force and made again meanwhile, and the create belongs to its name.
    if (flight.send.purpose == Purpose::kCreate) state.creation.pending_create = flight.pending_create;
    state.Ended(flight.send, outcome, Now());
  });

  const bool complete = outcome.resource && outcome.state == State::kDone;
  if (!flight.subject) flight.subject = outcome.resource ? outcome.resource->id : outcome.created;
  if (outcome.resource) flight.cache->SawSince(flight.started, *std::move(outcome.resource), Now());
  // Even a refusal says that the resource may not be what we thought.
  if (flight.subject && !complete) flight.cache->Doubt(claim.kind, *flight.subject);

  if (flight.poll_at) return;
  Report(claim, flight, outcome);
  if (outcome.state == State::kDone) return;
  account_.poller.InvalidateTopology();
  if (flight.send.purpose == Purpose::kCreate) account_.freed();
}

void CloudJobs::Report(const ClaimName& claim, const InFlightOperation& flight, const cloud::Outcome& outcome) {
  const std::string& summary = flight.send.operation.summary();
  if (outcome.state != State::kDone) {
    return log::Warn(outcome.state == State::kUnknown ? "step has an unknown outcome" : "step failed",
                     {{"account", account_.name},
                      {"claim", claim.ToString()},
                      {"step", summary},
                      {"error", outcome.error ? outcome.error->message : ""}});
  }
  const bool repair = flight.send.repair;
  log::Info("step done",
            {{"account", account_.name}, {"claim", claim.ToString()}, {"step", summary}, {"repair", repair}});
  deps_.observer.OperationDone(claim, flight.send.operation);
  if (repair) deps_.observer.DriftRepaired(account_.name, claim.kind);
  constexpr std::array kReasons{"Created", "Updated", "Deleted", "Acquired"};
  const lifecycle::Send& send = flight.send;
  const char* reason = send.IsDraw()     ? "Drawn"
                       : send.IsReturn() ? "Returned"
                                         : kReasons[static_cast<size_t>(send.purpose)];
  deps_.store.Record({flight.grounds, repair, repair ? "DriftRepaired" : reason, "Done: " + summary + "."});
}

}  // namespace claimant::reconcile
