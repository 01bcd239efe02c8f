#include "collectors/registry.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "collectors/amdgpu/collector.hpp"
#include "collectors/hip/hip_runtime.hpp"
#include "collectors/isolated/child.hpp"
#include "collectors/nvml/collector.hpp"
#include "collectors/wsl/collector.hpp"
#include "collectors/wsl/runtimes.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr std::array<std::string_view, 5> kKnownCollectors{"auto", "amdgpu", "hip", "wsl", "nvml"};

Status check_collector_names(const std::vector<std::string>& names) {
  if (names.empty()) return bad_input("no collector is named: give auto, or some of amdgpu, hip, wsl and nvml");
  for (const auto& name : names) {
    if (std::ranges::count(kKnownCollectors, name) == 0) {
      return bad_input(fmt::format("unknown collector {}: {}", quote(name), suggest(name, kKnownCollectors)));
    }
    if (name == "auto" && names.size() > 1) return bad_input("the collector 'auto' cannot be combined with others");
  }
  return {};
}

std::vector<std::string> automatic_collectors(const CollectorOptions& options) {
  if (options.simulated || options.sysfs_root != "/sys") return {"amdgpu"};
  // On native Linux, a process that has started HIP keeps every card awake.
  if (under_wsl(options.dev_root)) return {"amdgpu", "hip", "wsl", "nvml"};
  return {"amdgpu", "nvml"};
}

}  // namespace

Result<std::vector<std::shared_ptr<Collector>>> make_collectors(const std::vector<std::string>& names,
                                                                const CollectorOptions& options) {
  if (const auto checked = check_collector_names(names); !checked) return checked.error();
  const bool automatic = names.front() == "auto";
  const auto chosen = automatic ? automatic_collectors(options) : names;
  const auto wants = [&](const char* name) { return std::ranges::count(chosen, name) > 0; };

  // amdgpu comes first however the names are ordered: only it can cap a card that HIP also sees.
  std::vector<std::shared_ptr<Collector>> collectors;
  if (wants("amdgpu")) collectors.push_back(make_amdgpu_collector(options));
  if (wants("hip") || wants("wsl")) collectors.push_back(make_wsl_collector(options, wants("hip"), wants("wsl")));
  if (wants("nvml")) collectors.push_back(make_nvml_collector(options, !automatic));
  return collectors;
}

std::optional<int> run_collector_child(int argc, char** argv) {
  if (argc < 2 || argv[1] != isolated::kChildFlag) return std::nullopt;
  const bool has_parent = argc > 3 && ::fcntl(isolated::kChildChannel, F_GETFD) >= 0;
  for (const auto* runtime : {&kHipRuntime, &kDxcoreRuntime, &kAmdsmiRuntime, &kRocdxgRuntime}) {
    if (has_parent && argv[2] == runtime->name) isolated::serve_parent(*runtime, {argv + 3, argv + argc});
  }
  fmt::print(stderr, "{} is for gpuwatt's own use\n", isolated::kChildFlag);
  return 2;
}

}  // namespace gpuwatt
