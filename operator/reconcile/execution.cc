#include "operator/reconcile/execution.h"

#include <algorithm>

namespace claimant::reconcile {
namespace {

constexpr Duration kShortestPoll = 100ms;
constexpr Duration kLongestPoll = 1min;
constexpr Duration kLongestOperation = 30min;

// The members' health comes and goes by itself, and no write rests on it.
Resource::Body WithoutHealth(Resource::Body body) {
  if (auto* balancer = std::get_if<LoadBalancer>(&body)) balancer->health.reset();
  return body;
}

bool Unchanged(const Resource& before, const Resource& now) {
  return before.mark == now.mark && before.project == now.project && before.revision == now.revision &&
         WithoutHealth(before.body) == WithoutHealth(now.body);
}

}  // namespace

Execution::Attempt Execution::Send(const std::optional<Resource>& cached, const Clock& clock) const {
  if (operation_.reread() && cached) {
    const Instant asked = clock.Now();
    Reading now = provider_->Reread(operation_);
    // A slow reply says how things were, so it is asked for again. That is done once, or a slow cloud would get no
    // write.
    if (now && *now && clock.Now() - asked > cloud::kTrustInARead) now = provider_->Reread(operation_);
    if (!now || !*now || !Unchanged(*cached, **now)) return Outdated{std::move(now)};
  }
  return provider_->Apply(operation_);
}

std::optional<Instant> Execution::Track(cloud::Outcome& outcome, Instant now) {
  if (outcome.state != cloud::Outcome::State::kPending) return std::nullopt;
  if (now - started_ > kLongestOperation) {
    outcome = cloud::Outcome::Failed(
        {ErrorKind::kUnknownOutcome, "the cloud has not finished it in " + FormatDuration(kLongestOperation) + "."});
    return std::nullopt;
  }
  if (!outcome.handle.empty()) handle_ = outcome.handle;
  return now + std::clamp(outcome.poll_after, kShortestPoll, kLongestPoll);
}

cloud::Outcome Execution::Complete(Clock& clock, Instant deadline) {
  for (auto outcome = std::get<cloud::Outcome>(Send(std::nullopt, clock));; outcome = Poll()) {
    const Instant now = clock.Now();
    const std::optional<Instant> poll_at = Track(outcome, now);
    if (!poll_at || now >= deadline) return outcome;
    clock.SleepFor(*poll_at - now);
  }
}

}  // namespace claimant::reconcile
