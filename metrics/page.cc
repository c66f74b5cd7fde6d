#include "metrics/page.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>

#include "operator/base/text.h"

namespace claimant::metrics {
namespace {

prometheus::MetricType ToPrometheus(Type type) {
  using enum prometheus::MetricType;
  return std::array{Gauge, Counter, Histogram}[static_cast<size_t>(type)];
}

}  // namespace

void Histogram::Observe(double value) {
  ++counts_[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
  sum_ += value;
}

struct Page::Families {
  prometheus::ClientMetric& AddSample(Metric metric, const Labels& values) {
    prometheus::ClientMetric& sample = all[metric.row()].metric.emplace_back();
    const std::vector<std::string>& names = label_names[metric.row()];
    sample.label.reserve(names.size());
    // One value that is not UTF-8 would make Prometheus drop the whole scrape.
    for (size_t i = 0; i < names.size(); ++i) sample.label.push_back({names[i], Printable(values[i])});
    return sample;
  }

  std::vector<prometheus::MetricFamily> all;
  std::vector<std::vector<std::string>> label_names;
};

Page::Page() : families_(std::make_unique<Families>()) {
  for (const Definition& definition : kCatalog) {
    families_->all.push_back(
        {std::string(definition.name), std::string(definition.help), ToPrometheus(definition.type)});
    families_->label_names.push_back(Split(definition.labels, ' '));
  }
}

Page::~Page() = default;

void Page::Add(Metric metric, const Labels& labels, double value) {
  prometheus::ClientMetric& sample = families_->AddSample(metric, labels);
  (kCatalog[metric.row()].type == Type::kCounter ? sample.counter.value : sample.gauge.value) = value;
}

void Page::Add(Metric metric, const Labels& labels, const Histogram& histogram) {
  auto& sample = families_->AddSample(metric, labels).histogram;
  sample.sample_sum = histogram.sum_;
  for (size_t i = 0; i < histogram.counts_.size(); ++i) {
    sample.sample_count += histogram.counts_[i];
    const bool is_last = i == histogram.bounds_.size();
    sample.bucket.push_back(
        {sample.sample_count, is_last ? std::numeric_limits<double>::infinity() : histogram.bounds_[i]});
  }
}

std::string Page::Text() && {
  std::erase_if(families_->all, [](const auto& family) { return family.metric.empty(); });
  return prometheus::TextSerializer().Serialize(families_->all);
}

}  // namespace claimant::metrics
