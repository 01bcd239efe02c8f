#include "daemon/history/retention.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/history/events_and_reports.hpp"
#include "daemon/history/history_file.hpp"

namespace gpuwatt::store {
namespace {

constexpr Duration kClockTolerance = 1min;
constexpr int kRowsPerAgeStep = 4'000;
constexpr int kRowsPerSizeStep = 1'000;
constexpr int kPagesPerVacuumStep = 512;
/// What the size limit leaves of each tier, however low it is.
constexpr std::array<Duration, kTiers.size()> kAlwaysKept{10min, 6h, 24h, 24h};

std::int64_t allowed_pages(Database& database, const Retention& retention) {
  const std::int64_t for_log = std::min(2 * checkpoint_bytes(retention), retention.max_bytes / 2);
  return (retention.max_bytes - for_log) / database.integer("PRAGMA page_size").value_or(1);
}

std::optional<Duration> age_limit(const Retention& retention, std::size_t tier) {
  const Duration minutes = std::max(retention.minutes, retention.samples);
  if (tier == kSamples) return retention.samples;
  if (tier != kHours) return minutes;
  return retention.hours ? std::optional(std::max(*retention.hours, minutes)) : std::nullopt;
}

/// Deletes about `rows` of a tier's oldest rows before `cutoff`, in whole periods of the next tier, so that a query can
/// change from one tier to the other where they meet.
bool delete_oldest(Database& database, std::size_t tier, WallTime cutoff, int rows, WallTime now) {
  const std::string_view table = kTiers[tier].table;
  const Duration period = kTiers[std::min<std::size_t>(tier + 1, kHours)].span;
  Watermarks marks = Watermarks::read(database);
  const Integer last = database.integer(
      fmt::format("SELECT max(key) FROM (SELECT key FROM {} WHERE key < ? ORDER BY key LIMIT ?)", table),
      key_of(floor_to(std::min(cutoff, marks.rolled_until), period)), rows);
  if (!last) return false;

  const WallTime end = floor_to(time_of(*last), period) + period;
  database.run(fmt::format("DELETE FROM {} WHERE key < ?", table), key_of(end));
  if (tier == kHours) {
    database.run("DELETE FROM usage_rows WHERE key < ?", key_of(end));
    // What has expired counts as unmeasured.
    database.run("DELETE FROM watch_rows WHERE key < ? AND to_ms <= ?", key_of(end), unix_ms(end));
    database.run("UPDATE OR REPLACE watch_rows SET key = ?1 + key % 1000 WHERE key < ?1", key_of(end));
  }
  WallTime& complete_from = marks.complete_from[tier];
  complete_from = complete_from > now ? end : std::max(complete_from, end);
  marks.write(database);
  return true;
}

/// Free pages are normally left for new rows to use. Those beyond the limit, or a great many, go back to the disk.
bool shrink_file(Database& database, const Retention& retention) {
  const std::int64_t pages = database.integer("PRAGMA page_count").value_or(0);
  const std::int64_t unused = database.integer("PRAGMA freelist_count").value_or(0);
  const bool wasteful = unused > kPagesPerVacuumStep && unused > pages / 20;
  if (unused == 0 || (pages <= allowed_pages(database, retention) && !wasteful)) return false;
  database.run(fmt::format("PRAGMA incremental_vacuum({})", kPagesPerVacuumStep));
  return database.integer("PRAGMA freelist_count").value_or(unused) < unused;
}

}  // namespace

RetentionClock::RetentionClock(Instant start, std::optional<WallTime> newest_data)
    : boot_(start.wall - start.uptime), last_agreed_(start.uptime) {
  if (newest_data && start.wall - *newest_data > kLongestPlausiblePause) boot_ = *newest_data - start.uptime;
}

WallTime RetentionClock::read(Instant now) {
  const WallTime boot = now.wall - now.uptime;
  if (std::chrono::abs(boot - boot_) <= kClockTolerance || now.uptime - last_agreed_ >= kProbation) {
    boot_ = boot;
    last_agreed_ = now.uptime;
  }
  return std::min(now.wall, boot_ + now.uptime);
}

bool over_size(Database& database, const Retention& retention) {
  const std::int64_t pages = database.integer("PRAGMA page_count").value_or(0);
  return pages - database.integer("PRAGMA freelist_count").value_or(0) > allowed_pages(database, retention);
}

bool prune_some(Database& database, const Retention& retention, WallTime now) {
  for (std::size_t tier = 0; tier < kTiers.size(); ++tier) {
    const auto age = age_limit(retention, tier);
    if (age && delete_oldest(database, tier, now - *age, kRowsPerAgeStep, now)) return true;
  }
  const auto log_age = age_limit(retention, kHours);
  if (prune_events_and_reports(database, log_age ? now - *log_age : WallTime(), retention.max_bytes)) return true;

  if (over_size(database, retention)) {
    const WallTime newest = Watermarks::read(database).rolled_until;
    for (std::size_t tier = 0; tier < kTiers.size(); ++tier) {
      if (delete_oldest(database, tier, newest - kAlwaysKept[tier], kRowsPerSizeStep, now)) return true;
    }
  }
  return shrink_file(database, retention);
}

}  // namespace gpuwatt::store
