// claimant-simulation: runs a range of seeds, or replays one with its trace.
#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <iostream>
#include <span>
#include <vector>

#include "e2e/simulation/pool_history.h"
#include "operator/base/text.h"

namespace {

using namespace claimant;
using namespace claimant::simulation;

constexpr std::string_view kUsage =
    R"(Usage: claimant-simulation PROVIDER SEED                  replays one seed, with its trace
       claimant-simulation PROVIDER FIRST LAST [DIGITS]   runs these seeds, and prints totals

PROVIDER is azure, hetzner, openstack or all. With "pools" before it, the histories are of a pool.
With "plain-pools", their only faults are lost requests and replies, crashes, restores and handovers.
With DIGITS, such as 456, only the seeds that end in one of them are run.
Exits with 1 if a promise was broken.
)";

int Refuse(std::string_view why) {
  fmt::print(stderr, "{}\n\n{}", why, kUsage);
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view subject = argc > 1 ? argv[1] : "";
  auto* simulate = Simulate;
  if (subject == "pools") simulate = SimulatePool;
  if (subject == "plain-pools") simulate = SimulatePoolPlainly;
  const std::vector<std::string_view> words(argv + (simulate != Simulate ? 2 : 1), argv + argc);
  if (words.size() < 2 || words.size() > 4) return Refuse("Give a provider, and one seed or a range.");
  std::vector<std::string_view> providers(kProviders.begin(), kProviders.end());
  std::erase_if(providers, [&](std::string_view each) { return words[0] != "all" && words[0] != each; });
  if (providers.empty()) return Refuse("There is no provider " + Quote(words[0]) + ".");
  const int64_t first = ParseInt(words[1]).value_or(-1);
  const int64_t last = ParseInt(words[words.size() == 2 ? 1 : 2]).value_or(-1);
  if (first < 0 || last < first) return Refuse("Seeds are whole numbers from 0 up, and the lower comes first.");
  const std::string_view digits = words.size() == 4 ? words[3] : "0123456789";
  if (!ParseInt(digits)) return Refuse("Give the last digits of the seeds to run, such as 456.");

  Totals totals;
  int broken = 0;
  for (const std::string_view provider : providers) {
    for (uint64_t seed = first; seed <= static_cast<uint64_t>(last); ++seed) {
      if (digits.find(static_cast<char>('0' + seed % 10)) == std::string_view::npos) continue;
      const auto violation = simulate(provider, seed, totals, words.size() == 2 ? &std::cout : nullptr);
      if (!violation) continue;
      ++broken;
      std::cout << fmt::format("{} {}: {}\n", provider, seed, violation->ToString()) << std::flush;
    }
  }
  if (words.size() > 2) {
    std::cout << totals.ToString()
              << fmt::format("{} seeds broke a promise. It took {:.1f} CPU seconds.\n", broken,
                             static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  }
  return broken > 0 ? 1 : 0;
}
