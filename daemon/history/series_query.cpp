#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "daemon/history/queries.hpp"
#include "daemon/history/ranges.hpp"

namespace gpuwatt::store {
namespace {

/// Stands for energy among positions in kGauges.
constexpr std::size_t kEnergyMetric = kGauges.size();

constexpr auto kSeriesMetricNames = [] {
  std::array<std::string_view, kGauges.size() + 1> names{};
  for (std::size_t i = 0; i < kGauges.size(); ++i) names[i] = kGauges[i].name;
  names[kEnergyMetric] = "energy_joules";
  return names;
}();

Result<std::vector<std::size_t>> find_metrics(const std::vector<std::string>& names) {
  if (names.empty()) return bad_input("name at least one metric, such as power_watts");
  std::vector<std::size_t> metrics;
  for (const std::string& name : names) {
    const auto* found = std::find(kSeriesMetricNames.begin(), kSeriesMetricNames.end(), name);
    if (found == kSeriesMetricNames.end()) {
      return bad_input(fmt::format("unknown metric {}: {}", quote(name), suggest(name, kSeriesMetricNames)));
    }
    const auto metric = static_cast<std::size_t>(found - kSeriesMetricNames.begin());
    if (std::find(metrics.begin(), metrics.end(), metric) == metrics.end()) metrics.push_back(metric);
  }
  return metrics;
}

/// Sums rows into the buckets of one card's series.
class Buckets {
 public:
  Buckets(const SeriesQuery& query, Duration step, std::vector<std::size_t> metrics)
      : metrics_(std::move(metrics)),
        start_(floor_to(query.from, step)),
        step_(step),
        count_(static_cast<std::size_t>((ceil_to(query.to, step) - start_) / step)),
        aggregates_(metrics_.size(), std::vector<Aggregate>(count_)) {}

  void add(const SampleRow& row) {
    for (std::size_t i = 0; i < metrics_.size(); ++i) {
      const std::int64_t value = metrics_[i] == kEnergyMetric ? row.amounts[kEnergy] : row.gauges[metrics_[i]];
      aggregates_[i][bucket_of(row.time)].add(Aggregate::of(known(value)));
    }
  }

  void add(Database& database, std::int64_t card_number, const Segment& segment) {
    const bool rolled_up = segment.tier != kSamples;
    Statement rows(database, select_sql(segment.tier));
    for (rows.with(key_of(segment.from), key_of(segment.to), card_number); rows.next();) {
      const std::size_t bucket = bucket_of(time_of(rows.integer(0)));
      const std::int64_t samples = rolled_up ? rows.integer(1) : 1;
      int column = rolled_up ? 2 : 1;
      for (std::size_t i = 0; i < metrics_.size(); ++i) {
        const bool plain = !rolled_up || metrics_[i] == kEnergyMetric;
        aggregates_[i][bucket].add(plain ? Aggregate::of(rows.optional(column))
                                         : Aggregate::read(rows, column, samples));
        column += plain ? 1 : 4;
      }
    }
  }

  Series finish() && {
    Series series{.step = step_};
    series.time.reserve(count_);
    for (WallTime time = start_; series.time.size() < count_; time += step_) series.time.push_back(time);
    for (std::size_t i = 0; i < metrics_.size(); ++i) {
      series.metrics.push_back(to_metric(metrics_[i], std::exchange(aggregates_[i], {})));
    }
    return series;
  }

 private:
  /// Clamped, since a damaged page can hold any key.
  std::size_t bucket_of(WallTime time) const {
    return std::min(static_cast<std::size_t>((time - start_) / step_), count_ - 1);
  }

  std::string select_sql(std::size_t tier) const {
    std::string columns = tier == kSamples ? "key" : "key, samples";
    for (const std::size_t metric : metrics_) {
      columns += metric == kEnergyMetric ? ", energy" : gauge_columns(kGauges[metric], tier);
    }
    return fmt::format("SELECT {} FROM {} WHERE key >= ? AND key < ? AND key % {} = ?", columns, kTiers[tier].table,
                       kKeysPerMillisecond);
  }

  static Series::Metric to_metric(std::size_t index, const std::vector<Aggregate>& aggregates) {
    Series::Metric metric{.name = std::string(kSeriesMetricNames[index])};
    for (auto* values : {&metric.avg, &metric.min, &metric.max}) values->resize(aggregates.size());
    for (std::size_t i = 0; i < aggregates.size(); ++i) {
      const Aggregate& aggregate = aggregates[i];
      if (aggregate.count == 0) continue;
      const auto sum = static_cast<double>(aggregate.sum);
      if (index == kEnergyMetric) {
        metric.avg[i] = metric.min[i] = metric.max[i] = sum / kMillijoulesPerJoule;
      } else {
        const double per_unit = kGauges[index].column.steps_per_unit;
        metric.avg[i] = sum / static_cast<double>(aggregate.count) / per_unit;
        metric.min[i] = static_cast<double>(aggregate.min) / per_unit;
        metric.max[i] = static_cast<double>(aggregate.max) / per_unit;
      }
    }
    return metric;
  }

  std::vector<std::size_t> metrics_;
  WallTime start_;
  Duration step_;
  std::size_t count_;
  std::vector<std::vector<Aggregate>> aggregates_;
};

/// The numbers of `gpu` if it has been sampled since the start, and otherwise of the card last stored under `id`.
std::vector<std::int64_t> find_card_numbers(Database& database, const std::string& id, const Gpu* gpu) {
  Statement rows(database, "SELECT number, model, simulated FROM card_rows WHERE id = ? ORDER BY arrival DESC");
  auto wanted = gpu != nullptr ? std::optional(std::pair<std::string, bool>(gpu->model, gpu->simulated)) : std::nullopt;
  std::vector<std::int64_t> numbers;
  for (rows.with(id); rows.next();) {
    const std::pair card(rows.text(1), rows.integer(2) != 0);
    if (!wanted) wanted = card;
    if (card == *wanted) numbers.push_back(rows.integer(0));
  }
  return numbers;
}

}  // namespace

Result<Series> read_series(const HistoryView& view, const SeriesQuery& query) {
  auto metrics = find_metrics(query.metrics);
  if (!metrics) return metrics.error();
  if (query.from >= query.to) {
    return bad_input(fmt::format("from ({}) must be before to ({})", format_time(query.from), format_time(query.to)));
  }
  if (query.step && *query.step <= 0ms) return bad_input("step must be at least 1ms");

  const Duration step = choose_step(view.marks, query);
  Buckets buckets(query, step, std::move(*metrics));
  const auto& cards = view.waiting.cards;
  const auto card =
      std::find_if(cards.begin(), cards.end(), [&](auto& c) { return c.present && c.gpu->id == query.gpu; });
  for (const SampleRow& row : view.waiting.samples) {
    if (card != cards.end() && same_card(*cards[static_cast<std::size_t>(row.card)].gpu, *card->gpu)) buckets.add(row);
  }
  if (view.database == nullptr) return std::move(buckets).finish();

  for (const std::int64_t number :
       find_card_numbers(*view.database, query.gpu, card == cards.end() ? nullptr : card->gpu.get())) {
    for (const Segment& segment : cover(view.marks, tier_for(step), query.from, query.to)) {
      buckets.add(*view.database, number, segment);
    }
  }
  return std::move(buckets).finish();
}

}  // namespace gpuwatt::store
