#pragma once

#include <limits>
#include <memory>

#include "protocol/sweeps.hpp"
#include "tools/measure/progress/log.hpp"

namespace gpuwatt::measure {

/// Whatever loads the GPU while it is measured: the generator, the user's job, or the demo's model.
class Workload {
 public:
  Workload(std::string job_name, std::string work_unit) : name(std::move(job_name)), unit(std::move(work_unit)) {}
  virtual ~Workload() = default;

  const ProgressLog& progress() const { return *progress_; }

  /// Why there will be no more progress; empty while there may be.
  virtual std::optional<std::string> failure() const { return std::nullopt; }

  /// A sentence, if some of its output could not be passed on.
  virtual std::optional<std::string> lost_output() const { return std::nullopt; }

  /// The time up to which its results are known to be right.
  virtual double checked_until() const { return std::numeric_limits<double>::max(); }

  /// Whether its processes were on the GPU before this program started.
  virtual bool was_running() const { return false; }

  /// Adds what a report should say about it.
  virtual void describe(BenchmarkReport& /*report*/) const {}

  /// Says what was counted, with any doubts about it.
  void describe_progress(std::optional<ProgressLog::Bar> bar, BenchmarkReport& report) const {
    report.measured = progress_->measured(bar);
    for (auto& note : progress_->notes(bar)) report.notes.push_back(std::move(note));
  }

  const std::string name;
  const std::string unit;  ///< What its progress is counted in.

 protected:
  const std::shared_ptr<ProgressLog> progress_ = std::make_shared<ProgressLog>();
};

}  // namespace gpuwatt::measure
