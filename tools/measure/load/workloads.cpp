#include "tools/measure/load/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectors/hip/locations.hpp"
#include "common/environment.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/measure/load/generator_workload.hpp"
#include "tools/measure/stoppable_thread.hpp"

namespace gpuwatt::measure {
namespace {

using loadgen::Installation;
using loadgen::Multiplier;

constexpr double kMaxRuntimeStartSeconds = 30;

/// Empty if none was named, or there is no such thing.
std::optional<std::string> python_path(const GeneratorOptions& options) {
  if (!options.python) return std::nullopt;
  // A bare "python" is the program, even beside a folder of that name.
  const auto program = options.python->find('/') == std::string::npos ? find_on_path(*options.python) : "";
  if (!program.empty()) return program;
  return path_exists(*options.python) ? options.python : std::nullopt;
}

std::vector<std::string> python_environments(const GeneratorOptions& options) {
  std::vector<std::string> environments;
  for (const auto& folder : {python_path(options), environment("VIRTUAL_ENV"), environment("CONDA_PREFIX")}) {
    if (folder) environments.push_back(*folder);
  }
  return environments;
}

/// What the user named or, failing that, all that there are.
std::vector<std::string> hip_candidates(const GeneratorOptions& options) {
  if (!options.hip_library.empty()) return named_hip_libraries(options.hip_library);
  auto paths = python_hip_libraries(python_path(options).value_or(""));
  if (!paths.empty()) return paths;
  for (const auto& environment : python_environments(options)) {
    std::ranges::copy(python_hip_libraries(environment), std::back_inserter(paths));
  }
  std::ranges::copy(system_hip_libraries(), std::back_inserter(paths));
  return paths;
}

Result<std::vector<Installation>> find_hip(const GeneratorOptions& options, const loadgen::Deadline& deadline) {
  std::vector<loadgen::RuntimeSource> sources;
  for (const auto& path : hip_candidates(options)) sources.push_back({.hip = true, .paths = {path}});
  auto found = loadgen::find_installations(sources, deadline);
  if (found || found.error().fault != Fault::not_found) return found;
  if (!options.hip_library.empty())
    return Error{Fault::not_supported, "found no HIP runtime at " + options.hip_library};
  return Error{Fault::not_supported,
               "found no HIP runtime (libamdhip64); install ROCm, or name a Python environment that has PyTorch for "
               "ROCm with --python"};
}

Result<std::vector<Installation>> find_runtimes(const GeneratorOptions& options, Vendor vendor) {
  if (options.python && !python_path(options)) {
    return bad_input(fmt::format("--python names {}, which does not exist", quote(*options.python)));
  }
  const loadgen::Deadline deadline{kMaxRuntimeStartSeconds, [] { return false; }};
  const auto find_cuda = [&] {
    return loadgen::find_installations({{.paths = python_environments(options)}}, deadline);
  };
  if (vendor == Vendor::amd || !options.hip_library.empty()) return find_hip(options, deadline);
  if (vendor == Vendor::nvidia) return find_cuda();
  auto hip = find_hip(options, deadline);
  if (hip) return hip;
  auto cuda = find_cuda();
  if (cuda) return cuda;
  return Error{Fault::not_supported, fmt::format("{}\n{}", hip.error().message(), cuda.error().message())};
}

/// `runtimes` see the card, and are in the order of preference. The BLAS is the first one's, since that is what the
/// user's PyTorch runs. Our kernels go to the newest compiler: older ones leave out waits that RDNA4 needs.
std::vector<GeneratorAttempt> plan_attempts(const GeneratorOptions& options,
                                            const std::vector<GeneratorAttempt>& runtimes) {
  const auto newest = std::ranges::max(runtimes, {}, [](const auto& runtime) { return runtime.installation.version; });
  if (!loadgen::has_products(options.workload)) return {newest};
  std::vector<GeneratorAttempt> attempts;
  const auto add = [&](const GeneratorAttempt& runtime, Multiplier multiplier) {
    attempts.emplace_back(runtime).task.multiplier = multiplier;
  };
  if (!options.portable && options.kernels != Kernels::builtin) add(runtimes.front(), Multiplier::blas);
  if (options.kernels == Kernels::vendor) return attempts;
  if (!options.portable && loadgen::best_units(newest.device().architecture) != loadgen::MatrixUnits::portable) {
    add(newest, Multiplier::matrix_units);
  }
  add(newest, Multiplier::portable);
  return attempts;
}

class SimulatedWorkload : public Workload {
 public:
  SimulatedWorkload(const std::string& workload, const PowerLog& power)
      : Workload(workload, "simulated Mcycles"),
        thread_(60, [&power, log = progress_](const StopToken& stop) { count_cycles(power, *log, stop); }) {}

  void describe(BenchmarkReport& report) const override {
    report.notes.emplace_back("No kernel ran: throughput is the simulated card's clock times its load.");
  }

 private:
  static void count_cycles(const PowerLog& power, ProgressLog& log, const StopToken& stop) {
    double time = steady_seconds();
    double work = 0;
    while (stop.sleep(0.02)) {
      const auto reading = power.latest();
      if (!reading || reading->time <= time) continue;
      work += reading->core_clock_mhz.value_or(0) * reading->busy_percent.value_or(0) / 100 * (reading->time - time);
      time = reading->time;
      log.add(time, work);
    }
  }

  StoppableThread thread_;
};

}  // namespace

Result<std::vector<GpuStatus>> runtime_gpus(const GeneratorOptions& options) {
  const auto runtimes = find_runtimes(options, Vendor::unknown);
  if (!runtimes) return runtimes.error();
  std::vector<GpuStatus> gpus;
  for (const auto& device : runtimes->front().devices) {
    const Gpu gpu{.id = device.pci_address.empty() ? std::to_string(device.index) : device.pci_address,
                  .name = device.name,
                  .vendor = runtimes->front().source.hip ? Vendor::amd : Vendor::nvidia,
                  .collector = CollectorKind::runtime};
    gpus.push_back({gpu, static_cast<std::size_t>(device.index)});
  }
  return gpus;
}

Result<std::unique_ptr<Workload>> start_generator(const GeneratorOptions& options, const GpuStatus& gpu,
                                                  const PowerMeter& meter) {
  if (gpu.simulated) return {std::make_unique<SimulatedWorkload>(options.workload, meter.log(gpu.id))};
  const auto found = find_runtimes(options, gpu.vendor);
  if (!found) return found.error();
  const bool alone = std::ranges::count(meter.gpus(), gpu.vendor, &GpuStatus::vendor) == 1;
  std::vector<GeneratorAttempt> runtimes;
  std::optional<Error> unmatched;
  for (const auto& installation : *found) {
    // A card that only the runtime sees has its place in the first one's list.
    const bool listed = gpu.collector == CollectorKind::runtime && &installation == &found->front();
    const auto device = listed ? gpu.index : loadgen::match_device(installation.devices, gpu.pci_address, alone);
    if (device) runtimes.push_back({installation, {.workload = options.workload, .device = *device}});
    if (!device && !unmatched) unmatched = device.error();
  }
  if (runtimes.empty()) return *unmatched;
  return {std::make_unique<GeneratorWorkload>(plan_attempts(options, runtimes), options.timeout_seconds)};
}

}  // namespace gpuwatt::measure
