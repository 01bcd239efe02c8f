// Makes the history of busy cards for the benchmark, through the daemon's own writer.
//
//   make_history fill FILE DAYS ID...    a history of DAYS that ends now, as the default retention leaves it
//   make_history replay FILE HOURS ID... appends HOURS through a History, and prints the bytes that it wrote
//   make_history jobs FILE COUNT ID...   gives the energy of a filled history to COUNT jobs a day, over all its cards

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <random>

#include "common/files.hpp"
#include "common/text.hpp"
#include "daemon/history/history.hpp"
#include "daemon/history/history_file.hpp"
#include "daemon/history/rollups.hpp"
#include "daemon/history/usage.hpp"
#include "daemon/history/watches.hpp"
#include "daemon/history/writer.hpp"

namespace gpuwatt {
namespace {

using Cards = std::vector<std::shared_ptr<const Gpu>>;

/// A card that trains without a pause and has every sensor. Each reading is noisy, which makes roll-ups large.
SampleRecord busy_sample(WallTime time, Duration interval) {
  static std::minstd_rand random;
  const auto between = [](double low, double high) {
    return low + (high - low) * static_cast<double>(random()) / std::minstd_rand::max();
  };
  const Sample sample{.busy_percent = between(60, 100),
                      .memory_busy_percent = between(20, 70),
                      .power_watts = between(180, 340),
                      .temperature_celsius = {{between(55, 62), between(75, 92), between(70, 78)}},
                      .core_clock_mhz = between(2300, 2900),
                      .memory_clock_mhz = between(1200, 1258),
                      .fan_rpm = between(2000, 2400),
                      .fan_percent = between(50, 60),
                      .voltage_volts = between(0.85, 1.1),
                      .vram_used_bytes = static_cast<std::int64_t>(between(27e9, 30e9)),
                      .throttled_by = ThrottleSet().set(kThrottlePower)};
  return {time, sample, 300, *sample.power_watts * to_seconds(interval)};
}

/// Time whose samples have expired. They are drawn from a pool, to save time.
void fill_rollups(store::Database& database, std::int64_t cards, WallTime from, WallTime to, Duration interval) {
  std::vector<store::SampleRow> pool(1009);
  for (store::SampleRow& row : pool) row = store::to_row(busy_sample(from, interval));
  store::Rollups rollups(database);
  std::size_t next = 0;
  for (WallTime time = from; time < to; time += interval) {
    for (std::int64_t number = 1; number <= cards; ++number) {
      store::SampleRow& row = pool[next++ % pool.size()];
      row.time = time;
      rollups.add(number, row);
    }
  }
  rollups.finish();
}

void fill_samples(store::Database& database, store::Batch batch, WallTime from, WallTime to) {
  for (WallTime time = from; time < to;) {
    batch.samples.clear();
    for (const WallTime end = std::min(to, time + 1h); time < end; time += 1s) {
      for (std::int32_t card = 0; card < std::ssize(batch.cards); ++card) {
        batch.samples.emplace_back(store::to_row(busy_sample(time, 1s))).card = card;
      }
    }
    store::write_samples(database, batch);
  }
}

Status fill(const std::string& path, Duration span, const Cards& cards) {
  const Retention retention;
  const WallTime now = Instant::now().wall;
  const WallTime start = store::floor_to(now - span, 1h);
  const WallTime minutes_from = std::max(start, store::floor_to(now - retention.minutes, 1h));
  const WallTime samples_from = std::max(start, store::floor_to(now - retention.samples, 1min));

  store::HistoryFile file(path);
  if (auto opened = file.open(); !opened) return Error{Fault::storage, opened.error().cause};
  store::Database& database = *file.writer();
  database.execute("PRAGMA synchronous = OFF; BEGIN");
  // Only hours are left of the oldest time. For speed they get a sample a minute.
  fill_rollups(database, std::ssize(cards), start, minutes_from, 1min);
  database.execute("DELETE FROM minute_rows; DELETE FROM quarter_rows");
  fill_rollups(database, std::ssize(cards), minutes_from, samples_from, 1s);
  store::Watermarks{samples_from, {samples_from, minutes_from, minutes_from}}.write(database);

  store::Batch batch;
  for (const auto& gpu : cards) batch.cards.push_back({gpu});
  fill_samples(database, batch, samples_from, now);
  std::vector<std::int64_t> numbers;
  for (std::int32_t card = 0; card < std::ssize(cards); ++card) {
    numbers.push_back(card + 1);
    for (WallTime from = start; from < now; from += store::Watch::kLongest)
      batch.watches.push_back({card, false, from, std::min(now, from + store::Watch::kLongest)});
  }
  store::write_watches(database, batch, numbers);
  if (auto done = database.finish(); !done) return Error{Fault::storage, done.error().cause};
  file.close();
  return {};
}

/// One card's holders: pods of 20 users, one after the other, with a minute of idling between two.
class JobQueue {
 public:
  explicit JobQueue(Duration mean_span) : mean_span_(mean_span) {}

