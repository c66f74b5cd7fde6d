// The table that the benchmarks fill. A missed target is a result, not a failure.
#pragma once

#include <string>
#include <vector>

namespace claimant::bench {

struct Row {
  std::string what;
  std::string peer;  // What the stock controller needs, where that is known.
  std::string target;
  std::string measured;
  bool met = true;
};

// Says it at once, and again in the table that ends the run.
void Report(Row row);
void ReportAtMost(std::string what, double measured, double target, const std::string& unit = "",
                  std::string peer = "");

// Three significant digits, and never an exponent.
std::string Figure(double value);
// The least sample that at least this share of all do not exceed.
double Percentile(std::vector<double> samples, double share);

}  // namespace claimant::bench
