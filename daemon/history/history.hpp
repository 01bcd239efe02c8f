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

/// Samples, accounts, events, reports and dated prices in SQLite. Every method may be called from any thread.
///
/// Nothing here can stop the daemon: while the database cannot be written, new data waits in bounded memory and
/// problems() says why. Queries see data that is not committed yet.
class History {
 public:
  /// `on_damage` is given the one event that the history adds by itself.
  History(std::string path, Retention retention, HistoryTiming timing = {},
          std::function<void(const Event&)> on_damage = {});
  /// Commits what is waiting.
  ~History();

  // These return at once, without touching the disk.

  /// The shares are committed together with the sample.
  void append(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& record, std::span<const Share> shares = {});
  /// Gives the event its id, which is greater than every earlier one, and has it committed promptly.
  Event add_event(Event event);
  void set_retention(Retention retention);
  std::vector<Problem> problems() const;
  std::int64_t size_bytes() const;

  // These wait for the disk, and fail with Fault::bad_input, Fault::not_found or Fault::storage.

  /// Commits what is waiting, and applies the retention, now instead of in a few seconds.
  Status flush();

  /// Of the card last seen under the query's id. While the file cannot be opened, of what waits in memory.
  Result<Series> series(const SeriesQuery& query) const;
  /// Energy of every GPU ever seen, over each period between two neighbouring `bounds`. Cards that have shared
  /// an id, such as two models in one slot, get an entry each.
  Result<std::vector<EnergyUse>> energy(const std::vector<WallTime>& bounds,
                                        std::optional<Grouping> grouping = {}) const;
  /// Oldest first.
  Result<std::vector<Event>> events(const EventQuery& query) const;

  /// Committed on return. Gives the new report's id.
  Result<std::int64_t> add_report(ReportKind kind, WallTime time, const std::string& json);
  Status update_report(ReportKind kind, std::int64_t id, const std::string& json);
  Result<StoredReport> report(ReportKind kind, std::int64_t id) const;
  /// The same, but waits for the writer instead of for other queries.
  Result<StoredReport> report_to_update(ReportKind kind, std::int64_t id);
  /// Newest first.
  Result<std::vector<StoredReport>> reports(ReportKind kind, const PageQuery& page) const;

  /// In order of time.
  Result<std::vector<PriceSpan>> prices() const;
  /// Replaces what the spans cover, and gives all prices. Committed on return.
  Result<std::vector<PriceSpan>> set_prices(const std::vector<PriceSpan>& spans);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gpuwatt
