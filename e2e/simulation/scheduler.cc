#include "e2e/simulation/scheduler.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <algorithm>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#define CLAIMANT_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CLAIMANT_ADDRESS_SANITIZER
#endif
#endif

#ifdef CLAIMANT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

namespace claimant::simulation {
namespace {

namespace context = boost::context;

constexpr Duration kWallStart = 1'767'225'600s;  // 2026-01-01T00:00:00Z
constexpr size_t kStackBytes = 1U << 20U;

struct Bounds {
  const void* bottom = nullptr;
  size_t size = 0;
};

// AddressSanitizer has to be told of every change of stack. A null `saved` says that the stack is left for good.
#ifdef CLAIMANT_ADDRESS_SANITIZER
void Leave(void** saved, const Bounds& to) { __sanitizer_start_switch_fiber(saved, to.bottom, to.size); }
void Arrive(void* saved, Bounds& from) { __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.size); }
void Unpoison(const Bounds& stack) { __asan_unpoison_memory_region(stack.bottom, stack.size); }
#else
void Leave(void** /*saved*/, const Bounds& /*to*/) {}
void Arrive(void* /*saved*/, Bounds& /*from*/) {}
void Unpoison(const Bounds& /*stack*/) {}
#endif

// Mapping a stack costs more than most jobs do, so they are kept and lent out again.
class Stack {
 public:
  static Stack Take() {
    if (Spares().empty()) return Stack(context::protected_fixedsize_stack(kStackBytes).allocate());
    const Stack stack = Spares().back();
    Spares().pop_back();
    Unpoison(stack.bounds());
    return stack;
  }

  Bounds bounds() const { return {static_cast<char*>(memory_.sp) - kStackBytes, kStackBytes}; }

  // As Boost's StackAllocator.
  context::stack_context allocate() const { return memory_; }
  void deallocate(context::stack_context& /*memory*/) const { Spares().push_back(*this); }

 private:
  explicit Stack(context::stack_context memory) : memory_(memory) {}

  static std::vector<Stack>& Spares() {
    thread_local std::vector<Stack> spares;
    return spares;
  }

  context::stack_context memory_;
};

}  // namespace

class Scheduler::Fiber {
 public:
  Fiber(Task job, Instant began) : job_(std::move(job)), began_(began), wakes_(began) {
    Stack stack = Stack::Take();
    own_ = stack.bounds();
    self_ = context::fiber(std::allocator_arg, stack, [this](context::fiber&& scheduler) {
      Arrive(nullptr, outside_);
      scheduler_ = std::move(scheduler);
      job_();
      Leave(nullptr, outside_);
      return std::move(scheduler_);
    });
  }

  // False once the job has ended.
  bool Resume() {
    void* saved = nullptr;
    Bounds from;
    Leave(&saved, own_);
    self_ = std::move(self_).resume();
    Arrive(saved, from);
    return static_cast<bool>(self_);
  }

  void SleepUntil(Instant when) {
    wakes_ = when;
    void* saved = nullptr;
    Leave(&saved, outside_);
    scheduler_ = std::move(scheduler_).resume();
    Arrive(saved, outside_);
  }

  Instant began() const { return began_; }
  Instant wakes() const { return wakes_; }

 private:
  Task job_;
  Instant began_;
  Instant wakes_;
  Bounds own_;
  Bounds outside_;
  context::fiber self_;
  context::fiber scheduler_;
};

Scheduler::Scheduler() = default;
Scheduler::~Scheduler() = default;

WallTime Scheduler::WallNow() const { return WallTime(kWallStart + (now_ - kStart)); }

void Scheduler::SleepFor(Duration duration) { running_->SleepUntil(now_ + std::max(duration, 0ms)); }

void Scheduler::At(Instant when, Task task) { events_.emplace(std::max(when, now_), Event{.task = std::move(task)}); }

void Scheduler::Spawn(Task job) {
  events_.emplace(now_, Event{.fiber = std::make_unique<Fiber>(std::move(job), now_)});
}

Instant Scheduler::JobBegan() const { return running_->began(); }

void Scheduler::Resume(std::unique_ptr<Fiber> fiber) {
  running_ = fiber.get();
  const bool sleeps = fiber->Resume();
  running_ = nullptr;
  const Instant wakes = fiber->wakes();
  if (sleeps) events_.emplace(wakes, Event{.fiber = std::move(fiber)});
}

void Scheduler::RunUntil(Instant end) {
  while (!stopped_ && !events_.empty() && events_.begin()->first <= end) {
    auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped().fiber ? Resume(std::move(next.mapped().fiber)) : next.mapped().task();
  }
  if (!stopped_) now_ = std::max(now_, end);
}

void Scheduler::Finish() {
  while (!events_.empty()) {
    auto next = events_.extract(events_.begin());
    now_ = next.key();
    if (next.mapped().fiber) Resume(std::move(next.mapped().fiber));
  }
}

}  // namespace claimant::simulation
