#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "daemon/history/history.hpp"
#include "daemon/history/sqlite.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {

/// A History on a clock that the test moves. It commits when it is flushed or stopped.
class HistoryFixture : public testing::Test {
 protected:
  static constexpr WallTime kMidnight{std::chrono::seconds(1'798'156'800)};  // 2026-12-25T00:00:00Z

  void start(Retention retention = {}, Duration interval = 24h) {
    history.reset();
    history.emplace(path, retention, HistoryTiming{interval, interval, [this] { return Instant{wall, uptime}; }});
  }

  static std::shared_ptr<const Gpu> make_card(std::string id, std::string model = "1002:7551", bool simulated = false) {
    return std::make_shared<const Gpu>(Gpu{.id = std::move(id),
                                           .model = std::move(model),
                                           .name = "Radeon",
                                           .vendor = Vendor::amd,
                                           .simulated = simulated});
  }

  void pass(Duration span) {
    wall = wall.load() + span;
    uptime = uptime.load() + span;
  }

  /// Samples `gpu` at a steady power for `span`, while the clock runs.
  void draw(const std::shared_ptr<const Gpu>& gpu, double watts, Duration span, Duration interval = 1s) {
    for (Duration done{}; done < span; done += interval) {
      history->append(gpu, {wall, {.power_watts = watts}, 300, watts * to_seconds(interval)});
      pass(interval);
    }
  }

  void flush() {
    const Status flushed = history->flush();
    ASSERT_TRUE(flushed) << flushed.error().message();
  }

  Series series(const std::string& metric, WallTime from, WallTime to, std::optional<Duration> step = {}) const {
    auto result = history->series({card->id, {metric}, from, to, step});
    if (!result) throw std::runtime_error(result.error().message());
    return *result;
  }

  /// Of all cards.
  double joules(WallTime from = {}, WallTime to = kMidnight + 100 * 365 * 24h) const {
    const auto uses = history->energy({from, to});
    if (!uses) throw std::runtime_error(uses.error().message());
    double sum = 0;
    for (const EnergyUse& use : *uses) sum += use.joules.at(0).value_or(0);
    return sum;
  }

  /// The first value of a query, as another program reads it.
  std::string sql(const std::string& query) const {
    store::Database database(path, store::Database::Access::read);
    store::Statement statement(database, query);
    const std::string value = statement.next() ? statement.text(0) : "no rows";
    return database.failed() ? database.finish().error().cause : value;
  }

  std::string problem_codes() const {
    std::string codes;
    for (const Problem& problem : history->problems()) codes += name_of(problem.code);
    return codes;
  }

  template <typename Condition>
  static bool eventually(const Condition& condition) {
    for (int i = 0; i < 6'000 && !condition(); ++i) std::this_thread::sleep_for(5ms);
    return condition();
  }

  TempFolder folder;
  const std::string path = folder / "gpuwatt.db";
  const std::shared_ptr<const Gpu> card = make_card("0000:03:00.0");
  std::atomic<WallTime> wall{kMidnight};
  std::atomic<Duration> uptime{1h};
  std::optional<History> history;
};

}  // namespace gpuwatt
