// What all parts of one run share: the clock, the random numbers, the enabled faults, the trace and the verdict.
#pragma once

#include <bitset>
#include <iterator>
#include <span>
#include <utility>

#include "e2e/simulation/scheduler.h"
#include "e2e/simulation/simulation.h"
#include "operator/base/text.h"
#include "testing/sandbox/ids.h"

namespace claimant::simulation {

// Draw at most once in an expression: the order in which arguments are evaluated differs between compilers.
class Random : public sandbox::Ids {
 public:
  using Ids::Ids;

  bool OneIn(uint64_t count) { return Below(count) == 0; }
  int Between(int least, int most) { return least + static_cast<int>(Below(most - least + 1)); }
  Duration Between(Duration least, Duration most) { return least + Duration(Below((most - least).count() + 1)); }

  template <typename Range>
  const auto& Pick(const Range& range) {
    return *std::next(std::begin(range), static_cast<ptrdiff_t>(Below(std::size(range))));
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }
};

// From here up, a seed has more of what is otherwise rare: people's slips, overdue creates and long histories.
inline constexpr uint64_t kFirstHarshSeed = 1'000'000'000;

class Environment {
 public:
  // Picks this run's faults and their rate. A few kinds at a high rate find more bugs than all kinds at a low one.
  Environment(uint64_t seed, Totals& run_totals, std::ostream* trace);

  Instant Now() const { return scheduler.Now(); }

  bool Allows(Fault fault) const { return allowed_[static_cast<size_t>(fault)]; }
  // In place of the faults that the seed has picked.
  void AllowOnly(std::span<const Fault> faults) {
    allowed_.reset();
    for (const Fault fault : faults) allowed_.set(static_cast<size_t>(fault));
  }
  // Decides whether to inject the fault now, and counts it if so. `weight` scales its odds, in percent.
  bool Injects(Fault fault, int weight = 100);
  void Count(Fault fault) {
    ++totals.faults[static_cast<size_t>(fault)];
    injected_.set(static_cast<size_t>(fault));
  }
  bool HasInjected(Fault fault) const { return injected_[static_cast<size_t>(fault)]; }
  void EndFaults() {
    allowed_.reset();
    faults_ended = Now();
  }
  void WithoutFaults(const std::function<void()>& act) {
    const auto allowed = std::exchange(allowed_, {});
    act();
    allowed_ = allowed;
  }

  bool tracing() const { return trace_ != nullptr; }
  template <typename... Arguments>
  void Trace(std::string_view who, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    if (tracing()) Print(who, fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  void Excuse(Corner corner, std::string_view what);
  // Ends the run.
  void Fail(Promise promise, std::string what);
  const std::optional<Violation>& violation() const { return violation_; }

  Scheduler scheduler;
  Random random;
  Totals& totals;
  const bool harsh;
  // When any operator last wrote to the cloud or to Kubernetes. A write that has yet to land puts this in the future.
  Instant last_write = Scheduler::kStart;
  std::optional<Instant> faults_ended;

 private:
  void Print(std::string_view who, std::string_view what);

  std::ostream* trace_;
  std::bitset<kFaultNames.size()> allowed_;
  std::bitset<kFaultNames.size()> injected_;
  uint64_t per_mille_ = 0;
  std::optional<Violation> violation_;
};

}  // namespace claimant::simulation
