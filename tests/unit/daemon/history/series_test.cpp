#include <cmath>
#include <random>

#include "daemon/history/backlog.hpp"
#include "daemon/history/ranges.hpp"
#include "tests/unit/daemon/history/history_fixture.hpp"

namespace gpuwatt {
namespace {

using HistorySeries = HistoryFixture;
using Values = std::vector<std::optional<double>>;

TEST_F(HistorySeries, EveryMetricComesBackInItsNaturalUnit) {
  const std::vector<std::tuple<std::string, std::string, double>> expected{
      {"busy_percent", "busy_percent", 97},
      {"memory_busy_percent", "memory_busy_percent", 61},
      {"power_watts", "power_watts", 209.25},
      {"power_cap_watts", "power_cap_watts", 210},
      {"temperature_celsius.edge", "edge_celsius", -5.5},
      {"temperature_celsius.junction", "junction_celsius", 70},
      {"temperature_celsius.memory", "memory_celsius", 58},
      {"core_clock_mhz", "core_clock_mhz", 2688},
      {"memory_clock_mhz", "memory_clock_mhz", 1258},
      {"fan_rpm", "fan_rpm", 0},
      {"fan_percent", "fan_percent", 31},
      {"voltage_volts", "voltage_volts", 0.95},
      {"vram_used_bytes", "vram_used_bytes", 19'481'526'272},
      {"energy_joules", "energy_joules", 209.125}};
  start();
  history->append(
      card, {wall, {97, 61, 209.25, {}, {{-5.5, 70, 58}}, 2688, 1258, 0, 31, 0.95, 19'481'526'272}, 210, 209.125});
  for (int restarts = 0; restarts < 2; ++restarts, start()) {
    for (const auto& [metric, column, value] : expected) {
      for (const Duration step : std::initializer_list<Duration>{1s, 1min, 15min, 1h}) {
        const auto got = series(metric, kMidnight, kMidnight + step, step).metrics.at(0);
        EXPECT_TRUE(got.avg == Values{value} && got.min == got.avg && got.max == got.avg) << metric;
      }
    }
  }
  for (const auto& [metric, column, value] : expected) {
    for (const char* view : {"samples", "minutes", "hours"}) {
      EXPECT_EQ(std::stod(sql("SELECT " + column + " FROM " + view)), value) << view << "." << column;
    }
  }
}

TEST_F(HistorySeries, AClockLimitIsKeptAtEveryStep) {
  start();
  history->append(card, {.time = wall, .cap_watts = 261, .clock_limit_mhz = 1775, .clock_target_watts = 210});
  for (int restarts = 0; restarts < 2; ++restarts, start()) {
    for (const Duration step : std::initializer_list<Duration>{1s, 1min, 15min, 1h}) {
      EXPECT_EQ(series("clock_limit_mhz", kMidnight, kMidnight + step, step).metrics.at(0).avg, Values{1775});
      EXPECT_EQ(series("clock_target_watts", kMidnight, kMidnight + step, step).metrics.at(0).avg, Values{210});
    }
  }
  EXPECT_EQ(sql("SELECT clock_limit_mhz || ' ' || clock_target_watts FROM clock_limits"), "1775 210");
}

TEST_F(HistorySeries, BucketsAreAlignedAndHoldOnlyTheRange) {
  start();
  draw(card, 100, 15s);
  draw(card, 200, 5s);
  pass(10s);
  draw(card, 50, 2s);
  draw(card, 999, 5s);
  flush();
  const Series got = series("power_watts", kMidnight + 3s, kMidnight + 32s, 10s);
  EXPECT_EQ(got.time, (std::vector{kMidnight, kMidnight + 10s, kMidnight + 20s, kMidnight + 30s}));
  EXPECT_EQ(got.metrics[0].avg, (Values{100, 150, std::nullopt, 50}));
  EXPECT_EQ(got.metrics[0].min, (Values{100, 100, std::nullopt, 50}));
  EXPECT_EQ(got.metrics[0].max, (Values{100, 200, std::nullopt, 50}));
  EXPECT_EQ(series("energy_joules", kMidnight + 3s, kMidnight + 32s, 1h).metrics[0].avg, Values{2300});
}

TEST_F(HistorySeries, SamplesOfASleepingCardDoNotDiluteTheMean) {
  start();
  draw(card, 100, 10s);
  history->append(card, {wall, {.vram_used_bytes = 8192}});
  history->append(card, {kMidnight + 20s, {.power_watts = std::nan("")}, {}, -1});
  history->append(card, {kMidnight + 1min, {.vram_used_bytes = 4096}});
  start();
  EXPECT_EQ(series("power_watts", kMidnight, kMidnight + 2min, 1min).metrics[0].avg, (Values{100, std::nullopt}));
  EXPECT_EQ(series("energy_joules", kMidnight, kMidnight + 2min, 1min).metrics[0].avg, (Values{1000, std::nullopt}));
  EXPECT_EQ(sql("SELECT power_watts || ' ' || vram_used_bytes FROM hours"), "100.0 6144.0");
}

TEST_F(HistorySeries, AnyRangeAddsUpToItsSamplesThroughRestartsAndClockSteps) {
  std::mt19937 random(7);
  const auto up_to = [&](Duration most) { return Duration(random() % most.count()); };
  std::vector<std::pair<WallTime, double>> truth;
  const auto other = make_card("0000:04:00.0");
  start();
  for (int i = 1; i <= 4'000; ++i) {
    truth.emplace_back(wall, random() % 400);
    history->append(card, {wall, {}, {}, truth.back().second});
    history->append(other, {wall, {}, {}, 0.0});
    pass(100ms + up_to(8s));
    if (i % 97 == 0) flush();
    if (i % 701 == 0) start();
    if (i == 1'500) wall = wall.load() - 1h;
    if (i == 3'000) wall = wall.load() + 1h;
  }
  for (int i = 0; i < 100; ++i) {
    const WallTime from = kMidnight + up_to(4h);
    const WallTime to = from + 1ms + up_to(i % 2 == 0 ? Duration(4h) : 3min);
    double expected = 0;
    for (const auto& [time, energy] : truth) expected += time >= from && time < to ? energy : 0;
    EXPECT_EQ(joules(from, to), expected);
    for (const Duration step : std::initializer_list<Duration>{7s, 2min, 30min, 1h}) {
      const Series got = series("energy_joules", from, to, step);
      double sum = 0;
      for (const auto& energy : got.metrics[0].avg) sum += energy.value_or(0);
      EXPECT_EQ(sum, expected);
    }
  }
  history.reset();
  for (const std::string view : {"minutes", "hours"}) {
    EXPECT_EQ(sql("SELECT sum(energy_joules) FROM " + view), sql("SELECT sum(energy_joules) FROM samples"));
    EXPECT_EQ(sql("SELECT sum(samples) FROM " + view), "8000");
  }
}

TEST_F(HistorySeries, ARepeatedMillisecondKeepsBothSamples) {
  start();
  draw(card, 100, 2min);
  flush();
  wall = kMidnight;
  draw(card, 200, 2min);
  start();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "240");
  EXPECT_EQ(joules(), 120 * 300);
}

TEST_F(HistorySeries, QueriesNeitherMissNorRepeatWhatIsBeingCommitted) {
  start({}, 1ms);
  for (int seconds = 1; seconds <= 500; ++seconds) {
    draw(card, 1, 1s);
    ASSERT_EQ(joules(), seconds);
  }
  EXPECT_TRUE(eventually([&] { return sql("SELECT count(*) FROM samples") == "500"; }));
}

TEST_F(HistorySeries, AnotherModelOrASimulationInTheSlotIsAnotherCard) {
  start();
  draw(card, 100, 1s);
  draw(make_card(card->id, "1002:744c"), 200, 1s);
  draw(make_card(card->id, card->model, true), 400, 1s);
  const auto power = [&] { return series("power_watts", kMidnight, kMidnight + 1h, 1h).metrics[0].avg; };
  EXPECT_EQ(power(), Values{400});
  start();
  EXPECT_EQ(power(), Values{400});
  draw(make_card(card->id), 100, 1s);
  EXPECT_EQ(power(), Values{100});
  start();
  EXPECT_EQ(power(), Values{100});

  const auto uses = history->energy({kMidnight, kMidnight + 1h, kMidnight + 2h});
  ASSERT_EQ(uses->size(), 3);
  for (const EnergyUse& use : *uses) EXPECT_EQ(use.joules, (Values{use.simulated ? 400 : 200, std::nullopt}));
}

TEST_F(HistorySeries, AnUnknownGpuHasOnlyGaps) {
  start();
  EXPECT_EQ(series("fan_rpm", kMidnight, kMidnight + 2s, 1s).metrics[0].max, Values(2));
}

TEST_F(HistorySeries, BadQueriesNameTheCause) {
  start();
  const auto error = [&](const SeriesQuery& query) { return history->series(query).error().message(); };
  EXPECT_EQ(error({"0", {"power_wats"}, kMidnight, kMidnight + 1h}),
            "unknown metric 'power_wats': did you mean 'power_watts'?");
  EXPECT_TRUE(error({"0", {}, kMidnight, kMidnight + 1h}).starts_with("name at least one metric"));
  EXPECT_TRUE(error({"0", {"fan_rpm"}, kMidnight, kMidnight}).starts_with("from ("));
  EXPECT_TRUE(error({"0", {"fan_rpm"}, kMidnight, kMidnight + 1h, 0s}).starts_with("step"));
  EXPECT_EQ(history->energy({kMidnight + 1h, kMidnight}).error().fault, Fault::bad_input);
}

TEST_F(HistorySeries, StepsAreRoundedUpOnlyForAReason) {
  const auto step = [](Duration range, std::optional<Duration> asked, store::Watermarks marks = {}) {
    return format_duration(store::choose_step(marks, {.from = kMidnight - range, .to = kMidnight, .step = asked}));
  };
  EXPECT_EQ(step(1min, {}), "1s");
  EXPECT_EQ(step(1h, {}), "4s");
  EXPECT_EQ(step(7 * 24h, {}), "10m");
  EXPECT_EQ(step(365 * 24h, {}), "9h");
  EXPECT_EQ(step(1min, 100ms), "100ms");
  EXPECT_EQ(step(1h, 90s), "1m30s");
  EXPECT_EQ(step(24h, 10s), "10s");
  EXPECT_EQ(step(10'000s, 1s), "1s");
  EXPECT_EQ(step(10'001s, 1s), "2s");
  EXPECT_EQ(step(24h, 87s), "2m");
  EXPECT_EQ(step(1h, 10s, {kMidnight, {kMidnight - 30min}}), "1m");
  EXPECT_EQ(step(5h, 10s, {kMidnight, {kMidnight, kMidnight - 1h, kMidnight - 1h}}), "1h");
}

TEST_F(HistorySeries, AFullBacklogIsThinnedAndKeepsItsEnergy) {
  start();
  const auto other = make_card("0000:04:00.0");
  for (std::size_t i = 0; i < store::Backlog::kMaxSamples; ++i) {
    draw(card, 3, 1s);
    draw(other, 1, 1s);
  }
  flush();
  EXPECT_LE(std::stoul(sql("SELECT count(*) FROM samples")), store::Backlog::kMaxSamples);
  EXPECT_EQ(sql("SELECT sum(energy_joules) FROM samples WHERE gpu = '0000:03:00.0'"), "98304.0");
  EXPECT_EQ(joules(), 4 * store::Backlog::kMaxSamples);
}

}  // namespace
}  // namespace gpuwatt
