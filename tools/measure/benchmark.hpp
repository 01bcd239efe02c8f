#pragma once

#include "tools/measure/job/recorder.hpp"
#include "tools/measure/workload.hpp"

namespace gpuwatt::measure {

/// A GPU that is less busy is not the one doing the work.
inline constexpr double kMinBusyPercent = 10;

/// The longest wait for a GPU to settle, in times the shortest.
inline constexpr double kMaxSettleFactor = 3;

/// Shows the user how far a benchmark has come.
class ProgressDisplay {
 public:
  virtual ~ProgressDisplay() = default;

  /// A stage covers the range from `from` to `to` of the whole, which is 1.
  virtual void begin(const std::string& stage, double from, double to) = 0;
  /// `share` is of the stage.
  virtual void show(double share, std::string_view activity, const PowerReading& reading) = 0;
};

struct Timing {
  double min_settle_seconds = 0;
  double max_settle_seconds = 0;
  double measure_seconds = 0;
  std::size_t min_ticks = 1;
  double timeout_seconds = 0;  ///< For progress to start, or to start again.

  double wanted_spread = 1;  ///< While the spread is wider, a measurement goes on, for up to three times as long.

  double settle_share() const { return min_settle_seconds / (min_settle_seconds + measure_seconds); }
};

/// Times a workload in its steady state, for load, sweep and tuning. Every wait fails on a signal, when the workload
/// ends or fails, and when a lease is lost.
class Benchmark {
 public:
  Benchmark(Context& context, JobRecorder& recorder, const Workload& workload, const Timing& timing,
            ProgressDisplay& display);

  /// Records the workload as a job of its own. `gpu` is as it was before the workload started.
  Benchmark(Context& context, JobKind kind, const GpuStatus& gpu, const Workload& workload, const Timing& timing,
            ProgressDisplay& display);

  /// Waits until a count has begun to move.
  Result<ProgressLog::Bar> await_start();

  /// Waits until a count moves at a steady rate while a GPU is busy.
  Result<ProgressLog::Bar> await_steady();

  /// Lets the GPUs settle, and then times `bar` from tick to tick, for `length` times what the Timing asks. Empty if
  /// the job has moved on to another bar.
  Result<std::optional<Measurement>> measure(ProgressLog::Bar bar, std::size_t length = 1);

  /// The same without settling.
  Result<std::optional<Measurement>> measure_now(ProgressLog::Bar bar, std::size_t length = 1);

  /// Says what ran and where, and adds notes on it.
  void describe(BenchmarkReport& report) const;

  JobRecorder& recorder() { return recorder_; }
  const PowerLog& power() const { return *recorder_.logs().front(); }

  /// One turn of any wait: shows and reports progress, sleeps a moment, and checks for a reason to give up.
  Status poll(double share, std::string_view activity);

 private:
  Result<bool> settle();
  bool is_idle(double span_seconds) const;
  Error timed_out(std::string_view problem) const;

  Context& context_;
  std::optional<JobRecorder> own_recorder_;
  JobRecorder& recorder_;
  const Workload& workload_;
  Timing timing_;
  ProgressDisplay& display_;
};

/// Says which job and cards a report is of, and adds the recorder's notes.
void describe_job(JobRecorder& recorder, BenchmarkReport& report);

/// Whether power and temperature are the same in both halves of the span. What is not known counts as the same.
bool has_settled(const PowerLog& power, double from, double to);

}  // namespace gpuwatt::measure
