#include "tools/slurm/node.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "common/environment.hpp"
#include "common/files.hpp"

namespace gpuwatt::slurm {
namespace {

constexpr std::string_view kListGres = R"(slurmd -G -N "$SLURMD_NODENAME")";

std::string output_of(std::string_view command) {
  FILE* pipe = ::popen(fmt::format("{} 2>&1", command).c_str(), "r");
  if (pipe == nullptr) return {};
  std::string output;
  for (std::array<char, 4096> part{}; std::fgets(part.data(), part.size(), pipe) != nullptr;) output += part.data();
  return ::pclose(pipe) == 0 ? output : "";
}

}  // namespace

// From 24.11, `slurmd -G` lifts the CPU and memory limits of its cgroup, which it shares with the running slurmd. So
// it gets a copy of the configuration with cgroups turned off. Older versions lack that setting, and do no harm.
std::string gres_listing() {
  const std::string version = output_of("slurmd -V");
  if (const auto year = version.find(" 2"); year != std::string::npos && version.substr(year + 1) < "24.11") {
    return output_of(kListGres);
  }
  std::string copy = "/tmp/gpuwatt-slurm-XXXXXX";
  if (::mkdtemp(copy.data()) == nullptr) return {};
  const std::filesystem::path configuration = environment("SLURM_CONF").value_or("/etc/slurm/slurm.conf");
  std::error_code ignored;
  for (const auto& name : list_folder(configuration.parent_path())) {
    if (name == "cgroup.conf") continue;
    std::filesystem::create_symlink(configuration.parent_path() / name, std::filesystem::path(copy) / name, ignored);
  }
  std::filesystem::create_symlink(configuration, copy + "/slurm.conf", ignored);
  const Status disabled = replace_file(copy + "/cgroup.conf", "CgroupPlugin=disabled\n", 0644);
  std::string listing = disabled ? output_of(fmt::format("SLURM_CONF={}/slurm.conf {}", copy, kListGres)) : "";
  std::filesystem::remove_all(copy, ignored);
  return listing;
}

std::string node_record() {
  return output_of(R"(scontrol show node "$SLURMD_NODENAME")");
}

}  // namespace gpuwatt::slurm
