#pragma once

#include <mutex>
#include <span>
#include <thread>

#include "tools/loadgen/process.hpp"
#include "tools/measure/workload.hpp"

namespace gpuwatt::measure {

/// One way to run the generator.
struct GeneratorAttempt {
  loadgen::Installation installation;
  loadgen::ChildTask task;

  const loadgen::RuntimeDevice& device() const { return installation.devices.at(task.device); }
};

/// Runs the first of some attempts that passes its first check, with a note on each that did not. Later failures are
/// final, so one measurement never mixes kernels.
class GeneratorWorkload : public Workload {
 public:
  GeneratorWorkload(const std::vector<GeneratorAttempt>& attempts, double timeout_seconds);

  std::optional<std::string> failure() const override;
  double checked_until() const override;
  void describe(BenchmarkReport& report) const override;

 private:
  void run(std::span<const GeneratorAttempt> attempts, const loadgen::Deadline& deadline);
  void record(const loadgen::Progress& progress);

  mutable std::mutex mutex_;
  loadgen::Progress latest_;
  std::vector<std::string> fallback_notes_;
  std::optional<std::string> failure_;
  double checked_until_ = 0;
  std::jthread thread_;
};

}  // namespace gpuwatt::measure
