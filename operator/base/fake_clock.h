#pragma once

#include <atomic>

#include "operator/base/clock.h"

namespace claimant {

// A clock that moves only when told to, or when someone sleeps on it.
class FakeClock final : public Clock {
 public:
  Instant Now() const override { return Instant(24h + elapsed_.load()); }
  WallTime WallNow() const override { return WallTime(kStart + elapsed_.load()); }
  void SleepFor(Duration duration) override { Advance(duration); }

  void Advance(Duration duration) {
    Duration before = elapsed_;
    while (!elapsed_.compare_exchange_weak(before, before + duration)) {
    }
  }

 private:
  static constexpr Duration kStart = 1'767'225'600s;  // 2026-01-01T00:00:00Z
  std::atomic<Duration> elapsed_{};
};

}  // namespace claimant
