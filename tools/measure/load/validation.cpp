#include <fmt/format.h>

#include <cmath>

#include "common/files.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "tools/loadgen/kernel_source.hpp"
#include "tools/loadgen/plan.hpp"
#include "tools/measure/load/load.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kOverCapRatio = 1.05;  // The firmware regulates by sensors of its own, which may differ from ours.
constexpr double kSignificantStandardErrors = 3;

void check_cap(LoadReport& report) {
  if (!report.power_watts || !report.cap_watts) return;
  // The energy counter moves in steps, so a short run's mean can be a few percent high. The peak must be over too.
  const double watts = *report.power_watts;
  if (std::min(watts, report.peak_watts.value_or(watts)) <= *report.cap_watts * kOverCapRatio) return;
  report.failures.push_back(
      fmt::format("the card drew {:.0f} W on average, over its cap of {:.0f} W", watts, *report.cap_watts));
}

void check_minimum(LoadReport& report, double min_per_watt) {
  if (!report.throughput_per_watt) {
    report.failures.emplace_back("--min-per-watt cannot be checked, since this card's watts are unknown");
  } else if (*report.throughput_per_watt < min_per_watt) {
    report.failures.push_back(fmt::format("{} {}/s per watt is under the minimum of {:g}",
                                          format_figure(report.throughput_per_watt), report.unit, min_per_watt));
  }
}

void check_baseline(LoadReport& report, const LoadReport& baseline, double tolerance) {
  const bool per_watt = baseline.throughput_per_watt.has_value();
  const auto score = per_watt ? &LoadReport::throughput_per_watt : &LoadReport::throughput;
  if (!(report.*score) || report.unit != baseline.unit) {
    report.failures.emplace_back(report.*score ? "a simulated card cannot be compared with a real one"
                                               : "the baseline has watts, and this run has none to compare");
    return;
  }
  if (report.kernels != baseline.kernels ||
      (!baseline.matrix_kernel.empty() && report.matrix_kernel != baseline.matrix_kernel)) {
    report.failures.push_back(fmt::format("the baseline was made by the kernel {}, and cannot be compared with {}",
                                          quote(baseline.matrix_kernel), quote(report.matrix_kernel)));
    return;
  }
  const double change = *(report.*score) / *(baseline.*score) - 1;
  report.baseline_change = change;
  const double noise = std::hypot(report.spread.value_or(0), baseline.spread.value_or(0));
  if (-change > std::max(tolerance, kSignificantStandardErrors * noise)) {
    report.failures.push_back(fmt::format("throughput{} is {} under the baseline's {}", per_watt ? " per watt" : "",
                                          format_percent(-change), format_figure(baseline.*score)));
  }
  const auto compare = [&](const char* key, auto setting) {
    if (report.*setting == baseline.*setting) return;
    report.notes.push_back(fmt::format("The baseline's {} was {}, not {}.", key, dump_json(encode(baseline.*setting)),
                                       dump_json(encode(report.*setting))));
  };
  compare("gpu_name", &LoadReport::gpu_name);
  compare("cap_watts", &LoadReport::cap_watts);
  compare("size", &LoadReport::size);
  compare("blas_library", &LoadReport::blas_library);
}

}  // namespace

Result<LoadReport> read_baseline(const std::string& path, const std::string& workload) {
  const auto text = read_file(path);
  if (!text) return text.error();
  const auto json = parse_json(*text);
  const auto baseline = json ? decode<LoadReport>(*json) : LoadReport();
  if (baseline.workload.empty() || baseline.throughput.value_or(0) <= 0 ||
      baseline.throughput_per_watt.value_or(1) <= 0) {
    return bad_input(fmt::format("{} is not a report of `gpuwatt load --json` that has a score", path));
  }
  if (baseline.workload == workload) return baseline;
  return bad_input(fmt::format("{} is a report of the workload {}, and this run's is {}", path,
                               quote(baseline.workload), quote(workload)));
}

Status use_kernels_of(const LoadReport& baseline, GeneratorOptions& options) {
  if (baseline.simulated || !loadgen::has_products(baseline.workload)) return {};
  const auto kernels = baseline.kernels;
  const bool portable = baseline.matrix_kernel == loadgen::name_of(loadgen::MatrixUnits::portable);
  if (options.kernels.value_or(kernels) != kernels || (options.portable && !portable)) {
    return bad_input(
        fmt::format("the baseline was made by the {} kernel {}, and can be compared with no other; leave out --kernels "
                    "and --portable",
                    kernels, quote(baseline.matrix_kernel)));
  }
  options.kernels = kernels;
  options.portable = portable;
  return {};
}

void validate_load(LoadReport& report, const Expectations& expectations) {
  check_cap(report);
  if (expectations.min_per_watt) check_minimum(report, *expectations.min_per_watt);
  if (expectations.baseline) check_baseline(report, *expectations.baseline, expectations.tolerance);
}

}  // namespace gpuwatt::measure
