#include "e2e/simulation/environment.h"

namespace claimant::simulation {

std::string Violation::ToString() const {
  return fmt::format("{}: {}", kPromiseNames[static_cast<size_t>(promise)], what);
}

std::string Totals::ToString() const {
  std::string text;
  const auto line = [&](std::string_view name, int64_t count) { text += fmt::format("{:>12}  {}\n", count, name); };
  line("seeds", seeds);
  line("simulated hours", simulated_seconds / 3600);
  line("cloud requests", cloud_requests);
  line("of them writes", cloud_writes);
  line("Kubernetes writes", kubernetes_writes);
  line("claims that ended Ready", claims_ready);
  line("claims that ended held up, with cause", claims_held_up);
  line("Services that ended Ready", services_ready);
  line("of them adopted or taken over", services_inherited);
  line("Services that ended held up, with cause", services_held_up);
  line("addresses that the cloud forced to change", addresses_replaced);
  line("Nodes that the operator deleted", nodes_deleted);
  line("hand-backs", hand_backs);
  text += "Faults\n";
  for (size_t i = 0; i < faults.size(); ++i) line(kFaultNames[i], faults[i]);
  text += "Corners excused\n";
  for (size_t i = 0; i < corners.size(); ++i) line(kCornerNames[i], corners[i]);
  return text;
}

Environment::Environment(uint64_t seed, Totals& run_totals, std::ostream* trace)
    : random(seed), totals(run_totals), harsh(seed >= kFirstHarshSeed), trace_(trace) {
  const uint64_t rarity = random.Pick({2, 3, 3, 6});
  per_mille_ = random.Pick({15, 30, 60});
  std::vector<std::string> names;
  for (size_t i = 0; i < allowed_.size(); ++i) {
    allowed_[i] = random.OneIn(rarity);
    if (harsh && static_cast<Fault>(i) >= Fault::kErasedStatus) allowed_[i] = !random.OneIn(4);
    if (allowed_[i]) names.emplace_back(kFaultNames[i]);
  }
  Trace("seed", "{} has these faults: {}", seed, Join(names));
}

bool Environment::Injects(Fault fault, int weight) {
  if (!Allows(fault) || random.Below(100'000) >= per_mille_ * weight) return false;
  Count(fault);
  return true;
}

void Environment::Excuse(Corner corner, std::string_view what) {
  ++totals.corners[static_cast<size_t>(corner)];
  Trace("checker", "excused as \"{}\": {}", kCornerNames[static_cast<size_t>(corner)], what);
}

void Environment::Fail(Promise promise, std::string what) {
  if (violation_) return;
  violation_ = {promise, std::move(what)};
  Trace("checker", "BROKEN: {}", violation_->ToString());
  scheduler.Stop();
}

void Environment::Print(std::string_view who, std::string_view what) {
  const int64_t elapsed = (Now() - Scheduler::kStart).count();
  *trace_ << fmt::format("{:5}.{:03} {:<8} {}\n", elapsed / 1000, elapsed % 1000, who, what);
}

}  // namespace claimant::simulation
