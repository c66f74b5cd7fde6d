// One account's reads and operations while they are under way. It hands them to workers, polls those that are pending,
// and puts their results into the resource cache and the claims' states. It runs on the controller's thread only.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "operator/reconcile/cloud_poller.h"
#include "operator/reconcile/execution.h"

namespace claimant::reconcile {

// Each priority has workers of its own, so that work that hangs holds up no other priority.
class AccountWorkers {
 public:
  explicit AccountWorkers(Executor& executor)
      : groups_{{runtime::TaskGroup(executor), runtime::TaskGroup(executor), runtime::TaskGroup(executor)}} {}

  runtime::TaskGroup& operator[](Priority priority) { return groups_[priority]; }
  runtime::FreeWorkers Free() const;
  bool idle() const;

 private:
  runtime::PerPriority<runtime::TaskGroup> groups_;
};

class CloudJobs {
 public:
  // The parts of the account's loop that the jobs work on. They must outlive this object.
  struct Account {
    const std::string& name;
    CloudPoller& poller;
    lifecycle::ClaimStateStore& states;
    runtime::WorkQueue<ClaimName>& queue;
    AccountWorkers& workers;
    // A claim's job has ended, and the claim has been requeued.
    std::function<void(const ClaimName&)> finished;
    // A place under a limit, or a destination, may have come free.
    std::function<void()> freed;
  };

  CloudJobs(Account account, const Dependencies& deps, runtime::Writer& writer)
      : account_(std::move(account)), deps_(deps), writer_(writer) {}

  void StartRead(const ClaimName& claim, const ResourceId& id, Priority priority);
  // If the operation's lock is taken, the claim waits for it in the queue instead. `grounds` is the object that asks
  // for the operation. It gets the Event, and a delete is sent only if it has not changed.
  void StartOperation(const ClaimName& claim, const ObjectRef& grounds, lifecycle::Send send, Priority priority);
  // Starts the polls that are due, and returns when the next one is.
  std::optional<Instant> StartPolls();
  // Whether an operation has been started and has not ended.
  bool busy() const { return !in_flight_.empty(); }
  bool IsBusyFor(const ClaimName& claim) const { return in_flight_.contains(claim); }

  // Changes a claim's state, unless the claim has gone.
  void UpdateState(const ClaimName& claim, const std::function<void(lifecycle::ClaimState&)>& change);

 private:
  // It keeps the connection and the cache that it was planned with, even if the account's settings change.
  struct InFlightOperation {
    lifecycle::Send send;
    ObjectRef grounds;
    Execution execution;
    std::shared_ptr<lifecycle::ResourceCache> cache;
    runtime::JobPriority priority;
    std::optional<ResourceId> subject;
    lifecycle::Stamp started;                // Of the send or of the last poll.
    std::optional<WallTime> pending_create;  // The claim's, when the operation was sent.
    std::optional<Instant> poll_at;
  };

  Instant Now() const { return deps_.clock.Now(); }
  void TakeReading(const ClaimName& claim, lifecycle::ResourceCache& cache, const ResourceId& id,
                   lifecycle::Stamp started, Reading reading);
  void TakeAttempt(const ClaimName& claim, Result<Execution::Attempt> attempt);
  void TakeOutcome(const ClaimName& claim, InFlightOperation& flight, cloud::Outcome outcome);
  void Report(const ClaimName& claim, const InFlightOperation& flight, const cloud::Outcome& outcome);
  void Finish(const ClaimName& claim);

  const Account account_;
  const Dependencies& deps_;
  runtime::Writer& writer_;
  std::map<ClaimName, InFlightOperation> in_flight_;
};

}  // namespace claimant::reconcile
