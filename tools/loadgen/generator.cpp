#include "tools/loadgen/generator.hpp"

#include <algorithm>

namespace gpuwatt::loadgen {
namespace {

constexpr double kBatchSeconds = 0.1;
constexpr std::chrono::seconds kCheckEvery{1};

}  // namespace

Result<std::unique_ptr<Generator>> Generator::start(const Runtime& runtime, const RuntimeDevice& device,
                                                    const Request& request) {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  int result = runtime.calls.make_current(device.index);
  if (result == 0) result = runtime.calls.memory_info(&free_bytes, &total_bytes);
  if (auto opened = runtime.check(result, "open " + device.name); !opened) return opened.error();

  auto plan = plan_workload(request.workload, static_cast<std::int64_t>(free_bytes), request.model);
  if (!plan) return plan.error();
  auto generator = std::make_unique<Generator>(runtime, device, *std::move(plan));
  Status status;
  if (has_products(request.workload)) {
    const auto units =
        request.multiplier == Multiplier::portable ? MatrixUnits::portable : best_units(device.architecture);
    status =
        request.multiplier == Multiplier::blas ? generator->use_blas(runtime, device) : generator->use_units(units);
  }
  if (status) status = generator->executor_.load(generator->plan_);
  if (status) status = generator->check_round();
  // A library whose results vary must fail now, while other kernels can take over, and not later as a faulty card.
  if (status && !generator->blas_path_.empty()) status = generator->check_round();
  if (!status) return status.error();
  return generator;
}

Status Generator::use_blas(const Runtime& runtime, const RuntimeDevice& device) {
  auto blas = Blas::open(runtime);
  if (!blas) return blas.error();
  matrix_kernel_ = blas->name;
  blas_path_ = blas->path;
  // rocBLAS hands these cards' products to hipBLASLt, which is not told that atomics are off.
  if (best_units(device.architecture) == MatrixUnits::rdna4) {
    checker_.allow_varying_products();
    plan_.notes.emplace_back(
        "On this card rocBLAS need not give the same bits twice, so its products were checked by samples; --kernels "
        "builtin checks every bit.");
  }
  executor_.use_blas(*std::move(blas));
  return {};
}

Status Generator::use_units(MatrixUnits units) {
  matrix_kernel_ = name_of(units);
  return executor_.use_units(units);
}

Status Generator::check_round() {
  const auto& round = next_round();
  const auto summaries = executor_.run_and_summarize(round);
  if (!summaries) return summaries.error();
  for (std::size_t i = 0; i < round.size(); ++i) {
    if (auto right = checker_.check(round[i], (*summaries)[i]); !right) return right;
  }
  ++rounds_checked_;
  next_check_ = Clock::now() + kCheckEvery;
  return {};
}

Result<double> Generator::run_batch() {
  const auto start = Clock::now();
  const bool check = start >= next_check_;
  const int rounds = batch_rounds_;
  for (int i = check ? 1 : 0; i < rounds; ++i) {
    if (auto queued = executor_.queue(next_round()); !queued) return queued.error();
  }
  if (auto done = check ? check_round() : executor_.wait(); !done) return done.error();

  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  batch_rounds_ = static_cast<int>(std::clamp(rounds * kBatchSeconds / std::max(seconds, 1e-6), 1.0, 4.0 * rounds));
  return rounds * plan_.work_per_round;
}

}  // namespace gpuwatt::loadgen
