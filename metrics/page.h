// One scrape's worth of samples, in Prometheus's text format. The only user of prometheus-cpp.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "metrics/catalog.h"

namespace claimant::metrics {

// Observations counted into buckets. A plain value, so that it can be copied from under a lock.
class Histogram {
 public:
  // Ascending, and must outlive it.
  explicit Histogram(std::span<const double> bounds) : bounds_(bounds), counts_(bounds.size() + 1) {}
  void Observe(double value);

 private:
  friend class Page;
  std::span<const double> bounds_;
  std::vector<uint64_t> counts_;
  double sum_ = 0;
};

class Page {
 public:
  // The values of a metric's labels, in the catalog's order. They may hold any text.
  using Labels = std::vector<std::string_view>;

  Page();
  ~Page();

  void Add(Metric metric, const Labels& labels, double value);
  void Add(Metric metric, const Labels& labels, const Histogram& histogram);
  // Leaves out the metrics that have no sample.
  std::string Text() &&;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace claimant::metrics
