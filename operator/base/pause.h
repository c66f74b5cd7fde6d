#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "operator/base/clock.h"

namespace claimant {

// Sleeps in real time. Returns false, at once, when `stop` is requested.
inline bool Pause(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace claimant
