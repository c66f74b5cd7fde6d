// Carries out one operation on a cloud, for the operator and for `claimant cleanup` alike.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "operator/cloud/provider.h"

namespace claimant::reconcile {

// What a direct read returned. An empty value means that the resource is gone.
using Reading = Result<std::optional<Resource>>;

// A value, so that a worker can be given a copy. Send, Poll and Complete block.
class Execution {
 public:
  // The operation was not sent, because its resource is no longer as it was planned for, or could not be read.
  struct Outdated {
    Reading reading;
  };
  using Attempt = std::variant<cloud::Outcome, Outdated>;

  Execution(std::shared_ptr<cloud::Provider> provider, cloud::Operation operation, Instant now)
      : provider_(std::move(provider)), operation_(std::move(operation)), started_(now) {}

  // `cached` is the resource that the operation was planned from. It is read again first if the operation asks for it.
  Attempt Send(const std::optional<Resource>& cached, const Clock& clock) const;
  cloud::Outcome Poll() const { return provider_->Poll(operation_, handle_); }
  // Takes in an outcome of Send or Poll, and returns when to poll, or nothing if the operation is over. An outcome that
  // has been pending for too long is changed to an unknown one.
  std::optional<Instant> Track(cloud::Outcome& outcome, Instant now);

  // Does all of the above on the calling thread, for an operation that was planned from a fresh read. The outcome is
  // still pending if the deadline comes first.
  cloud::Outcome Complete(Clock& clock, Instant deadline);

 private:
  std::shared_ptr<cloud::Provider> provider_;
  cloud::Operation operation_;
  Instant started_;
  // The cloud's name for the pending operation.
  std::string handle_;
};

}  // namespace claimant::reconcile
