// Time, injected so that tests and the simulation can drive it.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace claimant {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// For deadlines, leases and back-off: never jumps.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// For what people and other machines read.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const = 0;
  virtual WallTime WallNow() const = 0;
  // For workers only; the reconciling thread never sleeps.
  virtual void SleepFor(Duration duration) = 0;
};

Clock& SystemClock();

// "2026-01-31T08:00:00Z".
std::string FormatTime(WallTime time);
// RFC 3339. A missing zone means UTC, as in Octavia's replies.
std::optional<WallTime> ParseTime(std::string_view text);

// "1m30s", "500ms".
std::string FormatDuration(Duration duration);
// Whole numbers of h, m, s and ms, in Go's notation.
std::optional<Duration> ParseDuration(std::string_view text);

}  // namespace claimant
