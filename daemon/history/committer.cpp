#include "daemon/history/committer.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "common/files.hpp"
#include "common/text.hpp"
#include "daemon/history/events_and_reports.hpp"
#include "daemon/history/unsaved.hpp"
#include "daemon/history/watches.hpp"
#include "daemon/history/writer.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt::store {
namespace {

/// A reader's open transaction makes the log grow. That is a problem from this size on.
constexpr std::int64_t kLogWarningBytes = 8 * kMebibyte;
/// Bounds what a power cut can lose, whatever the kernel and the disk keep in their caches.
constexpr Duration kLogSyncPeriod = 1min;
/// How long a damaged file stays among the problems, so that a health check sees it, unless it is taken away first.
constexpr Duration kReplacementNotice = 1min;
constexpr Duration kWriteTimeout = 10s;
/// More events than a killed daemon can have given out without committing them.
constexpr std::int64_t kUncommittedEventIds = 1'000;

/// Notes since when a write has been under way.
class WriteTimer {
 public:
  WriteTimer(std::atomic<Duration>& began, Duration uptime) : began_(began) { began_ = uptime; }
  ~WriteTimer() { began_ = Duration::max(); }

 private:
  std::atomic<Duration>& began_;
};

/// Ends a transaction that was begun with synchronous = FULL.
DatabaseStatus finish_durably(Database& database) {
  DatabaseStatus done = database.finish();
  database.execute("PRAGMA synchronous = NORMAL");
  static_cast<void>(database.finish());
  return done;
}

}  // namespace

Committer::Committer(std::string path, Backlog& backlog, std::function<Instant()> now,
                     std::function<void(const Event&)> on_event)
    : backlog_(backlog), now_(std::move(now)), on_event_(std::move(on_event)), file_(std::move(path)) {
  set_scratch_folder(std::filesystem::path(file_.path()).parent_path());
  const bool was_killed = file_.log_bytes() > 0;
  const DatabaseStatus opened = ensure_open();
  if (!opened) set_problem(file_.explain(opened.error()));
  if (opened && was_killed) {
    backlog_.skip_event_ids(last_event_id(*file_.writer()) + kUncommittedEventIds);
    complete_watches(*file_.writer());
    static_cast<void>(file_.writer()->finish());  // At worst, a minute more counts as unmeasured.
  } else if (!opened && path_exists(file_.path())) {
    // The last id is unknown, but no count of events is as great as the time.
    backlog_.skip_event_ids(unix_ms(now_().wall));
  }
  unsaved_ = unsaved_files(file_.path());
  if (opened) static_cast<void>(commit_unsaved());  // The first commit tries again, and reports a failure.
  measure();
}

void Committer::close() {
  pages_checked_ = true;  // A stop does not wait for that.
  if (commit_all({})) static_cast<void>(write(roll_up_everything));
  set_backlog_aside();
  const std::scoped_lock lock(write_mutex_, read_mutex_, state_mutex_);
  closed_ = true;
  if (!damage_) file_.close();
}

void Committer::set_backlog_aside() {
  std::int64_t lost_millijoules = 0;
  std::optional<Error> failure;
  for (; !backlog_.take().empty(); backlog_.committed()) {
    const Status kept = set_aside(file_.path(), backlog_.take(), now_().wall);
    if (kept) {
      spdlog::warn("what the history could not store waits beside it for the next start");
      continue;
    }
    failure = kept.error();
    for (const SampleRow& row : backlog_.take().samples) lost_millijoules += known(row.amounts[kEnergy]).value_or(0);
  }
  if (!failure) return;
  const double watt_hours = std::round(static_cast<double>(lost_millijoules) / kJoulesPerKilowattHour);
  announce(EventType::history_lost, why::history_lost(watt_hours, failure->reason));
}

DatabaseStatus Committer::commit_unsaved() {
  Database& database = *file_.writer();
  for (; !unsaved_.empty(); unsaved_.erase(unsaved_.begin())) {
    const std::string& path = unsaved_.front();
    const std::string name = path.substr(path.rfind('/') + 1);
    const auto batch = read_unsaved(path);
    // The mark keeps a crash before the unlink from counting the energy twice.
    database.execute("PRAGMA synchronous = FULL; BEGIN IMMEDIATE");
    database.run("UPDATE mark_rows SET unsaved_file = ?1 WHERE unsaved_file != ?1", name);
    if (batch && database.changes() > 0) write_batch(database, *batch);
    if (auto done = finish_durably(database); !done) return done;
    backlog_.skip_event_ids(last_event_id(database));
    if (!batch) {
      const WallTime stopped(Duration(parse_integer(name.substr(name.rfind('-') + 1)).value_or(0)));
      announce(EventType::history_lost, why::history_was_lost(format_time(stopped)));
    }
    ::unlink(path.c_str());
    static_cast<void>(sync_parent_folder(path));
  }
  return {};
}

