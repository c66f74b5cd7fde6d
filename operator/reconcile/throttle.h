// Stands between an account's provider and the network: the rate limit, the leader's fence, and the request metrics.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "operator/reconcile/services.h"

namespace claimant::reconcile {

// Safe on any thread.
class Throttle : public std::enable_shared_from_this<Throttle> {
 public:
  Throttle(std::string account, const Services& services, Fence fence)
      : account_(std::move(account)), services_(services), fence_(std::move(fence)) {}

  void SetRate(int requests_per_second);
  // For a provider. It keeps this object alive.
  cloud::Context MakeContext();

 private:
  Result<http::Response> Send(http::Transport& transport, const http::Request& request);
  void HoldOff(Duration duration);
  // Takes a turn, or says how long it is until the next.
  Duration TakeTurn();

  const std::string account_;
  const Services& services_;
  const Fence fence_;

  std::mutex mutex_;
  double rate_ = 1;
  double turns_ = 0;  // Saved up, for a burst of at most one second's worth.
  Instant counted_at_{};
  Instant held_until_{};
};

}  // namespace claimant::reconcile
