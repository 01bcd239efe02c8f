#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "daemon/history/backlog.hpp"
#include "daemon/history/history_file.hpp"
#include "daemon/history/retention.hpp"

namespace gpuwatt::store {

/// Moves a backlog into the file, keeps the file within its retention, and gets it back into use after a failure.
/// Every method may be called from any thread.
class Committer {
 public:
  /// Opens the file, if it can, and sets the backlog's event ids going.
  Committer(std::string path, Backlog& backlog, std::function<Instant()> now,
            std::function<void(const Event&)> on_event);

  /// Commits what is waiting or else sets it aside, and closes the file. Later writes fail.
  void close();

  /// Commits the backlog's next batch, first opening or replacing the file if need be.
  Status commit(const Retention& retention);
  /// Commits a batch that failed before, if there is one, and everything since.
  Status commit_all(const Retention& retention);
  /// Does a little of the retention's work. Returns whether there may be more.
  bool prune(const Retention& retention);
  /// Whether the last commit took the file over the size limit.
  bool oversized() const { return oversized_; }

  /// Runs `work` in a write transaction of its own.
  Status write(const std::function<void(Database&)>& work);
  /// Runs `work` on the file's reader, or on null if the file is not open. `copy_backlog` runs first, at a moment when
  /// the backlog holds exactly what that reader does not see.
  Status read(const std::function<void()>& copy_backlog, const std::function<void(Database*, const Watermarks&)>& work);

  /// An id that no report has had, in this file or in one that it replaced. For within write().
  std::int64_t next_report_id(Database& database);

  /// It grows whenever the file is opened, which may then be another.
  int times_opened() const { return times_opened_; }
  /// Why the file is not open.
  Error unavailable() const;
  std::vector<Problem> problems() const;
  std::int64_t size_bytes() const { return size_bytes_; }

 private:
  DatabaseStatus ensure_open();
  DatabaseStatus replace_damaged(const Failure& damage);
  DatabaseStatus commit_batch(const Retention& retention);
  DatabaseStatus commit_unsaved();
  void set_backlog_aside();
  void announce(EventType type, Reason reason);
  DatabaseStatus checkpoint();
  DatabaseStatus shrink_pages_once();
  Error handle_failure(const Failure& failure);
  void end_replacement_notice();
  void measure();
  void set_problem(std::optional<Problem> problem);

  Backlog& backlog_;
  const std::function<Instant()> now_;
  const std::function<void(const Event&)> on_event_;

  // Taken in this order. Opening and closing the file need the first two.
  std::mutex write_mutex_;
  std::mutex read_mutex_;
  std::mutex commit_mutex_;  // Held while a batch is in both the file and the backlog.
  mutable std::mutex state_mutex_;

  HistoryFile file_;
  std::optional<RetentionClock> clock_;
  bool reopen_ = true;
  bool closed_ = false;
  bool log_held_ = false;
  std::int64_t checkpoint_bytes_ = checkpoint_bytes({});
  Duration log_synced_{};  // An uptime.
  std::int64_t last_report_id_ = 0;
  std::vector<std::string> unsaved_;  // The files that earlier runs have set aside.
  std::string replaced_path_;         // Where a damaged file went.

  // Under state_mutex_.
  std::optional<Failure> damage_;
  std::optional<Problem> problem_;
  std::optional<Problem> replacement_;
  Duration replacement_uptime_{};

  std::atomic<Duration> write_began_ = Duration::max();  // An uptime.
  std::atomic<int> times_opened_ = 0;
  std::atomic<bool> pages_checked_ = false;
  std::atomic<bool> oversized_ = false;
  std::atomic<std::int64_t> size_bytes_ = 0;
};

}  // namespace gpuwatt::store