void Committer::announce(EventType type, Reason reason) {
  spdlog::error("{}", reason);
  const Event event =
      backlog_.add_event({.time = now_().wall, .type = type, .actor = "daemon", .reason = std::move(reason)});
  if (on_event_) on_event_(event);
}

std::int64_t Committer::next_report_id(Database& database) {
  return std::max(last_report_id_, last_report_id(database)) + 1;
}

DatabaseStatus Committer::ensure_open() {
  if (closed_) return Failure{FailureKind::other, "the daemon is stopping"};
  std::unique_lock state(state_mutex_);
  std::optional<Failure> damage = damage_;
  state.unlock();
  const bool replaced = file_.replaced();
  if (!reopen_ && !damage && !replaced) return {};

  const std::lock_guard reading(read_mutex_);
  if (replaced) {
    spdlog::warn("the history {} was removed or replaced, so it is opened anew", file_.path());
    file_.close();
    damage.reset();
  }
  DatabaseStatus opened = damage ? *damage : file_.open();
  if (!opened && opened.error().kind == FailureKind::damaged) opened = replace_damaged(Failure(opened.error()));
  state.lock();
  damage_.reset();
  state.unlock();
  reopen_ = !opened;
  if (!opened) return opened;

  Database& database = *file_.writer();
  log_held_ = false;
  log_synced_ = now_().uptime;
  ++times_opened_;
  last_report_id_ = next_report_id(database) - 1;
  backlog_.skip_event_ids(last_event_id(database));
  const WallTime newest = Watermarks::read(database).rolled_until;
  if (!clock_) clock_.emplace(now_(), newest == WallTime() ? std::nullopt : std::optional(newest));
  // A failure here comes up again, and is handled, at the first commit.
  static_cast<void>(database.finish());
  return {};
}

DatabaseStatus Committer::replace_damaged(const Failure& damage) {
  const auto moved = file_.move_aside();
  if (!moved) return Failure{FailureKind::damaged, fmt::format("{}; {}", damage.cause, moved.error().message())};

  const Instant now = now_();
  const Reason reason = why::history_replaced(file_.path(), damage.cause, *moved);
  if (!clock_) {
    // The last ids are unknown, and a job may still report under one. No count is as great as the time.
    backlog_.skip_event_ids(unix_ms(now.wall));
    last_report_id_ = unix_ms(now.wall) / 1000;
  }
  announce(EventType::history_damaged, reason);
  {
    const std::lock_guard state(state_mutex_);
    replacement_ = {ProblemCode::history_damaged, reason};
    replacement_uptime_ = now.uptime;
    replaced_path_ = *moved;
  }
  return file_.open();
}

Status Committer::commit(const Retention& retention) {
  const std::lock_guard writing(write_mutex_);
  const WriteTimer timer(write_began_, now_().uptime);
  DatabaseStatus done = ensure_open();
  if (done) done = commit_unsaved();
  if (done) done = commit_batch(retention);
  const bool committed = static_cast<bool>(done);
  checkpoint_bytes_ = checkpoint_bytes(retention);
  if (done) done = checkpoint();
  if (done) done = shrink_pages_once();
  measure();
  end_replacement_notice();
  if (done) {
    set_problem(std::nullopt);
    return {};
  }
  const FailureKind kind = done.error().kind;
  // A connection outlasts a lock or a full disk, on which a new one might not even open.
  reopen_ =
      reopen_ || (kind != FailureKind::locked && kind != FailureKind::held_by_reader && kind != FailureKind::full);
  set_problem(file_.explain(done.error()));
  // To try again sooner than usual would only make a held log grow faster.
  if (committed && kind == FailureKind::held_by_reader) return {};
  return handle_failure(done.error());
}

Status Committer::commit_all(const Retention& retention) {
  Status first = commit(retention);
  return first ? commit(retention) : first;
}

DatabaseStatus Committer::commit_batch(const Retention& retention) {
  // The size limit holds even against a reader that never ends.
  if (log_held_ && file_.log_bytes() > std::max(retention.max_bytes / 4, 2 * kLogWarningBytes)) {
    if (auto emptied = checkpoint(); !emptied) return emptied;
  }

  Database& database = *file_.writer();
  const Batch& batch = backlog_.take();
  database.execute("BEGIN IMMEDIATE");
  write_batch(database, batch);
  oversized_ = over_size(database, retention);

  const std::lock_guard committing(commit_mutex_);
  DatabaseStatus done = database.finish();
  if (done) backlog_.committed();
  return done;
}

