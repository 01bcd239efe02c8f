#pragma once

#include <unistd.h>

#include <atomic>

#include "tools/measure/context.hpp"
#include "tools/measure/job/scraper.hpp"
#include "tools/measure/job/step_counter.hpp"
#include "tools/measure/job/tee.hpp"
#include "tools/measure/progress/reader.hpp"
#include "tools/measure/stoppable_thread.hpp"
#include "tools/measure/workload.hpp"

namespace gpuwatt::measure {

/// Whether the steps of PyTorch's optimizer are counted.
enum class StepCounting {
  off,
  if_any,  ///< Nobody asked for a count, so nothing is amiss if none comes.
  on,
};

struct JobOptions {
  std::vector<std::string> command;
  std::optional<ProgressReader> reader;  ///< Without one the job's output is not touched.
  std::string unit;                      ///< Of the counts.
  int output = STDOUT_FILENO;            ///< Where its standard output goes.
  std::optional<CounterSource> counter;  ///< In place of a reader.
  StepCounting steps = StepCounting::off;
  bool timed = false;  ///< Caps are compared by its speed, so it must not buffer what the reader needs.

  bool counts() const { return reader || counter || steps == StepCounting::on; }
};

/// The user's command, started as a shell would start it. It is left running if this object goes first.
class JobProcess : public Workload {
 public:
  struct Exit {
    double time;
    int status;  ///< The exit status, or ended_by(signal).
  };

  /// Fails with Fault::not_found if there is no such program. `context` must outlive the job.
  static Result<std::unique_ptr<JobProcess>> start(const JobOptions& options, Context& context);

  JobProcess(pid_t pid, const JobOptions& options, Signals& signals, std::vector<Tee> tees,
             std::unique_ptr<StepCounter> steps);
  ~JobProcess() override { signals_.forward_to(0); }

  std::optional<std::string> failure() const override;

  std::optional<std::string> lost_output() const override;

  pid_t pid() const { return pid_; }
  /// Set once the job has exited and its last output has been read.
  std::optional<Exit> exit(Duration wait = 0s) const;
  Exit wait() const { return exit_.get(); }

 private:
  pid_t pid_;
  Signals& signals_;
  std::shared_ptr<std::atomic<int>> output_error_ = std::make_shared<std::atomic<int>>();
  std::shared_future<Exit> exit_;
  std::optional<StoppableThread> thread_;
  std::optional<StoppableThread> scraper_;
};

/// A job that is already running, known only by what it appends to a log. The log may be truncated or rotated.
Result<std::unique_ptr<Workload>> follow_log(const std::string& path, ProgressReader reader, const std::string& unit);

/// The file name of a job's program, or of the script that an interpreter runs; never its other arguments.
std::string job_name(const std::vector<std::string>& command);

}  // namespace gpuwatt::measure
