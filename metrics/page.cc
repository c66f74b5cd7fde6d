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

// The library's samples are ten times the size of their text, so each family is turned into text a batch at a time.
class Family {
 public:
  explicit Family(const Definition& definition)
      : batch_{{std::string(definition.name), std::string(definition.help), ToPrometheus(definition.type)}},
        label_names_(Split(definition.labels, ' ')) {}

  prometheus::ClientMetric& AddSample(const Page::Labels& values) {
    if (batch_.front().metric.size() == kBatchSize) Flush();
    prometheus::ClientMetric& sample = batch_.front().metric.emplace_back();
    sample.label.reserve(label_names_.size());
    // One value that is not UTF-8 would make Prometheus drop the whole scrape.
    for (size_t i = 0; i < label_names_.size(); ++i) sample.label.push_back({label_names_[i], Printable(values[i])});
    return sample;
  }

  const std::vector<std::string>& Flush() {
    if (batch_.front().metric.empty()) return texts_;
    std::string text = prometheus::TextSerializer().Serialize(batch_);
    while (!texts_.empty() && text.starts_with('#')) text.erase(0, text.find('\n') + 1);  // HELP and TYPE.
    texts_.push_back(std::move(text));
    batch_.front().metric.clear();
    return texts_;
  }

 private:
  static constexpr size_t kBatchSize = 256;

  std::vector<prometheus::MetricFamily> batch_;
  std::vector<std::string> label_names_;
  std::vector<std::string> texts_;
};

}  // namespace

void Histogram::Observe(double value) {
  ++counts_[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
  sum_ += value;
}

struct Page::Families {
  std::vector<Family> all{kCatalog.begin(), kCatalog.end()};
};

Page::Page() : families_(std::make_unique<Families>()) {}

Page::~Page() = default;

void Page::Add(Metric metric, const Labels& labels, double value) {
  prometheus::ClientMetric& sample = families_->all[metric.row()].AddSample(labels);
  (kCatalog[metric.row()].type == Type::kCounter ? sample.counter.value : sample.gauge.value) = value;
}

void Page::Add(Metric metric, const Labels& labels, const Histogram& histogram) {
  auto& sample = families_->all[metric.row()].AddSample(labels).histogram;
  sample.sample_sum = histogram.sum_;
  for (size_t i = 0; i < histogram.counts_.size(); ++i) {
    sample.sample_count += histogram.counts_[i];
    const bool is_last = i == histogram.bounds_.size();
    sample.bucket.push_back(
        {sample.sample_count, is_last ? std::numeric_limits<double>::infinity() : histogram.bounds_[i]});
  }
}

std::string Page::Text() && {
  size_t size = 0;
  for (Family& family : families_->all) {
    for (const std::string& text : family.Flush()) size += text.size();
  }
  std::string page;
  page.reserve(size);
  for (Family& family : families_->all) {
    for (const std::string& text : family.Flush()) page += text;
  }
  return page;
}

}  // namespace claimant::metrics
