#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "collectors/hip/locations.hpp"
#include "common/files.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/doctor/checks.hpp"

namespace gpuwatt::doctor {
namespace {

constexpr const char* kReinstallTorch =
    "Run `pip uninstall torch torchvision torchaudio`, then install all three in one command from one ROCm index: "
    "`pip install torch torchvision torchaudio --index-url https://download.pytorch.org/whl/rocmX.Y`, with the release "
    "that pytorch.org lists.";

/// What torch/version.py and its like assign to `name`; empty for None.
std::string assigned_string(std::string_view source, std::string_view name) {
  for (const auto line : split(source, '\n')) {
    const auto equals = line.find('=');
    if (equals == std::string_view::npos || trim(line.substr(0, line.find_first_of(":="))) != name) continue;
    const auto value = trim(line.substr(equals + 1));
    if (value.size() > 2 && (value[0] == '\'' || value[0] == '"'))
      return std::string(value.substr(1, value.find(value[0], 1) - 1));
  }
  return {};
}

/// Versions by package name. Wheels from PyPI admit to "+cu128" only in their version.py.
std::map<std::string, std::string> installed_wheels(const std::vector<std::string>& folders) {
  constexpr std::string_view kSuffix = ".dist-info";
  std::map<std::string, std::string> wheels;
  for (const auto& folder : folders) {
    for (const auto& entry : list_folder(folder)) {
      const auto dash = entry.find('-');
      if (!entry.ends_with(kSuffix) || dash >= entry.size() - kSuffix.size()) continue;
      const auto name = to_lower(entry.substr(0, dash));
      auto version = entry.substr(dash + 1, entry.size() - kSuffix.size() - dash - 1);
      if (name.starts_with("torch") && !mentions(version, "+")) {
        const auto own = assigned_string(content_of(fmt::format("{}/{}/version.py", folder, name)), "__version__");
        if (!own.empty()) version = own;
      }
      wheels.emplace(name, version);
    }
  }
  return wheels;
}

/// "7.2" for the pip SDK's 7.2.0 or for "2.9.1+rocm7.2.0.git7e19"; empty if the wheel does not say.
std::string rocm_release_of(const std::string& name, std::string_view version) {
  if (name != "rocm" && !name.starts_with("rocm_sdk_")) {
    const auto tag = version.find("rocm", version.find('+'));
    if (tag == std::string_view::npos) return {};
    version.remove_prefix(tag + 4);
  }
  const auto numbers = split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
  return numbers.size() < 2 || numbers[1].empty() ? "" : fmt::format("{}.{}", numbers[0], numbers[1]);
}

void check_wheel_releases(Diagnosis& diagnosis, const std::vector<std::string>& folders) {
  std::map<std::string, std::vector<std::string>> by_release;
  for (const auto& [name, version] : installed_wheels(folders)) {
    const auto wheel = fmt::format("{} {}", name, version);
    if (const auto release = rocm_release_of(name, version); !release.empty()) {
      by_release["ROCm " + release].push_back(wheel);
    } else if ((name == "torchvision" || name == "torchaudio") &&
               (mentions(version, "+cu") || mentions(version, "+cpu"))) {
      by_release[mentions(version, "+cpu") ? "CPU" : "CUDA"].push_back(wheel);
    }
  }
  if (by_release.size() == 1)
    diagnosis.ok("wheels", fmt::format("The wheels are all for {}", by_release.begin()->first));
  if (by_release.size() < 2) return;
  std::vector<std::string> groups;
  groups.reserve(by_release.size());
  for (const auto& [release, wheels] : by_release)
    groups.push_back(fmt::format("{} ({})", release, join(wheels, ", ")));
  diagnosis.add(Level::problem, "wheels", "The wheels come from different releases: " + join(groups, "; "),
                kReinstallTorch);
}

/// Returns whether it is a ROCm build.
bool check_torch_build(Diagnosis& diagnosis, const std::string& torch) {
  const auto source = content_of(torch + "/version.py");
  const auto version = assigned_string(source, "__version__");
  if (const auto hip = assigned_string(source, "hip"); !hip.empty()) {
    diagnosis.ok("torch_build", fmt::format("torch {} is a ROCm build, for HIP {}", version, hip));
    return true;
  }
  const auto cuda = assigned_string(source, "cuda");
  const bool has_nvidia = std::ranges::count(diagnosis.gpus, Vendor::nvidia, &Gpu::vendor) > 0;
  if (cuda.empty()) {
    diagnosis.add(Level::problem, "torch_cpu", fmt::format("torch {} is a CPU build, and uses no GPU", version),
                  has_nvidia && !diagnosis.has_amd_hardware ? "Reinstall it from the CUDA index that pytorch.org lists."
                                                            : kReinstallTorch);
  } else if (has_nvidia && !diagnosis.has_amd_hardware) {
    diagnosis.ok("torch_build", fmt::format("torch {} is a build for CUDA {}", version, cuda));
  } else {
    diagnosis.add(has_nvidia ? Level::warning : Level::problem, "torch_cuda",
                  fmt::format("torch {} is a build for CUDA {}, and cannot use an AMD card", version, cuda),
                  kReinstallTorch);
  }
  return false;
}

/// A runtime that works under WSL names the library through which it gets there.
void check_bundled_hsa(Diagnosis& diagnosis, const std::string& libraries) {
  for (const auto& name : list_folder(libraries)) {
    if (!name.starts_with("libhsa-runtime64.so")) continue;
    const auto binary = read_file(libraries + name, 256 * kMebibyte);
    if (binary && (mentions(*binary, "librocdxg") || mentions(*binary, "libdxcore"))) continue;
    return diagnosis.add(
        Level::problem, "bundled_hsa",
        fmt::format("torch bundles {}, a build for native Linux that finds no GPU under WSL", name),
        fmt::format("Run `rm {}libhsa-runtime64.so*`, so that the one in /opt/rocm/lib is used. Repeat "
                    "that after each upgrade of torch.",
                    libraries));
  }
}

void check_torch_targets(Diagnosis& diagnosis, const std::string& libraries) {
  const auto kernels = list_folder(libraries + "rocblas/library");
  if (kernels.empty()) return;
  for (const auto& gpu : diagnosis.gpus) {
    const auto is_for_it = [&](const std::string& file) { return mentions(file, gpu.architecture); };
    if (!gpu.architecture.starts_with("gfx") || std::ranges::any_of(kernels, is_for_it)) continue;
    diagnosis.add(gpu.integrated ? Level::note : Level::warning, "torch_target",
                  fmt::format("This torch has no rocBLAS kernels for {} ({})", gpu.architecture, gpu.name),
                  "Install wheels of a ROCm release that supports that target.");
  }
}

}  // namespace

void check_python(Diagnosis& diagnosis, const std::string& environment) {
  diagnosis.section = "Python (" + environment + ")";
  const auto folders = python_package_folders(environment);
  const auto home =
      std::ranges::find_if(folders, [](const auto& folder) { return path_exists(folder + "/torch/version.py"); });
  if (home == folders.end()) {
    return diagnosis.add(Level::problem, "torch_missing", "torch is not installed in " + join(folders, " or "),
                         "Install it with the command that pytorch.org gives for ROCm.");
  }
  if (!check_torch_build(diagnosis, *home + "/torch")) return;
  check_wheel_releases(diagnosis, folders);
  if (diagnosis.wsl) check_bundled_hsa(diagnosis, *home + "/torch/lib/");
  check_torch_targets(diagnosis, *home + "/torch/lib/");
  if (python_hip_libraries(environment).empty()) return;
  auto options = diagnosis.options;
  options.hip_library = environment;
  check_hip_runtime(diagnosis, options);
}

}  // namespace gpuwatt::doctor
