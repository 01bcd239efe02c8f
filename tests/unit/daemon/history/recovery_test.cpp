#include <unistd.h>

#include "common/files.hpp"
#include "daemon/history/schema.hpp"
#include "tests/unit/daemon/history/history_fixture.hpp"

namespace gpuwatt {
namespace {

using store::Database;

class HistoryRecovery : public HistoryFixture {
 protected:
  void record_an_hour_and_stop() {
    start();
    draw(card, 100, 1h);
    history->add_event({.time = wall, .type = EventType::cap_set});
    history.reset();
  }

  std::string moved_aside() const {
    for (const std::string& name : list_folder(folder.path())) {
      if (name.starts_with("gpuwatt.db.damaged-")) return folder / name;
    }
    return "";
  }
};

TEST_F(HistoryRecovery, AFileThatIsNoDatabaseIsMovedAsideWithItsLog) {
  folder.write("gpuwatt.db", "not a database");
  folder.write("gpuwatt.db-wal", "nor a log");
  start();
  EXPECT_EQ(*read_file(moved_aside()), "not a database");
  EXPECT_EQ(*read_file(moved_aside() + "-wal"), "nor a log");
  EXPECT_EQ(problem_codes(), "history_damaged");
  draw(card, 100, 1min);
  flush();
  EXPECT_EQ(problem_codes(), "");
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "60");
  EXPECT_EQ(sql("SELECT type FROM events"), "history_damaged");
}

TEST_F(HistoryRecovery, AnotherProgramsDatabaseIsNotWrittenTo) {
  Database(path, Database::Access::write).execute("CREATE TABLE recipes (name)");
  const std::string before = *read_file(path);
  start();
  EXPECT_EQ(*read_file(moved_aside()), before);
}

TEST_F(HistoryRecovery, DamageThatAQueryFindsIsMovedAsideByItself) {
  record_an_hour_and_stop();
  std::string bytes = *read_file(path);
  bytes.replace(bytes.size() / 4096 * 3 / 4 * 4096, 4 * 4096UL, 4 * 4096UL, '\xff');
  folder.write("gpuwatt.db", bytes);
  start();
  ASSERT_EQ(problem_codes(), "");
  draw(card, 100, 5s);
  EXPECT_EQ(history->series({card->id, {"power_watts"}, kMidnight, wall}).error().fault, Fault::storage);
  ASSERT_TRUE(eventually([&] { return !moved_aside().empty(); }));
  flush();
  EXPECT_EQ(*read_file(moved_aside()), bytes);
  EXPECT_EQ(problem_codes(), "history_damaged");
  EXPECT_GT(history->events({})->at(0).id, 1);
}

TEST_F(HistoryRecovery, ANewerFormatIsLeftUntouchedUntilItIsTakenAway) {
  for (const bool in_log_alone : {true, false}) {
    record_an_hour_and_stop();
    {
      Database newer(path, Database::Access::write);
      newer.execute("PRAGMA user_version = 99");
      newer.checkpoint_on_close(!in_log_alone);
    }
    const auto content = [&] { return *read_file(path) + *read_file(path + "-wal"); };
    const std::string before = content();
    start();
    draw(card, 100, 5s);
    EXPECT_FALSE(history->flush());
    EXPECT_EQ(problem_codes(), "history_newer_format");
    EXPECT_EQ(series("power_watts", wall.load() - 1s, wall).metrics[0].avg.at(0), 100);
    EXPECT_EQ(history->energy({kMidnight, wall}).error().fault, Fault::storage);
    EXPECT_GT(history->add_event({}).id, 1);
    EXPECT_TRUE(content() == before);

    std::filesystem::remove(path);
    flush();
    EXPECT_EQ(problem_codes(), "");
    EXPECT_EQ(joules(), 500);
  }
}

TEST_F(HistoryRecovery, SamplesWaitOutAnotherWriter) {
  start({}, 20ms);
  Database other(path, Database::Access::write);
  other.execute("BEGIN IMMEDIATE");
  draw(card, 100, 5s);
  ASSERT_TRUE(eventually([&] { return problem_codes() == "history_locked"; }));
  draw(card, 100, 5s);
  EXPECT_EQ(joules(), 1000);
  ASSERT_TRUE(other.finish());
  EXPECT_TRUE(eventually([&] { return sql("SELECT count(*) FROM samples") == "10" && problem_codes().empty(); }));
}

TEST_F(HistoryRecovery, AReaderThatMakesTheLogGrowIsNamedAndStopsNothing) {
  start();
  Database reader(path, Database::Access::read);
  reader.execute("BEGIN; SELECT count(*) FROM samples");
  int seconds = 0;
  for (; seconds < 20'000 && problem_codes().empty(); ++seconds) {
    draw(card, 100, 1s);
    flush();
  }
  EXPECT_EQ(problem_codes(), "history_locked");
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), std::to_string(seconds));

  ASSERT_TRUE(reader.finish());
  flush();
  draw(card, 100, 1s);
  flush();
  EXPECT_EQ(problem_codes(), "");
  EXPECT_LT(history->size_bytes(), 2 * kMebibyte);
}

