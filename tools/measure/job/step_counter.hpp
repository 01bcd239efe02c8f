#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/files.hpp"
#include "tools/measure/progress/log.hpp"

namespace gpuwatt::measure {

/// Counts the optimizer steps of a job's Python processes, which load sitecustomize.py from a folder in shared memory.
///
/// Processes that were started before the first of them stepped are ranks, and the furthest counts. The steps of one
/// that starts later are added.
class StepCounter {
 public:
  static Result<std::unique_ptr<StepCounter>> make();

  StepCounter(std::string folder, Descriptor lock) : folder_(std::move(folder)), lock_(std::move(lock)) {}
  StepCounter(const StepCounter&) = delete;
  StepCounter& operator=(const StepCounter&) = delete;
  ~StepCounter();

  /// For the front of the job's PYTHONPATH.
  const std::string& folder() const { return folder_; }

  /// Adds the steps since the last call.
  void read(ProgressLog& log);

 private:
  /// As the job writes it. Times are steady_seconds.
  struct Record {
    double started = 0;
    double first_step = 0;
    double last_step = 0;
    double steps = 0;  ///< Under 0 once they cannot be counted.

    bool operator==(const Record&) const = default;
  };

  struct Launch {
    double steps_before = 0;
    double last_step = 0;
    std::optional<double> steps_of_ended;  ///< Of the first of its processes to end.
  };

  Launch& launch_of(const Record& record);
  void add(const Record& record, ProgressLog& log);

  std::string folder_;
  Descriptor lock_;                    ///< Tells the folder from one that a killed command left behind.
  std::map<double, Launch> launches_;  ///< By their first step.
  double steps_ = 0;
  double last_step_ = 0;
};

}  // namespace gpuwatt::measure
