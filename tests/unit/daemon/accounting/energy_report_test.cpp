#include "daemon/accounting/energy_report.hpp"

#include <random>

#include "common/units.hpp"
#include "daemon/history/usage.hpp"
#include "tests/unit/daemon/history/history_fixture.hpp"

namespace gpuwatt {
namespace {

class Accounts : public HistoryFixture {
 protected:
  static Share share_of(const std::string& user, const std::string& job = "", double ratio = 1) {
    return {{GroupKind::named, user, "train.py", job}, ratio};
  }

  /// A sample of 1 kWh each `interval`.
  void use(const std::vector<Share>& shares, Duration span, Duration interval = 1min) {
    for (Duration done{}; done < span; done += interval) {
      history->append(card, {.time = wall, .energy_joules = kJoulesPerKilowattHour}, shares);
      pass(interval);
    }
  }

  std::map<std::string, EnergyGroup> groups(Duration from, Duration to, Grouping grouping = Grouping::user) const {
    const auto report = report_energy(
        *history, prices, {.from = kMidnight + from, .to = kMidnight + to, .group = grouping, .limit = 1000});
    if (!report) throw std::runtime_error(report.error().message());
    std::map<std::string, EnergyGroup> by_name;
    double kwh = 0;
    for (const EnergyGroup& group : *report->groups) kwh += (by_name[group.name] = group).kwh;
    EXPECT_NEAR(kwh, report->total_kwh.value_or(0), 1e-6);
    return by_name;
  }

  Prices prices{.rates = {{WallTime::min(), 1}}};
};

TEST_F(Accounts, RandomRangesAddUpAndWhatIsNotEstimatedIsTheTruth) {
  std::minstd_rand random(14);
  start({.samples = 3h, .minutes = 6h});
  std::vector<std::string> user_by_minute;
  while (user_by_minute.size() < 600) {
    const std::string user(1, static_cast<char>('a' + random() % 4));
    const int minutes = 1 + static_cast<int>(random() % 25);
    use({share_of(user)}, minutes * 1min);
    user_by_minute.insert(user_by_minute.end(), minutes, user);
    if (random() % 3 == 0) flush();
  }
  int exact = 0;
  for (int round = 0; round < 200; ++round) {
    // Of the first hours only quarters are left.
    const int unit = round % 2 == 0 ? 15 : 1;
    const int from = unit == 1 ? 300 + static_cast<int>(random() % 200) : 15 * static_cast<int>(random() % 30);
    const int to = from + unit * (1 + static_cast<int>(random() % (100 / unit)));
    for (const auto& [name, group] : groups(from * 1min, to * 1min)) {
      ASSERT_NE(name, "unknown");
      ASSERT_TRUE(unit == 1 || !group.estimated);
      if (group.estimated) continue;
      ++exact;
      const auto truth = std::count(user_by_minute.begin() + from, user_by_minute.begin() + to, name);
      ASSERT_NEAR(group.kwh, static_cast<double>(truth), 1e-6) << name << " from " << from << " to " << to;
    }
  }
  EXPECT_GT(exact, 300);
}

TEST_F(Accounts, EachUserPaysThePriceOfTheirOwnTime) {
  start();
  prices.tariffs[kMidnight] = {{0.1, {.from = 22min, .to = 2h}}};
  prices.dated = std::make_shared<std::vector<PriceSpan>>(1, PriceSpan{kMidnight + 45min, kMidnight + 1h, -2});
  use({share_of("ann")}, 30min);
  use({share_of("bo")}, 30min);
  auto found = groups(0h, 1h);
  EXPECT_DOUBLE_EQ(*found["ann"].cost, 22 + 8 * 0.1);
  EXPECT_DOUBLE_EQ(*found["bo"].cost, 15 * 0.1 - 15 * 2);

  Job job;
  job.gpus = {card->id};
  job.energy_joules = 30 * kJoulesPerKilowattHour;
  job.started = kMidnight;
  job.ended = kMidnight + 30min;
  EXPECT_DOUBLE_EQ(*job_cost(job, prices, &*history), 22 + 8 * 0.1);
  EXPECT_EQ(job_cost(job, prices, nullptr), std::nullopt);
}

TEST_F(Accounts, ABoundInsideAnExpiredQuarterMakesNothingUnknown) {
  start({.samples = 1h, .minutes = 1h});
  use({share_of("ann")}, 10min);
  use({share_of("bo")}, 4h);
  flush();
  EXPECT_EQ(history->exact_range(kMidnight + 1min, kMidnight + 7min)->second, kMidnight + 15min);
  auto found = groups(0h, 7min);
  EXPECT_EQ(found.size(), 2);
  EXPECT_EQ(found["bo"].kwh, 5);
}

TEST_F(Accounts, ThirdsAddUpToTheMillijoule) {
  start();
  const std::vector thirds{share_of("a", "", 1. / 3), share_of("b", "", 1. / 3), share_of("c", "", 1. / 3)};
  history->append(card, {.time = wall, .energy_joules = 0.1}, thirds);
  flush();
  EXPECT_EQ(sql("SELECT group_concat(energy_joules) FROM accounts"), "0.033,0.034,0.033");
}

TEST_F(Accounts, AFloodOfJobsIsStoredUnderItsUser) {
  start();
  for (int job = 0; job < 300; ++job) use({share_of("ann", std::to_string(job))}, 1s, 1s);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM accounts"), std::to_string(store::kMaxUsageRowsPerHour + 1));
  EXPECT_EQ(groups(0h, 1h)["ann"].kwh, 300);
  EXPECT_EQ(groups(0h, 1h, Grouping::job)["other"].kwh, 100);
}

TEST_F(Accounts, TheyExpireWithTheHours) {
  start({.samples = 1h, .minutes = 1h, .hours = 2h});
  use({share_of("ann")}, 5h);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM accounts"), "2");
}

}  // namespace
}  // namespace gpuwatt
