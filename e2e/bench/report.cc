#include "e2e/bench/report.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace claimant::bench {
namespace {

class Table final : public testing::Environment {
 public:
  void TearDown() override {
    fmt::print("\n| What | Peer | Target | Measured | |\n|---|---|---|---|---|\n");
    for (const Row& row : rows) {
      const char* verdict = row.met ? "met" : "**missed**";
      fmt::print("| {} | {} | {} | {} | {} |\n", row.what, row.peer, row.target, row.measured,
                 row.target.empty() ? "" : verdict);
    }
  }

  std::vector<Row> rows;
};

Table* const table = static_cast<Table*>(testing::AddGlobalTestEnvironment(new Table));

}  // namespace

void Report(Row row) {
  fmt::print(stderr, "{}: {}\n", row.what, row.measured);
  table->rows.push_back(std::move(row));
}

void ReportAtMost(std::string what, double measured, double target, const std::string& unit, std::string peer) {
  Report({std::move(what), std::move(peer), "at most " + Figure(target) + unit, Figure(measured) + unit,
          measured <= target});
}

std::string Figure(double value) {
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

double Percentile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(static_cast<size_t>(std::ceil(share * static_cast<double>(samples.size()))) - 1);
}

}  // namespace claimant::bench
