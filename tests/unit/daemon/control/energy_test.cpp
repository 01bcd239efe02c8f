#include <gtest/gtest.h>

#include <random>

#include "collectors/energy_meter.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "daemon/history/history.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {
namespace {

Sample drawing(std::optional<double> watts, std::optional<double> counter_joules = {}) {
  return {.power_watts = watts, .card_energy_joules = counter_joules};
}

TEST(EnergyMeter, IntegratesButNeverAcrossAGap) {
  EnergyMeter meter(1s);
  EXPECT_EQ(meter.add(0s, drawing({})), std::nullopt);
  EXPECT_EQ(meter.total_joules(), std::nullopt);
  EXPECT_EQ(meter.add(1s, drawing(100)), std::nullopt);
  EXPECT_EQ(meter.add(3s, drawing(200)), 300);
  EXPECT_EQ(meter.add(33s, drawing(200)), std::nullopt);
  meter.interrupt();
  EXPECT_EQ(meter.add(34s, drawing(200)), std::nullopt);
  EXPECT_EQ(meter.total_joules(), 300);
}

TEST(EnergyMeter, PrefersTheCounterAndStartsAtZero) {
  EnergyMeter meter(100ms);
  meter.add(0ms, drawing(100, 5000));
  meter.add(100ms, drawing(100, 5000));  // Counters move in steps.
  meter.add(200ms, drawing(100, 5025));
  EXPECT_EQ(meter.total_joules(), 25);
}

TEST(EnergyMeter, IntegratesWhileTheCounterIsFrozenAndLosesNothing) {
  EnergyMeter meter(1s);
  for (int second = 0; second <= 10; ++second) meter.add(second * 1s, drawing(100, 5000));
  EXPECT_EQ(meter.total_joules(), 1000);
  EXPECT_EQ(meter.add(11s, drawing(100, 6100)), 100);
}

TEST(EnergyMeter, SurvivesACounterThatRestartsOrLeaps) {
  EnergyMeter meter(1s);
  meter.add(0s, drawing(100, 5000));
  EXPECT_EQ(meter.add(1s, drawing(100, 20)), 100);
  EXPECT_EQ(meter.add(2s, drawing(100, 1e12)), 100);
  EXPECT_EQ(meter.add(3s, drawing(100, 1e12 + 90)), 90);
}

/// 197 s of an H100's power readings and energy counter, at 10 Hz.
class RealTrace : public testing::Test {
 protected:
  struct Row {
    Duration time;
    double watts, counter_joules;
  };

  void SetUp() override {
    const char* const folder = std::getenv("GPUWATT_REFERENCE");
    const auto text =
        read_file(std::string(folder != nullptr ? folder : DEFAULT_REFERENCE) + "/traces/h100-training.csv");
    if (!text) GTEST_SKIP() << "no reference data (GPUWATT_REFERENCE)";
    for (const auto line : split(trim(*text), '\n')) {
      const auto cells = split(line, ',');
      if (const auto time = parse_integer(cells[0]))
        rows_.push_back({Duration(*time), *parse_number(cells[4]) / 1000, *parse_number(cells[5]) / 1000});
    }
  }

  /// Rows from 0.1 to 2 s apart.
  std::vector<Row> irregular_rows(unsigned seed) const {
    std::mt19937 random(seed);
    std::vector<Row> picked;
    for (std::size_t row = 0; row < rows_.size(); row += 1 + random() % 20) picked.push_back(rows_[row]);
    return picked;
  }

  std::vector<Row> rows_;
};

TEST_F(RealTrace, IntegratedEnergyIsWithinOnePercentOfTheCounter) {
  double worst = 0;
  for (unsigned seed = 1; seed <= 100; ++seed) {
    const auto rows = irregular_rows(seed);
    EnergyMeter meter(1s);
    for (const Row& row : rows) meter.add(row.time, drawing(row.watts));
    worst = std::max(worst,
                     std::abs(*meter.total_joules() / (rows.back().counter_joules - rows.front().counter_joules) - 1));
  }
  RecordProperty("worst_percent", std::to_string(100 * worst));
  EXPECT_LT(worst, 0.01);
}

TEST_F(RealTrace, ACutAddsNothingAndShowsAsAGapAndRollUpsAddUp) {
  const TempFolder folder;
  History history(folder / "gpuwatt.db", {});
  const auto gpu = std::make_shared<const Gpu>(Gpu{.id = "h100"});
  const WallTime start = std::chrono::floor<std::chrono::hours>(Instant::now().wall) - 1h;
  EnergyMeter meter(1s);
  double counted_joules = 0;
  std::optional<Row> previous;
  for (const Row& row : irregular_rows(1)) {
    if (row.time >= 90s && row.time < 120s) {
      previous.reset();
      continue;
    }
    history.append(gpu, {start + row.time, drawing(row.watts), {}, meter.add(row.time, drawing(row.watts))});
    if (previous) counted_joules += row.counter_joules - previous->counter_joules;
    previous = row;
  }
  ASSERT_TRUE(history.flush());
  EXPECT_NEAR(*meter.total_joules(), counted_joules, counted_joules / 100);
  EXPECT_EQ(history.series({"h100", {"power_watts"}, start + 90s, start + 120s, 10s})->metrics[0].avg,
            std::vector<std::optional<double>>(3));
  for (const Duration step : {Duration(1s), Duration(1min), Duration(1h)}) {
    const auto series = history.series({"h100", {"energy_joules"}, start, start + 1h, step});
    double stored_joules = 0;
    for (const auto joules : series->metrics[0].avg) stored_joules += joules.value_or(0);
    EXPECT_NEAR(stored_joules, *meter.total_joules(), 1) << format_duration(step);
  }
}

}  // namespace
}  // namespace gpuwatt
