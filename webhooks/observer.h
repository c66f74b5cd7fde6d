#pragma once

#include <string_view>

#include "operator/base/clock.h"

namespace claimant::webhooks {

enum class Outcome { kAllowed, kWarned, kDenied, kMalformed };

// Hears what the webhook does, for metrics. Calls come from several threads and must not block.
class Observer {
 public:
  virtual ~Observer() = default;

  // `kind` is whatever the caller wrote, and may be empty.
  virtual void Reviewed(std::string_view /*kind*/, Outcome /*outcome*/, std::chrono::microseconds /*took*/) {}
  // After each look at the files: when the certificate in use expires, and whether it is the one in the files.
  virtual void ServingCertificate(WallTime /*expires*/, bool /*current*/) {}
};

}  // namespace claimant::webhooks
