#include "daemon/history/history.hpp"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "daemon/history/committer.hpp"
#include "daemon/history/events_and_reports.hpp"
#include "daemon/history/price_rows.hpp"
#include "daemon/history/queries.hpp"
#include "daemon/history/ranges.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kPruneInterval = 10min;
/// Between steps of pruning, so that a long job leaves the disk and the CPU to others.
constexpr Duration kPrunePause = 10ms;
/// An event is committed at once, but a burst of them no more often than this.
constexpr Duration kEventCommitSpacing = 500ms;

Error no_such_report(ReportKind kind, std::int64_t id) {
  return {Fault::not_found, why::no_such_report(kind, id)};
}

PageQuery page_of_one(std::int64_t id) {
  const std::int64_t valid = std::clamp<std::int64_t>(id, 0, INT64_MAX - 1);
  return {.after = valid - 1, .before = valid + 1};
}

}  // namespace

/// The backlog, its committer, and the thread that tells the committer when to work.
class History::Impl {
 public:
  Impl(std::string its_path, Retention retention, HistoryTiming timing, std::function<void(const Event&)> on_event)
      : path(std::move(its_path)),
        committer(path, backlog, timing.now, std::move(on_event)),
        timing_(std::move(timing)),
        retention_(retention),
        thread_([this] { run(); }) {}

  ~Impl() { close(); }

  void close() {
    signal([&] { stopping_ = true; });
    if (thread_.joinable()) thread_.join();
  }

  void commit_soon() {
    signal([&] { next_commit_ = std::min(next_commit_, last_commit_ + kEventCommitSpacing); });
  }

  void set_retention(Retention retention) {
    signal([&] {
      retention_ = retention;
      next_prune_ = Clock::now();
    });
  }

  Retention retention() const {
    const std::lock_guard lock(mutex_);
    return retention_;
  }

  /// Runs `query` on a view that includes the waiting samples of [from, to).
  template <typename T, typename Query>
  Result<T> view(WallTime from, WallTime to, const Query& query) {
    store::Batch waiting;
    return read<T>([&] { waiting = backlog.samples(from, to); },
                   [&](store::Database* database, const store::Watermarks& marks) {
                     return query(store::HistoryView{database, marks, std::move(waiting)});
                   });
  }

  template <typename T, typename Query>
  Result<T> read(const std::function<void()>& copy_backlog, const Query& query) {
    std::optional<Result<T>> result;
    const Status done = committer.read(copy_backlog, [&](store::Database* database, const store::Watermarks& marks) {
      result = query(database, marks);
    });
    if (done) return std::move(*result);
    commit_soon();  // That replaces the file if it was found damaged.
    return done.error();
  }

  const std::string path;
  store::Backlog backlog;
  store::Committer committer;

 private:
  using Clock = std::chrono::steady_clock;

  template <typename Change>
  void signal(const Change& change) {
    const std::lock_guard lock(mutex_);
    change();
    wake_.notify_one();
  }

  void run() {
    pthread_setname_np(pthread_self(), "history");
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const auto now = Clock::now();
      if (now >= next_commit_) {
        commit(lock, now);
      } else if (now >= next_prune_) {
        prune(lock, now);
      } else {
        wake_.wait_until(lock, std::min(next_commit_, next_prune_));
      }
    }
    lock.unlock();
    committer.close();
  }

  void commit(std::unique_lock<std::mutex>& lock, Clock::time_point now) {
    const Retention retention = retention_;
    last_commit_ = now;
    next_commit_ = now + timing_.commit_interval;
    lock.unlock();
    const bool worked = static_cast<bool>(committer.commit(retention));
    lock.lock();
    // After a failure, what has come in meanwhile is a second batch.
    if (!worked || failing_) next_commit_ = std::min(next_commit_, Clock::now() + timing_.retry_interval);
    if (worked && committer.oversized()) next_prune_ = now;
    failing_ = !worked;
  }

  void prune(std::unique_lock<std::mutex>& lock, Clock::time_point now) {
    const Retention retention = retention_;
    next_prune_ = now + std::clamp<Duration>(retention.samples / 10, timing_.commit_interval,
                                             std::max(kPruneInterval, timing_.commit_interval));
    lock.unlock();
    const bool more = committer.prune(retention);
    lock.lock();
    if (more) next_prune_ = Clock::now() + kPrunePause;
  }

  const HistoryTiming timing_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Retention retention_;
  Clock::time_point last_commit_;
  Clock::time_point next_commit_ = Clock::now() + timing_.retry_interval;
  Clock::time_point next_prune_ = next_commit_;
  bool failing_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

History::History(std::string path, Retention retention, HistoryTiming timing,
                 std::function<void(const Event&)> on_event)
    : impl_(std::make_unique<Impl>(std::move(path), retention, std::move(timing), std::move(on_event))) {}

History::~History() = default;

void History::close() {
  impl_->close();
}

void History::append(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& record, std::span<const Share> shares) {
  impl_->backlog.append(gpu, record, shares);
}

Event History::add_event(Event event) {
  event = impl_->backlog.add_event(std::move(event));
  impl_->commit_soon();
  return event;
}

