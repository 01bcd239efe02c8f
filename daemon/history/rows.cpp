#include "daemon/history/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gpuwatt::store {
namespace {

constexpr double kMaxJoulesInASample = 1e12;

std::int32_t to_steps(std::optional<double> value, double per_unit) {
  const bool fits = value && std::abs(*value * per_unit) < std::numeric_limits<std::int32_t>::max();
  return fits ? static_cast<std::int32_t>(std::lround(*value * per_unit)) : SampleRow::kUnknown;
}

}  // namespace

SampleRow to_row(const SampleRecord& record) {
  const Sample& sample = record.sample;
  SampleRow row{.time = std::max(record.time, WallTime())};
  for (std::size_t i = 0; i < kGauges.size(); ++i) {
    constexpr std::size_t kSensorCount = kGauges.size() - kSetpoints.size();
    const auto value =
        i < kSensorCount ? kGauges[i].get(sample) : std::optional<double>(record.*kSetpoints[i - kSensorCount].second);
    row.gauges[i] = to_steps(value, kGauges[i].column.steps_per_unit);
  }
  if (sample.throttled_by) row.throttle = static_cast<std::int32_t>(sample.throttled_by->to_ulong());
  if (const auto joules = record.energy_joules; joules && *joules >= 0 && *joules < kMaxJoulesInASample) {
    row.amounts[kEnergy] = std::llround(*joules * kMillijoulesPerJoule);
  }
  const auto& saving = record.saving;
  if (saving && known(row.amounts[kEnergy]) &&
      std::abs(saving->joules) + std::abs(saving->lost_seconds) < kMaxJoulesInASample) {
    row.amounts[kSaved] = std::llround(saving->joules * kMillijoulesPerJoule);
    row.amounts[kLost] = std::llround(saving->lost_seconds * kMicrosecondsPerSecond);
    row.amounts[kCovered] = row.amounts[kEnergy];
  }
  return row;
}

Amounts SampleRow::known_amounts() const {
  Amounts values;
  std::ranges::transform(amounts, values.begin(), known);
  return values;
}

std::string amount_columns(std::string_view suffix) {
  std::string columns;
  for (const std::string_view name : kAmounts) columns += fmt::format(", {}{}", name, suffix);
  return columns;
}

std::string quarter_columns() {
  return amount_columns("_0") + amount_columns("_1") + amount_columns("_2") + amount_columns("_3");
}

Amounts read_amounts(const Statement& row, int& column) {
  Amounts amounts;
  for (Integer& amount : amounts) amount = row.optional(column++);
  return amounts;
}

Aggregate Aggregate::read(const Statement& row, int column, std::int64_t samples) {
  const Integer least = row.optional(column);
  if (!least) return {};
  const std::int64_t present = samples - row.integer(column + 3);
  return {present, *least * present + row.integer(column + 2), *least, *least + row.integer(column + 1)};
}

void Aggregate::bind(Statement& row, std::int64_t samples) const {
  for (const std::int64_t value : {min, max - min, sum - min * count, samples - count}) {
    row.bind(count > 0 ? value : Integer());
  }
}

void Aggregate::add(const Aggregate& other) {
  if (other.count == 0) return;
  min = count == 0 ? other.min : std::min(min, other.min);
  max = count == 0 ? other.max : std::max(max, other.max);
  count += other.count;
  sum += other.sum;
}

std::string gauge_columns(const Sensor& gauge, std::size_t tier) {
  if (tier == kSamples) return fmt::format(", {}", gauge.column.name);
  return fmt::format(", {0}_min, {0}_spread, {0}_excess, {0}_missing", gauge.column.name);
}

std::string all_gauge_columns(std::size_t tier) {
  std::string columns;
  for (const Sensor& gauge : kGauges) columns += gauge_columns(gauge, tier);
  return columns;
}

std::string insert_sql(std::string_view verb, std::string_view table, std::string_view columns) {
  std::string parameters = "?";
  for (const char character : columns) {
    if (character == ',') parameters += ",?";
  }
  return fmt::format("{} INTO {} ({}) VALUES ({})", verb, table, columns, parameters);
}

Watermarks Watermarks::read(Database& database) {
  Statement row(database, "SELECT samples_from, minutes_from, quarters_from, hours_from, rolled_until FROM mark_rows");
  Watermarks marks;
  if (!row.next()) return marks;
  int column = 0;
  for (WallTime& from : marks.complete_from) from = WallTime(Duration(row.integer(column++)));
  marks.rolled_until = WallTime(Duration(row.integer(column)));
  return marks;
}

void Watermarks::write(Database& database) const {
  Statement row(database,
                "UPDATE mark_rows SET samples_from = ?, minutes_from = ?, quarters_from = ?, hours_from = ?, "
                "rolled_until = ?");
  for (const WallTime from : complete_from) row.bind(unix_ms(from));
  row.bind(unix_ms(rolled_until));
  row.run();
}

}  // namespace gpuwatt::store
