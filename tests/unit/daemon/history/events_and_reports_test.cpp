#include "protocol/wording/history.hpp"
#include "tests/unit/daemon/history/history_fixture.hpp"

namespace gpuwatt {
namespace {

using HistoryEventsAndReports = HistoryFixture;

TEST_F(HistoryEventsAndReports, EventsAreFoundWhetherCommittedOrNot) {
  const auto add = [&](const char* type, std::string gpu) {
    history->add_event({0, wall, *enum_named<EventType>(type), std::move(gpu), "root", "210 W", std::nullopt, 210});
    pass(1s);
  };
  const auto ids = [&](const EventQuery& query) {
    const auto events = history->events(query);
    std::string text;
    for (const Event& event : *events) text += std::to_string(event.id);
    return text;
  };
  start();
  add("job_started", "");
  add("cap_set", "a");
  add("cap_set", "b");
  start();
  add("cap_set", "a");
  add("job_ended", "");
  for (int restarts = 0; restarts < 2; ++restarts, start()) {
    EXPECT_EQ(ids({}), "12345");
    EXPECT_EQ(ids({{.limit = 3}}), "345");
    EXPECT_EQ(ids({{.after = 1, .limit = 3}}), "234");
    EXPECT_EQ(ids({{.after = 5}}), "");
    EXPECT_EQ(ids({{.before = 5, .limit = 2}}), "34");
    EXPECT_EQ(ids({.actor = "user:root"}), "");
    EXPECT_EQ(ids({.gpus = {"a"}}), "24");
    EXPECT_EQ(ids({.types = {EventType::cap_set, EventType::job_ended}}), "2345");
    EXPECT_EQ(ids({{.from = kMidnight + 2s, .to = kMidnight + 4s}}), "34");
  }
  const Event last = history->events({{.limit = 1}})->at(0);
  EXPECT_EQ(std::tie(last.time, last.actor, last.reason, last.old_watts, last.new_watts),
            std::tuple(kMidnight + 4s, "root", "210 W", std::optional<int>(), 210));
}

TEST_F(HistoryEventsAndReports, AnEventKeepsItsReason) {
  start();
  history->add_event({.time = wall, .reason = why::history_replaced("/a", "torn", "/b").about("subject")});
  start();
  Reason reason = history->events({})->at(0).reason;
  EXPECT_EQ(reason.subject(), "subject");
  EXPECT_EQ(reason.sentence(), "the history /a was damaged (torn): it is now /b, and a new one was started");
  reason.withhold();
  EXPECT_EQ(reason.sentence(), "the history was damaged, and a new one was started");
}

TEST_F(HistoryEventsAndReports, AnEventIsCommittedWithoutWaitingForTheInterval) {
  start();
  history->add_event({.time = wall, .type = EventType::cap_set});
  EXPECT_TRUE(eventually([&] { return sql("SELECT type FROM events") == "cap_set"; }));
}

TEST_F(HistoryEventsAndReports, ReportsAreCommittedOnReturnAndKeptByKind) {
  start();
  const std::int64_t first = *history->add_report(ReportKind::job, wall, "{}");
  const std::int64_t sweep = *history->add_report(ReportKind::sweep, wall, "[]");
  const std::int64_t second = *history->add_report(ReportKind::job, wall, "{}");
  ASSERT_TRUE(history->update_report(ReportKind::job, first, R"({"exit": 0})"));
  EXPECT_EQ(sql("SELECT json FROM reports ORDER BY id"), R"({"exit": 0})");

  start();
  EXPECT_EQ(history->report(ReportKind::sweep, sweep)->json, "[]");
  EXPECT_EQ(history->report(ReportKind::job, sweep).error().fault, Fault::not_found);
  EXPECT_EQ(history->update_report(ReportKind::job, sweep, "{}").error().fault, Fault::not_found);
  EXPECT_EQ(history->reports(ReportKind::job, {})->size(), 2);
  EXPECT_EQ(history->reports(ReportKind::job, {.limit = 1})->at(0).id, second);
}

TEST_F(HistoryEventsAndReports, ACrowdOfJobsEvictsNeitherSweepsNorTheJobsOfOthers) {
  start();
  const std::int64_t sweep = *history->add_report(ReportKind::sweep, wall, "{}");
  const std::int64_t job = *history->add_report(ReportKind::job, wall, R"({"owner": "uid:1"})");
  store::Database(path, store::Database::Access::write)
      .execute(
          "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6500) "
          "INSERT INTO report_rows (kind, time_ms, json) SELECT 'job', 1, json_object('owner', 'uid:2') FROM n");
  ASSERT_TRUE(history->flush());
  EXPECT_EQ(sql("SELECT count(*) || ' ' || max(id) FROM reports WHERE kind = 'job'"), "5000 6502");
  EXPECT_TRUE(history->report(ReportKind::sweep, sweep));
  EXPECT_TRUE(history->report(ReportKind::job, job));
}

}  // namespace
}  // namespace gpuwatt
