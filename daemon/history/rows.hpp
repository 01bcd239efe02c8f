#pragma once

// The tables of format_*.sql as the code sees them.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

#include "daemon/history/records.hpp"
#include "daemon/history/sqlite.hpp"

namespace gpuwatt::store {

/// What is stored of the setpoints, which are not part of a Sample.
inline constexpr auto kSetpoints = std::to_array<std::pair<Sensor, std::optional<int> SampleRecord::*>>({
    {{.name = "power_cap_watts", .column = {"cap"}}, &SampleRecord::cap_watts},
    {{.name = "clock_limit_mhz", .column = {"clock_limit"}}, &SampleRecord::clock_limit_mhz},
    {{.name = "clock_target_watts", .column = {"clock_target"}}, &SampleRecord::clock_target_watts},
});

/// What the history stores: each sensor that has a column, and then the setpoints.
inline constexpr auto kGauges = [] {
  constexpr auto kStored = [](const Sensor& sensor) { return !sensor.column.name.empty(); };
  std::array<Sensor, std::ranges::count_if(kSensors, kStored) + kSetpoints.size()> gauges{};
  auto* next = std::ranges::copy_if(kSensors, gauges.data(), kStored).out;
  for (const auto& setpoint : kSetpoints) *next++ = setpoint.first;
  return gauges;
}();
inline constexpr double kMillijoulesPerJoule = 1000;
inline constexpr double kMicrosecondsPerSecond = 1e6;

/// What the history adds up. Each is a column of every tier, and the hours have four more for their quarters.
enum AmountIndex : std::size_t { kEnergy, kSaved, kLost, kCovered };
inline constexpr std::array<std::string_view, 4> kAmounts{"energy", "saved", "lost", "covered"};
using Amounts = std::array<Integer, kAmounts.size()>;

/// A resolution at which the history is kept.
struct Tier {
  std::string_view table;
  Duration span;
};

enum TierIndex : std::size_t { kSamples, kMinutes, kQuarters, kHours };
inline constexpr std::array<Tier, 4> kTiers{
    {{"sample_rows", 1ms}, {"minute_rows", 1min}, {"quarter_rows", 15min}, {"hour_rows", 1h}}};

inline WallTime floor_to(WallTime time, Duration span) {
  return time - (time.time_since_epoch() % span + span) % span;
}

inline WallTime ceil_to(WallTime time, Duration span) {
  return floor_to(time + span - 1ms, span);
}

inline std::int64_t unix_ms(WallTime time) {
  return time.time_since_epoch().count();
}

inline constexpr std::int64_t kKeysPerMillisecond = 1000;

inline std::int64_t key_of(WallTime time, std::int64_t card_number = 0) {
  return unix_ms(time) * kKeysPerMillisecond + card_number;
}

inline WallTime time_of(std::int64_t key) {
  return WallTime(Duration(key / kKeysPerMillisecond));
}

inline std::int64_t card_of(std::int64_t key) {
  return key % kKeysPerMillisecond;
}

/// A sample in stored units. It is compact, since an hour of these may have to wait in memory.
struct SampleRow {
  static constexpr std::int32_t kUnknown = std::numeric_limits<std::int32_t>::min();

  WallTime time;
  std::array<std::int64_t, kAmounts.size()> amounts{kUnknown, kUnknown, kUnknown, kUnknown};
  std::int32_t card = 0;  ///< A position in its Batch's cards.
  std::int32_t throttle = kUnknown;
  std::array<std::int32_t, kGauges.size()> gauges{};

  Amounts known_amounts() const;
};

/// A stretch of time in which a card was measured throughout, or rested throughout.
struct Watch {
  static constexpr Duration kLongest = 24h;

  std::int32_t card = 0;  ///< A position in its Batch's cards.
  bool resting = false;
  WallTime from;
  WallTime to;
};

/// What one account used of one card within one hour.
struct UsageRow {
  std::int32_t card = 0;  ///< A position in its Batch's cards.
  Account account;
  WallTime first;  ///< The time of its first sample.
  WallTime last;
  std::array<std::int64_t, 4> energy{};  ///< By quarter.
  Groupings estimated;

  WallTime hour() const { return floor_to(first, 1h); }
};

/// A value that is not finite, or does not fit, becomes unknown.
SampleRow to_row(const SampleRecord& record);

inline Integer known(std::int64_t value) {
  return value == SampleRow::kUnknown ? Integer() : value;
}

/// Adds to a sum that stays unknown until something known is added.
inline void add_to(Integer& sum, Integer value) {
  if (value) sum = sum.value_or(0) + *value;
}

inline void add_to(Amounts& sums, const Amounts& values) {
  for (std::size_t i = 0; i < sums.size(); ++i) add_to(sums[i], values[i]);
}

/// The amounts' columns, each after a comma. Those of an hour's first quarter have the suffix "_0".
std::string amount_columns(std::string_view suffix = {});
std::string quarter_columns();
/// From those columns, which start at `column`. That is left after them.
Amounts read_amounts(const Statement& row, int& column);

/// One gauge over some samples.
struct Aggregate {
  std::int64_t count = 0;
  std::int64_t sum = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;

  static Aggregate of(Integer value) { return value ? Aggregate{1, *value, *value, *value} : Aggregate{}; }
  /// From the four columns that start at `column`, in a roll-up of `samples` samples.
  static Aggregate read(const Statement& row, int column, std::int64_t samples);
  void bind(Statement& row, std::int64_t samples) const;
  void add(const Aggregate& other);
};

/// A gauge's one column in the samples, or its four in a roll-up, each after a comma.
std::string gauge_columns(const Sensor& gauge, std::size_t tier);
std::string all_gauge_columns(std::size_t tier);

/// A statement that inserts `columns`, which are separated by commas.
std::string insert_sql(std::string_view verb, std::string_view table, std::string_view columns);

struct Watermarks {
  WallTime rolled_until;
  std::array<WallTime, kTiers.size()> complete_from{};

  static Watermarks read(Database& database);
  void write(Database& database) const;
};

}  // namespace gpuwatt::store
