#include "e2e/harness/wait.h"

#include <fmt/core.h>

namespace claimant::harness {

void Poll(const std::function<std::string()>& check, Duration timeout, std::source_location caller) {
  constexpr Duration kLongestPause = 250ms;
  const Instant deadline = SystemClock().Now() + timeout;
  for (Duration pause = 20ms;; pause = std::min(2 * pause, kLongestPause)) {
    const std::string amiss = check();
    if (amiss.empty()) return;
    if (SystemClock().Now() > deadline) {
      throw std::runtime_error(
          fmt::format("{}:{}: waited {} for {}", caller.file_name(), caller.line(), FormatDuration(timeout), amiss));
    }
    SystemClock().SleepFor(pause);
  }
}

}  // namespace claimant::harness