void History::move_gpus(std::vector<GpuMove> moves) {
  impl_->backlog.move_gpus(std::move(moves));
  impl_->commit_soon();
}

const std::string& History::path() const {
  return impl_->path;
}

int History::times_opened() const {
  return impl_->committer.times_opened();
}

void History::set_retention(Retention retention) {
  impl_->set_retention(retention);
}

std::vector<Problem> History::problems() const {
  return impl_->committer.problems();
}

std::int64_t History::size_bytes() const {
  return impl_->committer.size_bytes();
}

Status History::flush() {
  const Retention retention = impl_->retention();
  if (auto done = impl_->committer.commit_all(retention); !done) return done;
  while (impl_->committer.prune(retention)) {
  }
  return {};
}

Result<Series> History::series(const SeriesQuery& query) const {
  return impl_->view<Series>(query.from, query.to,
                             [&](const store::HistoryView& view) { return store::read_series(view, query); });
}

Result<std::vector<EnergyUse>> History::energy(const std::vector<WallTime>& bounds, const EnergyDetail& detail) const {
  using Uses = std::vector<EnergyUse>;
  if (bounds.size() < 2 || !std::is_sorted(bounds.begin(), bounds.end())) {
    return bad_input("a period must not end before it starts");
  }
  return impl_->view<Uses>(bounds.front(), bounds.back(), [&](const store::HistoryView& view) -> Result<Uses> {
    // A gap in a series shows, but a total that lacks the file would pass for the truth.
    if (view.database == nullptr) return impl_->committer.unavailable();
    return store::read_energy(view, bounds, detail);
  });
}

Result<std::pair<WallTime, WallTime>> History::exact_range(WallTime from, WallTime to) const {
  return impl_->read<std::pair<WallTime, WallTime>>([] {},
                                                    [&](store::Database*, const store::Watermarks& marks) {
                                                      return std::pair(
                                                          store::floor_to(from, store::energy_resolution(marks, from)),
                                                          store::ceil_to(to, store::energy_resolution(marks, to)));
                                                    });
}

Result<std::vector<Event>> History::events(const EventQuery& query) const {
  std::vector<Event> waiting;
  return impl_->read<std::vector<Event>>([&] { waiting = impl_->backlog.events(); },
                                         [&](store::Database* database, const store::Watermarks&) {
                                           return store::read_events(database, waiting, query);
                                         });
}

Result<std::int64_t> History::add_report(ReportKind kind, WallTime time, const std::string& json) {
  std::int64_t id = 0;
  const Status done = impl_->committer.write([&](store::Database& database) {
    id = impl_->committer.next_report_id(database);
    store::write_report(database, kind, {id, time, json});
  });
  if (!done) return done.error();
  return id;
}

Status History::put_report(ReportKind kind, std::int64_t id, WallTime time, const std::string& json) {
  return impl_->committer.write([&](store::Database& database) {
    store::write_report(database, kind, {id, time, json});
  });
}

Status History::update_report(ReportKind kind, std::int64_t id, const std::string& json) {
  bool found = false;
  Status done = impl_->committer.write(
      [&](store::Database& database) { found = store::replace_report(database, kind, id, json); });
  if (done && !found) return no_such_report(kind, id);
  return done;
}

Result<StoredReport> History::report(ReportKind kind, std::int64_t id) const {
  auto found = reports(kind, page_of_one(id));
  if (!found) return found.error();
  if (found->empty()) return no_such_report(kind, id);
  return std::move(found->front());
}

Result<StoredReport> History::report_to_update(ReportKind kind, std::int64_t id) {
  std::vector<StoredReport> found;
  const Status done = impl_->committer.write(
      [&](store::Database& database) { found = store::read_reports(database, kind, page_of_one(id)); });
  if (!done) return done.error();
  if (found.empty()) return no_such_report(kind, id);
  return std::move(found.front());
}

Result<std::vector<StoredReport>> History::reports(ReportKind kind, const PageQuery& page) const {
  using Reports = std::vector<StoredReport>;
  return impl_->read<Reports>([] {},
                              [&](store::Database* database, const store::Watermarks&) -> Result<Reports> {
                                if (database == nullptr) return impl_->committer.unavailable();
                                return store::read_reports(*database, kind, page);
                              });
}

Result<StoredPrices> History::prices() const {
  return impl_->read<StoredPrices>([] {},
                                   [&](store::Database* database, const store::Watermarks&) -> Result<StoredPrices> {
                                     if (database == nullptr) return impl_->committer.unavailable();
                                     return store::read_prices(*database);
                                   });
}

Result<StoredPrices> History::save_prices(const std::vector<PriceSpan>& dated, const RateLog& rate_log,
                                          const std::vector<PriceSpan>& changes) {
  StoredPrices all;
  const Status done = impl_->committer.write([&](store::Database& database) {
    store::restore_prices(database, dated, rate_log);
    for (const PriceSpan& span : changes) store::write_price(database, span);
    all = store::read_prices(database);
  });
  if (!done) return done.error();
  return all;
}

}  // namespace gpuwatt
