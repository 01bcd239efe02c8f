#include <fmt/format.h>

#include <algorithm>

#include "collectors/hip/hip_runtime.hpp"
#include "collectors/isolated/supervisor.hpp"
#include "collectors/wsl/runtimes.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "tools/doctor/checks.hpp"

namespace gpuwatt::doctor {
namespace {

using isolated::RuntimeState;

constexpr const char* kAdrenalinMismatch =
    "Adrenalin in Windows and ROCm in WSL do not match. That is what \"No WDDM adapters found\", a failed hsa_init, "
    "and "
    "a crash or hang at start mean. Install the Adrenalin version that AMD's WSL guide names for this ROCm release, "
    "run "
    "`wsl --shutdown`, and check that the release supports this card under WSL. From ROCm 7.1, install librocdxg too. "
    "A libamdhip64 older than ROCm 6.1, such as Debian 12's, cannot work under WSL at all.";

/// Starts the runtime once, in a child process, and waits for its answer.
RuntimeState try_runtime(const isolated::Runtime& runtime, const CollectorOptions& options) {
  const isolated::Supervisor supervisor(runtime, options);
  return supervisor.await_settled(std::chrono::steady_clock::now() + 3 * runtime.start_timeout);
}

std::string list_sightings(const RuntimeState& state) {
  std::vector<std::string> gpus;
  for (const auto& gpu : state.report.gpus) {
    const auto name = gpu.name.empty() ? "an adapter that gives no name" : gpu.name;
    gpus.push_back(gpu.architecture.empty() ? name : fmt::format("{} ({})", name, gpu.architecture));
  }
  return join(gpus, ", ");
}

void check_dxcore(Diagnosis& diagnosis) {
  const auto state = try_runtime(kDxcoreRuntime, diagnosis.options);
  if (state.up) return diagnosis.ok("dxcore", fmt::format("{} sees {}", state.report.library, list_sightings(state)));
  const bool only_nvidia = !diagnosis.gpus.empty() && !diagnosis.has_amd_hardware;
  const auto* not_found_fix =
      diagnosis.container ? "Start the container with `-v /usr/lib/wsl/lib:/usr/lib/wsl/lib:ro`."
                          : "WSL mounts it in /usr/lib/wsl/lib. In Windows, run `wsl --update` and `wsl --shutdown`.";
  diagnosis.add(only_nvidia ? Level::note : Level::problem, "dxcore", "libdxcore: " + state.trouble,
                state.loaded
                    ? "For a Radeon, install AMD Software: Adrenalin Edition in Windows, then run `wsl --shutdown`."
                    : not_found_fix);
}

void check_watts(Diagnosis& diagnosis) {
  const auto amdsmi = try_runtime(kAmdsmiRuntime, diagnosis.options);
  const auto rocdxg = try_runtime(kRocdxgRuntime, diagnosis.options);
  diagnosis.has_rocdxg = rocdxg.loaded;
  const auto has_watts = [](const auto& gpu) { return gpu.sample.power_watts.has_value(); };
  for (const auto* state : {&amdsmi, &rocdxg}) {
    if (state->up && std::ranges::any_of(state->report.gpus, has_watts)) {
      return diagnosis.ok("rocdxg", fmt::format("{} gives watts", state->report.library));
    }
  }
  diagnosis.add(
      Level::note, "rocdxg",
      "No watts or energy. libamd_smi: " + (amdsmi.up ? "it reads none from this driver" : amdsmi.trouble),
      fmt::format("Install the package {}, from github.com/ROCm/librocdxg/releases, and a current "
                  "Adrenalin. ROCm's own amd-smi-lib does not work under WSL. Everything else works without it.",
                  kAmdsmiPackage));
}

/// HIP leaves out a GPU that is newer than its ROCm. The driver's list, which gpuwatt goes by, does not.
void check_hip_numbers(Diagnosis& diagnosis, const std::vector<isolated::ReportedGpu>& listed) {
  for (int number = 0; number < std::ssize(listed); ++number) {
    const auto gpu = std::ranges::find(diagnosis.gpus, listed[number].pci_address, &Gpu::id);
    if (gpu == diagnosis.gpus.end() || gpu->runtime_index <= number) continue;
    return diagnosis.add(Level::warning, "hip_numbers",
                         fmt::format("This HIP numbers {} as {}, but the driver as {}, so gpuwatt would misread "
                                     "HIP_VISIBLE_DEVICES",
                                     gpu->id, number, *gpu->runtime_index),
                         "Choose cards with ROCR_VISIBLE_DEVICES, or give gpuwatt --gpu.");
  }
}

}  // namespace

void check_hip_runtime(Diagnosis& diagnosis, const CollectorOptions& options) {
  const auto state = try_runtime(kHipRuntime, options);
  if (state.up) {
    const auto version = state.report.version.empty() ? "" : " " + state.report.version;
    diagnosis.ok("hip",
                 fmt::format("HIP{} loads from {} and sees {}", version, state.report.library, list_sightings(state)));
    if (!diagnosis.wsl) check_hip_numbers(diagnosis, state.report.gpus);
    return;
  }
  if (!state.loaded && options.hip_library.empty()) {
    return diagnosis.add(
        Level::note, "hip_missing", "The system has no HIP runtime that loads: " + state.trouble,
        "PyTorch's ROCm wheels bring their own: check one with `gpuwatt doctor --python VENV`. To have "
        "the daemon use it under WSL, set hip_library to that folder.");
  }
  if (!state.loaded) {
    return diagnosis.add(
        Level::problem, "hip_missing", "HIP does not load: " + state.trouble,
        "Check the path, and reinstall the package that holds it if a library that it needs is missing.");
  }
  if (diagnosis.wsl)
    return diagnosis.add(Level::problem, "hip_driver_mismatch", "HIP: " + state.trouble, kAdrenalinMismatch);
  diagnosis.add(
      diagnosis.has_amd_hardware ? Level::problem : Level::note, "hip_no_gpu", "HIP: " + state.trouble,
      diagnosis.has_amd_hardware
          ? "A failed hsa_init means that ROCm cannot open /dev/kfd or does not know the card. Fix any problem "
            "under Cards and Access, then check that this ROCm release supports the card's gfx target."
          : "HIP needs an AMD GPU, and this box shows none.");
}

void check_runtimes(Diagnosis& diagnosis) {
  diagnosis.section = "Runtimes";
  if (diagnosis.wsl) check_dxcore(diagnosis);
  if (!diagnosis.gpus.empty() && !diagnosis.has_amd_hardware) return;
  check_hip_runtime(diagnosis, diagnosis.options);
  if (diagnosis.wsl) check_watts(diagnosis);
}

}  // namespace gpuwatt::doctor
