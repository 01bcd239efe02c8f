#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "daemon/history/records.hpp"

namespace gpuwatt {

/// The history's sense of time, which tests replace.
struct HistoryTiming {
  /// Short of 10 s by enough that a kill loses less than that.
  Duration commit_interval = 8s;
  Duration retry_interval = 2s;
  std::function<Instant()> now = Instant::now;
};

/// Samples, accounts, events, reports and prices in SQLite. Every method may be called from any thread.
///
/// Nothing here can stop the daemon: while the database cannot be written, new data waits in bounded memory and
/// problems() says why. Queries see data that is not committed yet.
class History {
 public:
  /// `on_event` is given the events that the history adds by itself.
  History(std::string path, Retention retention, HistoryTiming timing = {},
          std::function<void(const Event&)> on_event = {});
  ~History();

  /// Commits what is waiting, or else sets it aside for the next start. The destructor does so too. For one thread.
  void close();

  // These return at once, without touching the disk.

  /// The shares are committed together with the sample.
  void append(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& record, std::span<const Share> shares = {});
  /// Gives the event its id, which is greater than every earlier one, and has it committed promptly.
  Event add_event(Event event);
  /// Gives the cards' past to their new ids, all at once.
  void move_gpus(std::vector<GpuMove> moves);
  void set_retention(Retention retention);
  std::vector<Problem> problems() const;
  std::int64_t size_bytes() const;
  const std::string& path() const;
  /// It grows whenever the file is opened, which may then be another.
  int times_opened() const;

  // These wait for the disk, and fail with Fault::bad_input, Fault::not_found or Fault::storage.

  /// Commits what is waiting, and applies the retention, now instead of in a few seconds.
  Status flush();

  /// Of the card last seen under the query's id. While the file cannot be opened, of what waits in memory.
  Result<Series> series(const SeriesQuery& query) const;
  /// Energy of every GPU ever seen, over each period between two neighbouring `bounds`. Cards that have shared
  /// an id, such as two models in one slot, get an entry each.
  Result<std::vector<EnergyUse>> energy(const std::vector<WallTime>& bounds, const EnergyDetail& detail = {}) const;
  /// The shortest range around this one whose energy is known exactly, now that older samples have expired.
  Result<std::pair<WallTime, WallTime>> exact_range(WallTime from, WallTime to) const;
  /// Oldest first.
  Result<std::vector<Event>> events(const EventQuery& query) const;

  /// Committed on return. Gives the new report's id, which no report of a replaced file has had.
  Result<std::int64_t> add_report(ReportKind kind, WallTime time, const std::string& json);
  /// Replaces its JSON, or stores it anew if the file has been replaced.
  Status put_report(ReportKind kind, std::int64_t id, WallTime time, const std::string& json);
  Status update_report(ReportKind kind, std::int64_t id, const std::string& json);
  Result<StoredReport> report(ReportKind kind, std::int64_t id) const;
  /// The same, but waits for the writer instead of for other queries.
  Result<StoredReport> report_to_update(ReportKind kind, std::int64_t id);
  /// Newest first.
  Result<std::vector<StoredReport>> reports(ReportKind kind, const PageQuery& page) const;

  Result<StoredPrices> prices() const;
  /// Stores what the file lacks of `dated` and `rate_log` (see restore_prices), lets `changes` replace what they cover,
  /// and gives all prices. Committed on return.
  Result<StoredPrices> save_prices(const std::vector<PriceSpan>& dated, const RateLog& rate_log,
                                   const std::vector<PriceSpan>& changes);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gpuwatt
