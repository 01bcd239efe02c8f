#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "daemon/history/rows.hpp"

namespace gpuwatt::store {

/// Whether two descriptions are of one card. Neither another model in its slot nor a simulation of it is.
bool same_card(const Gpu& a, const Gpu& b);

struct Batch {
  struct SampledGpu {
    std::shared_ptr<const Gpu> gpu;
    bool present = true;  ///< False once another card has been seen under its id.
    Watch watch;          ///< The one that goes on. It ends at the latest sample.
  };

  std::vector<SampledGpu> cards;
  std::vector<SampleRow> samples;
  std::vector<Event> events;
  std::vector<UsageRow> usage;              ///< Of exactly these samples.
  std::vector<Watch> watches;               ///< Those that have ended.
  std::vector<std::vector<GpuMove>> moves;  ///< They come before all else. Those of one list happen at once.

  bool empty() const { return samples.empty() && events.empty() && moves.empty(); }
  std::vector<Watch> all_watches() const;
};

/// What is not committed yet, in bounded memory. Every method may be called from any thread, and none waits long.
class Backlog {
 public:
  /// Beyond this, every other sample is dropped and its energy goes to the next.
  static constexpr std::size_t kMaxSamples = 32'768;
  /// Beyond this, the oldest go.
  static constexpr std::size_t kMaxEvents = 2'000;
  /// Beyond this, the energy of further accounts is of unknown holders.
  static constexpr std::size_t kMaxUsageRows = 4'096;
  /// Beyond this, further time counts as unmeasured.
  static constexpr std::size_t kMaxWatches = 16'384;

  void append(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& record, std::span<const Share> shares = {});
  void move_gpus(std::vector<GpuMove> moves);
  Event add_event(Event event);
  /// Makes every later event's id greater than `id`.
  void skip_event_ids(std::int64_t id);

  /// The batch to commit next. It stays the same, and stays in the backlog, until committed(). For one writer only.
  const Batch& take();
  void committed();

  /// A copy of the cards, of the samples in [from, to), and of the usage and the watches.
  Batch samples(WallTime from, WallTime to) const;
  std::vector<Event> events() const;

 private:
  std::int32_t position_of(const std::shared_ptr<const Gpu>& gpu);
  void extend_watch(const SampleRow& sample, bool rested);
  void thin();
  void add_usage(const SampleRow& sample, const Share& share, std::int64_t millijoules);

  mutable std::mutex mutex_;
  Batch taken_;
  Batch fresh_;  // Its cards are all that were ever appended, and keep their positions.
  std::int64_t last_event_id_ = 0;
  std::size_t usage_cursor_ = 0;  // Just after the row that was last added to.
};

}  // namespace gpuwatt::store
