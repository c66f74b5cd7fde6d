#include "operator/reconcile/throttle.h"

#include <algorithm>
#include <cmath>

#include "operator/base/log.h"

namespace claimant::reconcile {
namespace {

// A longer wait is handed back to the planner, so that it shows in status and occupies no worker.
constexpr Duration kLongestSleep = 10s;
constexpr Duration kLongestHold = 1h;

}  // namespace

void Throttle::SetRate(int requests_per_second) {
  const std::scoped_lock lock(mutex_);
  rate_ = requests_per_second;
}

cloud::Context Throttle::MakeContext() {
  const auto self = shared_from_this();
  const auto transports = [self](const http::TransportOptions& options) -> Result<std::shared_ptr<http::Transport>> {
    const std::shared_ptr<http::Transport> inner = TRY(self->services_.transports(options));
    return std::make_shared<http::FunctionTransport>(
        [self, inner](const http::Request& request) { return self->Send(*inner, request); });
  };
  return {&services_.clock, transports, [self](Duration duration) { self->HoldOff(duration); }};
}

void Throttle::HoldOff(Duration duration) {
  services_.observer.Throttled(account_);
  const std::scoped_lock lock(mutex_);
  held_until_ = std::max(held_until_, services_.clock.Now() + std::min(duration, kLongestHold));
}

Duration Throttle::TakeTurn() {
  const std::scoped_lock lock(mutex_);
  const Instant now = services_.clock.Now();
  if (now < held_until_) return held_until_ - now;
  turns_ = std::min(rate_, turns_ + rate_ * std::chrono::duration<double>(now - counted_at_).count());
  counted_at_ = now;
  if (turns_ < 1) return Duration(static_cast<int64_t>(std::ceil(1000 * (1 - turns_) / rate_)));
  turns_ -= 1;
  return 0ms;
}

Result<http::Response> Throttle::Send(http::Transport& transport, const http::Request& request) {
  for (Duration wait = TakeTurn(); wait > 0ms; wait = TakeTurn()) {
    if (wait > kLongestSleep) {
      return Error{ErrorKind::kThrottled, "the cloud's rate limit is used up, so this account is waiting.", wait};
    }
    services_.clock.SleepFor(wait);
  }
  // After the wait, which can outlast a lease.
  if (request.method != "GET" && !fence_()) return Unavailable("this replica is no longer the leader.");

  const Instant sent = services_.clock.Now();
  Result<http::Response> response = transport.Send(request);
  const Duration latency = services_.clock.Now() - sent;
  const int status = response ? response->status : 0;
  services_.observer.CloudRequest(account_, request, status, latency);
  log::Debug("cloud request", {{"account", account_},
                               {"method", request.method},
                               {"path", request.url.path},
                               {"status", status},
                               {"ms", latency.count()}});
  return response;
}

}  // namespace claimant::reconcile