DatabaseStatus Committer::checkpoint() {
  Database& database = *file_.writer();
  if (const Duration now = now_().uptime; now - log_synced_ >= kLogSyncPeriod) {
    database.sync_log();
    log_synced_ = now;
  }
  const std::int64_t log_bytes = database.log_pages() * file_.page_bytes();
  if (log_bytes < checkpoint_bytes_) return database.finish();
  log_held_ = !database.checkpoint() && log_bytes >= kLogWarningBytes;
  if (auto done = database.finish(); !done || !log_held_) return done;
  return Failure{FailureKind::held_by_reader, "its write-ahead log cannot be emptied, and grows"};
}

/// Not when the file is opened, since a large one would keep the daemon from starting.
DatabaseStatus Committer::shrink_pages_once() {
  if (pages_checked_.exchange(true)) return {};
  const std::lock_guard reading(read_mutex_);
  return file_.shrink_pages();
}

bool Committer::prune(const Retention& retention) {
  bool pruned = false;
  const Status done =
      write([&](Database& database) { pruned = !log_held_ && prune_some(database, retention, clock_->read(now_())); });
  return done && pruned;
}

Status Committer::write(const std::function<void(Database&)>& work) {
  const std::lock_guard writing(write_mutex_);
  const WriteTimer timer(write_began_, now_().uptime);
  if (auto opened = ensure_open(); !opened) return Error{Fault::storage, file_.explain(opened.error()).reason};
  Database& database = *file_.writer();
  // Unlike samples, this is acknowledged to someone, so it must outlive a power cut.
  database.execute("PRAGMA synchronous = FULL; BEGIN IMMEDIATE");
  work(database);
  const std::int64_t report_id = last_report_id(database);
  if (const auto done = finish_durably(database); !done) return handle_failure(done.error());
  last_report_id_ = std::max(last_report_id_, report_id);
  // The work is committed whatever becomes of this, and the next commit reports it.
  static_cast<void>(checkpoint());
  measure();
  return {};
}

Status Committer::read(const std::function<void()>& copy_backlog,
                       const std::function<void(Database*, const Watermarks&)>& work) {
  const std::lock_guard reading(read_mutex_);
  Database* database = file_.reader();
  Watermarks marks;
  {
    const std::lock_guard committing(commit_mutex_);
    if (database != nullptr) {
      database->execute("BEGIN");
      marks = Watermarks::read(*database);
    }
    copy_backlog();
  }
  // A mark in the future was left by a wrong clock, and would hide every sample until then.
  const WallTime now = now_().wall;
  for (WallTime& from : marks.complete_from) from = from > now ? WallTime() : from;

  work(database, marks);
  if (database == nullptr) return {};
  const DatabaseStatus done = database->finish();
  return done ? Status() : handle_failure(done.error());
}

Error Committer::handle_failure(const Failure& failure) {
  if (failure.kind == FailureKind::damaged && file_.writer() != nullptr) {
    const std::lock_guard state(state_mutex_);
    damage_ = failure;
  }
  return {Fault::storage, file_.explain(failure).reason};
}

void Committer::end_replacement_notice() {
  if (replaced_path_.empty() || path_exists(replaced_path_)) return;
  replaced_path_.clear();
  const std::lock_guard state(state_mutex_);
  replacement_.reset();
}

void Committer::measure() {
  size_bytes_ = file_.bytes() + file_.log_bytes();
}

void Committer::set_problem(std::optional<Problem> problem) {
  std::unique_lock state(state_mutex_);
  const std::optional<Problem> before = std::exchange(problem_, problem);
  state.unlock();
  if (problem && (!before || before->code != problem->code)) spdlog::warn("{}", problem->reason.sentence());
  if (before && !problem) spdlog::info("the history {} is being written again", file_.path());
}

Error Committer::unavailable() const {
  const std::lock_guard state(state_mutex_);
  return {Fault::storage, problem_ ? problem_->reason : why::history_unusable(file_.path(), "it is not open")};
}

std::vector<Problem> Committer::problems() const {
  const std::lock_guard state(state_mutex_);
  std::vector<Problem> problems;
  if (problem_) {
    problems.push_back(*problem_);
  } else if (damage_) {
    problems.push_back(file_.explain(*damage_));
  }
  if (now_().uptime - kWriteTimeout > write_began_.load())
    problems.push_back({ProblemCode::history_stalled, why::history_stalled()});
  if (replacement_ && now_().uptime - replacement_uptime_ < kReplacementNotice) problems.push_back(*replacement_);
  return problems;
}

}  // namespace gpuwatt::store
