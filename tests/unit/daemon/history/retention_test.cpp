#include "daemon/history/retention.hpp"

#include "tests/unit/daemon/history/history_fixture.hpp"

namespace gpuwatt {
namespace {

using HistoryRetention = HistoryFixture;

TEST_F(HistoryRetention, EachTierExpiresAtItsAgeAndTotalsStay) {
  start({.samples = 1h, .minutes = 3h});
  draw(card, 100, 6h, 10s);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "360");
  EXPECT_EQ(sql("SELECT count(*) FROM minutes"), "179");
  EXPECT_EQ(sql("SELECT count(*) FROM hours"), "6");
  EXPECT_EQ(joules(), 100 * 6 * 3600);
  EXPECT_EQ(series("power_watts", wall.load() - 1h, wall, 10s).step, 10s);
  EXPECT_EQ(series("power_watts", wall.load() - 2h, wall, 10s).step, 1min);
  const Series oldest = series("power_watts", kMidnight + 10min, wall, 10s);
  EXPECT_EQ(oldest.step, 1h);
  EXPECT_EQ(oldest.metrics[0].avg, std::vector<std::optional<double>>(6, 100));

  history->set_retention({.samples = 1h, .minutes = 1min, .hours = 2h});
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM minutes"), "59");
  EXPECT_EQ(joules(), 100 * 2 * 3600);
}

TEST_F(HistoryRetention, AMidnightOnAQuarterHourStaysExactWhenOnlyHoursAreLeft) {
  start({.samples = 1h, .minutes = 1h});
  draw(card, 100, 45min, 1min);
  draw(card, 200, 5h, 1min);
  flush();
  const auto uses = history->energy({kMidnight, kMidnight + 30min, kMidnight + 45min, kMidnight + 90min});
  EXPECT_EQ(uses->at(0).joules, (std::vector<std::optional<double>>{100 * 1800, 100 * 900, 200 * 2700}));
  EXPECT_EQ(joules({}, kMidnight + 7min) + joules(kMidnight + 7min), joules());
}

TEST_F(HistoryRetention, TheSizeLimitTakesOldSamplesFirstAndShrinksTheFile) {
  constexpr std::int64_t kLimit = 512 * kKibibyte;
  start();
  draw(card, 100, 8h);
  flush();
  ASSERT_GT(history->size_bytes(), kLimit);
  history->set_retention({.max_bytes = kLimit});
  flush();
  history.reset();
  EXPECT_LE(std::filesystem::file_size(path), kLimit);
  EXPECT_GT(std::stoi(sql("SELECT count(*) FROM samples")), 1800);
  EXPECT_EQ(sql("SELECT count(*) FROM minutes"), "480");
  EXPECT_EQ(sql("PRAGMA integrity_check"), "ok");
}

TEST_F(HistoryRetention, AClockSetForwardDeletesNothingUntilItHasStood) {
  start({.samples = 12h});
  draw(card, 100, 1h, 10s);
  flush();
  wall = wall.load() + 20h;
  draw(card, 100, 1h, 10s);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "720");
  pass(store::RetentionClock::kProbation);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "360");
}

TEST_F(HistoryRetention, AStartInAFarOffYearDeletesNothing) {
  start();
  draw(card, 100, 10min);
  history.reset();
  wall = wall.load() + 70 * 365 * 24h;
  start();
  draw(card, 100, 2min);
  flush();
  wall = kMidnight + 20min;
  draw(card, 100, 2min);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "840");
  EXPECT_EQ(joules(kMidnight, kMidnight + 1h), 100 * 720);
}

TEST_F(HistoryRetention, EventsAndReportsAreBounded) {
  start({.max_bytes = 200'000});
  for (int i = 0; i < 150; ++i) history->add_event({.time = wall, .type = EventType::cap_set});
  for (int i = 0; i < 15; ++i) ASSERT_TRUE(history->add_report(ReportKind::job, wall, "{}"));
  flush();
  EXPECT_EQ(sql("SELECT min(id) || ' ' || max(id) FROM events"), "51 150");
  EXPECT_EQ(sql("SELECT min(id) || ' ' || max(id) FROM reports"), "6 15");

  history->set_retention({.samples = 1h, .minutes = 1h, .hours = 1h});
  pass(2h);
  flush();
  EXPECT_EQ(sql("SELECT group_concat(id) FROM events"), "150");
}

}  // namespace
}  // namespace gpuwatt
