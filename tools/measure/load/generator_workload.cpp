#include "tools/measure/load/generator_workload.hpp"

#include <fmt/format.h>

namespace gpuwatt::measure {
namespace {

std::string fallback_note(const GeneratorAttempt& attempt, const Error& error) {
  if (attempt.task.multiplier == loadgen::Multiplier::blas) {
    return fmt::format("{} {}, so the built-in kernels ran instead, which may be slower: {}",
                       attempt.installation.source.hip ? "rocBLAS" : "cuBLAS",
                       error.fault == Fault::not_found ? "is missing" : "failed", error.message());
  }
  return fmt::format("The {} kernel failed, so the slower portable one ran instead: {}",
                     loadgen::name_of(loadgen::best_units(attempt.device().architecture)), error.message());
}

}  // namespace

GeneratorWorkload::GeneratorWorkload(const std::vector<GeneratorAttempt>& attempts, double timeout_seconds)
    : Workload(attempts.front().task.workload, std::string(loadgen::unit_of(attempts.front().task.workload))),
      latest_{static_cast<const GeneratorInfo&>(attempts.back().installation)} {
  latest_.architecture = attempts.back().device().architecture;
  thread_ = std::jthread([this, attempts, timeout_seconds](const std::stop_token& stop) {
    run(attempts, {timeout_seconds, [&] { return stop.stop_requested(); }});
  });
}

void GeneratorWorkload::run(std::span<const GeneratorAttempt> attempts, const loadgen::Deadline& deadline) {
  for (const auto& attempt : attempts) {
    const auto error = loadgen::run_generator(attempt.installation.source, attempt.task, deadline,
                                              [this](const loadgen::Progress& progress) { record(progress); });
    const std::lock_guard lock(mutex_);
    const bool last = &attempt == &attempts.back();
    if (last || latest_.rounds_checked > 0 || error.fault == Fault::unavailable || deadline.cancelled()) {
      const bool suspect_blas = !last && attempt.task.multiplier == loadgen::Multiplier::blas;
      failure_ = error.message() + (suspect_blas ? " (--kernels builtin runs without the vendor's BLAS)" : "");
      return;
    }
    fallback_notes_.push_back(fallback_note(attempt, error));
  }
}

void GeneratorWorkload::record(const loadgen::Progress& progress) {
  const std::lock_guard lock(mutex_);
  if (progress.rounds_checked != latest_.rounds_checked) checked_until_ = progress.steady_seconds;
  latest_ = progress;
  progress_->add(progress.steady_seconds, progress.work);
}

std::optional<std::string> GeneratorWorkload::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

double GeneratorWorkload::checked_until() const {
  const std::lock_guard lock(mutex_);
  return checked_until_;
}

void GeneratorWorkload::describe(BenchmarkReport& report) const {
  const std::lock_guard lock(mutex_);
  static_cast<GeneratorInfo&>(report) = static_cast<const GeneratorInfo&>(latest_);
  if (latest_.rounds_checked == 0) return;  // Nothing ran instead.
  report.notes.insert(report.notes.end(), fallback_notes_.begin(), fallback_notes_.end());
  report.notes.insert(report.notes.end(), latest_.notes.begin(), latest_.notes.end());
}

}  // namespace gpuwatt::measure
