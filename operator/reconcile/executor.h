#pragma once

#include <functional>

namespace claimant::reconcile {

// Runs what blocks, so that the controller's own thread never does. Threads in production; a test or a simulation
// chooses the order itself.
class Executor {
 public:
  // Runs on the controller's thread.
  using Completion = std::function<void()>;
  // Runs anywhere, and touches none of the controller's state.
  using Job = std::function<Completion()>;

  virtual ~Executor() = default;
  // Starts the job without waiting for others. Each account bounds its own.
  virtual void Submit(Job job) = 0;
};

}  // namespace claimant::reconcile