  /// The holder at `time`, which never goes back, and when that ends.
  std::pair<Account, WallTime> at(WallTime time) {
    static std::minstd_rand random;
    if (time < end_) return {account_, end_};
    const bool idles = account_.kind == GroupKind::named;
    const auto user = random() % 20;
    account_ = idles ? Account{GroupKind::idle}
                     : Account{GroupKind::named, fmt::format("student{:02}", user), "train_model.py",
                               fmt::format("pod:team-{:02}/finetune-{:010}", user, random())};
    const auto longest = 2 * (mean_span_ - 1min);
    end_ = time + (idles ? 1min : 1ms + Duration(static_cast<std::int64_t>(random())) % longest);
    return {account_, end_};
  }

 private:
  Duration mean_span_;
  Account account_{GroupKind::idle};
  WallTime end_;
};

/// Divides a quarter's energy by time. The writer joins an account's quarters into one row.
void share_quarter(JobQueue& queue, WallTime start, std::int64_t millijoules, store::Batch& batch) {
  const Duration span = store::kTiers[store::kQuarters].span;
  const auto used_until = [&](WallTime time) { return millijoules * (time - start).count() / span.count(); };
  for (WallTime time = start; time < start + span && millijoules > 0;) {
    const auto [account, end] = queue.at(time);
    const WallTime to = std::min(end, start + span);
    store::UsageRow& row = batch.usage.emplace_back(store::UsageRow{0, account, time, to - 1ms});
    row.energy[static_cast<std::size_t>((start - row.hour()) / span)] = used_until(to) - used_until(time);
    time = to;
  }
}

Status add_jobs(const std::string& path, std::int64_t jobs_a_day, const Cards& cards) {
  store::HistoryFile file(path);
  if (auto opened = file.open(); !opened) return Error{Fault::storage, opened.error().cause};
  store::Database& database = *file.writer();
  database.execute("PRAGMA synchronous = OFF; BEGIN; DELETE FROM usage_rows");
  std::vector queues(cards.size(), JobQueue(Duration(24h) * std::ssize(cards) / jobs_a_day));
  for (store::Statement hour(database, "SELECT key, energy_0, energy_1, energy_2, energy_3 FROM hour_rows");
       hour.next();) {
    const std::int64_t number = store::card_of(hour.integer(0));
    store::Batch batch;
    for (int quarter = 0; quarter < 4; ++quarter) {
      share_quarter(queues.at(static_cast<std::size_t>(number - 1)), store::time_of(hour.integer(0)) + quarter * 15min,
                    hour.integer(1 + quarter), batch);
    }
    store::write_usage(database, batch, {number});
  }
  if (auto done = database.finish(); !done) return Error{Fault::storage, done.error().cause};
  file.close();
  return {};
}

/// What the kernel has counted as sent to the disk for this process.
std::int64_t disk_bytes_written() {
  const auto io = read_file("/proc/self/io");
  for (const std::string_view line : split(io ? std::string_view(*io) : "", '\n')) {
    if (line.starts_with("write_bytes:")) return parse_integer(split(line, ':').back()).value_or(0);
  }
  return 0;
}

Status replay(const std::string& path, Duration span, const Cards& cards) {
  const Instant start = Instant::now();
  std::atomic<Duration> elapsed{};
  // Declared first, since closing it would drop the History's locks on the same file.
  Descriptor log;
  History history(path, {}, {.commit_interval = 24h, .retry_interval = 24h, .now = [&] { return start + elapsed; }});
  if (auto settled = history.flush(); !settled) return settled;
  log = Descriptor::open(path + "-wal", O_RDONLY);

  const std::array holders{Share{{GroupKind::named, "student01", "train_model.py", "slurm:4242"}}};
  const std::int64_t before = disk_bytes_written();
  for (Duration time = 1s; time <= span; time += 1s) {
    // Every flush applies the retention, which the daemon does every ten minutes.
    elapsed = time - time % 10min;
    for (const auto& gpu : cards) history.append(gpu, busy_sample(start.wall + time, 1s), holders);
    if (time % HistoryTiming().commit_interval != 0s) continue;
    if (auto done = history.flush(); !done) return done;
    // In real time the kernel writes dirty pages back between commits, so none is spared by a later one.
    ::fdatasync(log.get());
  }
  fmt::print("{}\n", disk_bytes_written() - before);
  return {};
}

Status make_history(const std::vector<std::string>& arguments) {
  const auto count = arguments.size() > 3 ? parse_integer(arguments[2]) : std::nullopt;
  Cards cards;
  for (std::size_t i = 3; i < arguments.size(); ++i) {
    cards.push_back(std::make_shared<const Gpu>(
        Gpu{.id = arguments[i], .model = "1002:7551", .name = "AMD Radeon AI PRO R9700", .vendor = Vendor::amd}));
  }
  if (count && arguments[0] == "fill") return fill(arguments[1], *count * 24h, cards);
  if (count && arguments[0] == "replay") return replay(arguments[1], *count * 1h, cards);
  if (count > 0 && arguments[0] == "jobs") return add_jobs(arguments[1], *count, cards);
  return bad_input("usage: make_history fill FILE DAYS ID... | replay FILE HOURS ID... | jobs FILE COUNT ID...");
}

}  // namespace
}  // namespace gpuwatt

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const gpuwatt::Status done = gpuwatt::make_history({argv + 1, argv + argc});
  if (!done) fmt::print(stderr, "{}\n", done.error().message());
  return done ? 0 : 1;
}