TEST_F(HistoryRecovery, AReaderCannotMakeTheLogGrowWithoutEnd) {
  start({.max_bytes = 64 * kMebibyte});
  Database reader(path, Database::Access::read);
  reader.execute("BEGIN; SELECT count(*) FROM samples");
  int refused = 0;
  for (int seconds = 0; seconds < 16'000; ++seconds) {
    draw(card, 100, 1s);
    refused += history->flush() ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(history->size_bytes(), 17 * kMebibyte);

  ASSERT_TRUE(reader.finish());
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "16000");
}

TEST_F(HistoryRecovery, AReadOnlyFileIsStillQueried) {
  if (::geteuid() == 0) GTEST_SKIP() << "root writes to any file";
  record_an_hour_and_stop();
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  start();
  draw(card, 100, 1h);
  EXPECT_EQ(problem_codes(), "history_read_only");
  EXPECT_EQ(joules(), 100 * 7200);
  for (const char* suffix : {"", "-wal", "-shm"}) {
    std::filesystem::permissions(path + suffix, std::filesystem::perms::owner_all);
  }
  flush();
  EXPECT_EQ(problem_codes(), "");
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "7200");
}

TEST_F(HistoryRecovery, ARenamedFileKeepsItsSamplesAndANewOneIsStarted) {
  start();
  draw(card, 100, 5s);
  flush();
  std::filesystem::rename(path, folder / "kept.db");
  draw(card, 100, 2s);
  flush();
  EXPECT_EQ(sql("SELECT count(*) FROM samples"), "2");
  EXPECT_EQ(Database(folder / "kept.db", Database::Access::read).integer("SELECT count(*) FROM samples"), 5);
}

TEST_F(HistoryRecovery, MigrationsRunInOrderAndAllOrNone) {
  record_an_hour_and_stop();
  std::vector scripts(store::migrations().begin(), store::migrations().end());
  const std::string current = std::to_string(scripts.size());
  Database database(path, Database::Access::write);
  scripts.insert(scripts.end(), {"CREATE TABLE added AS SELECT count(*) AS n FROM samples", "nonsense"});
  EXPECT_FALSE(store::migrate(database, scripts));
  EXPECT_EQ(sql("PRAGMA user_version"), current);

  scripts.back() = "UPDATE added SET n = n + 1";
  EXPECT_TRUE(store::migrate(database, scripts));
  EXPECT_TRUE(store::migrate(database, scripts));
  EXPECT_EQ(sql("SELECT n FROM added"), "3601");
  EXPECT_EQ(sql("PRAGMA user_version"), std::to_string(scripts.size()));
}

}  // namespace
}  // namespace gpuwatt
