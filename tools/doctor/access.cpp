#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/files.hpp"
#include "common/format.hpp"
#include "tools/doctor/checks.hpp"

namespace gpuwatt::doctor {
namespace {

std::string own_user_name() {
  const passwd* const user = ::getpwuid(::geteuid());
  return user != nullptr ? user->pw_name : std::to_string(::geteuid());
}

/// Whether /etc/group lists the user, which takes effect only at the next login.
bool enrolled_in(const group& entry) {
  const auto user = own_user_name();
  for (char** member = entry.gr_mem; *member != nullptr; ++member) {
    if (user == *member) return true;
  }
  return false;
}

std::string how_to_get_access(const Diagnosis& diagnosis, const std::string& path, int error_number) {
  if (error_number == EPERM)
    return fmt::format("A device cgroup forbids it. Start the container with `--device {}`.", path);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return "Check the permissions of the folders above it.";
  if (diagnosis.container) return fmt::format("Start the container with `--group-add {}`.", status.st_gid);
  const group* const owner = ::getgrgid(status.st_gid);
  if (owner == nullptr || status.st_gid == 0 || (status.st_mode & S_IWGRP) == 0) {
    return fmt::format("No group may use it. Add a udev rule: KERNEL==\"{}\", GROUP=\"render\", MODE=\"0660\"",
                       path.substr(path.rfind('/') + 1));
  }
  const std::string name = owner->gr_name;
  if (enrolled_in(*owner))
    return fmt::format("You joined the group {} after this login began. Log out and in again.", name);
  return fmt::format("Run `sudo usermod -aG {} {}`, then log out and in again.", name, own_user_name());
}

/// It asks access(2) and opens nothing, since opening a card's node wakes the card.
void check_node(Diagnosis& diagnosis, const char* code, const std::string& path) {
  if (::access(path.c_str(), R_OK | W_OK) == 0) return diagnosis.ok(code, fmt::format("{} is open to this user", path));
  const int error_number = errno;
  diagnosis.add(Level::problem, code, fmt::format("{} is closed to this user: {}", path, errno_text(error_number)),
                how_to_get_access(diagnosis, path, error_number));
}

void check_dxg(Diagnosis& diagnosis) {
  const auto path = diagnosis.options.dev_root + "/dxg";
  if (path_exists(path)) return check_node(diagnosis, "dxg", path);
  diagnosis.add(Level::problem, "dxg", fmt::format("{} is missing, so WSL has no GPU", path),
                diagnosis.container
                    ? "Start the container with `--device /dev/dxg -v /usr/lib/wsl/lib:/usr/lib/wsl/lib:ro`."
                    : "In Windows, install the card's driver, run `wsl --update`, and remove any `gpuSupport=false` or "
                      "custom `kernel=` from .wslconfig.");
}

void check_rocm_nodes(Diagnosis& diagnosis) {
  const auto* pass_through = "Start the container with `--device /dev/kfd --device /dev/dri`.";
  const auto kfd = diagnosis.options.dev_root + "/kfd";
  if (path_exists(kfd)) {
    check_node(diagnosis, "kfd", kfd);
  } else {
    diagnosis.add(Level::problem, "kfd", fmt::format("{} is missing: ROCm cannot run, though gpuwatt can", kfd),
                  diagnosis.container
                      ? pass_through
                      : "amdgpu makes it once it drives a card that ROCm supports. `sudo dmesg | grep -i "
                        "kfd` says why it did not.");
  }
  const auto dri = diagnosis.options.dev_root + "/dri/";
  auto nodes = list_folder(dri);
  std::erase_if(nodes, [](const std::string& name) { return !name.starts_with("renderD"); });
  if (nodes.empty()) {
    return diagnosis.add(Level::problem, "dri", fmt::format("{} has no render node", dri),
                         diagnosis.container ? pass_through : "Load the driver with `sudo modprobe amdgpu`.");
  }
  // Instinct boxes have 64 of them, all alike.
  const auto closed =
      std::ranges::find_if(nodes, [&](const auto& name) { return ::access((dri + name).c_str(), R_OK | W_OK) != 0; });
  check_node(diagnosis, "dri", dri + (closed != nodes.end() ? *closed : nodes.front()));
}

void check_groups(Diagnosis& diagnosis) {
  if (::geteuid() == 0) {
    return diagnosis.add(Level::note, "groups", "This is root, who needs neither the render nor the video group",
                         "Run `gpuwatt doctor` as the user who trains to check that user's access.");
  }
  std::vector<std::string> missing;
  for (const char* name : {"render", "video"}) {
    const group* const entry = ::getgrnam(name);
    if (entry != nullptr && entry->gr_gid != ::getegid() && ::group_member(entry->gr_gid) == 0)
      missing.emplace_back(name);
  }
  if (missing.empty()) return diagnosis.ok("groups", "This user is in the render and video groups, where they exist");
  diagnosis.add(
      Level::note, "groups",
      fmt::format("This user is not in {}. A desktop login can do without, but SSH and cron cannot",
                  join(missing, " or ")),
      fmt::format("Run `sudo usermod -aG {} {}`, then log out and in again.", join(missing, ","), own_user_name()));
}

}  // namespace

void check_access(Diagnosis& diagnosis) {
  diagnosis.section = "Access";
  if (diagnosis.wsl) return check_dxg(diagnosis);
  if (!diagnosis.has_amd_hardware) return;
  check_rocm_nodes(diagnosis);
  if (!diagnosis.container) check_groups(diagnosis);
}

}  // namespace gpuwatt::doctor
