#include "collectors/process_origin.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "collectors/procfs.hpp"
#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

using CgroupPath = std::vector<std::string_view>;

constexpr int kMaxAncestors = 64;
constexpr std::size_t kMaxJobBytes = 320;  // Kubernetes allows 63 for a namespace and 253 for a pod.
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kBase32Digits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
constexpr std::string_view kDecimalDigits = "0123456789";

/// Units that hold whatever a person starts, and so name no job.
constexpr std::array kSessionUnits{"user@*",        "session-*",      "init.scope",        "app-*",
                                   "vte-spawn-*",   "tmux-spawn-*",   "gnome-terminal-*",  "ptyxis-*",
                                   "kitty-*",       "snap.*.scope",   "ssh.service",       "sshd.service",
                                   "ssh@*",         "sshd@*",         "*getty@*",          "cron.service",
                                   "crond.service", "slurmd.service", "*slurmstepd.scope", "tailscaled.service"};

/// What stands before and after the name: LXC and Incus, systemd-nspawn, and Apptainer where it sets limits.
constexpr auto kNamedContainers =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"lxc.payload.", ""},
                                                                  {"machine-", ".scope"},
                                                                  {"systemd-nspawn@", ".service"},
                                                                  {"apptainer-", ".scope"},
                                                                  {"singularity-", ".scope"}});

bool made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// ".../slurmstepd.scope/job_4242/step_0" or, in version 1, "/slurm/uid_1000/job_4242/step_0".
/// Since 26.05 the path has another id, such as "s5K1KKYAYG5D00", and only the step's daemon tells the number.
std::string slurm_job_in(const CgroupPath& path) {
  bool in_slurm = false;
  for (const auto part : path) {
    if (in_slurm && part.starts_with("job_") && made_of(part.substr(4), kDecimalDigits))
      return fmt::format("slurm:{}", part.substr(4));
    if (in_slurm && part.size() == 14 && part.starts_with('s') && made_of(part.substr(1), kBase32Digits))
      return fmt::format("slurm:{}", part);
    in_slurm |= part.find("slurm") != std::string_view::npos;
  }
  return {};
}

/// "podUID", or under systemd "kubepods-burstable-podUID.slice" with _ for -. A static pod's UID has no dashes.
/// Seen from a neighbouring pod, the path no longer starts with "kubepods".
std::string pod_in(const CgroupPath& path) {
  for (auto part : path) {
    if (part.ends_with(".slice")) part.remove_suffix(std::string_view(".slice").size());
    const auto mark = part.rfind("pod");
    if (mark == std::string_view::npos) continue;
    std::string uid(part.substr(mark + 3));
    std::ranges::replace(uid, '_', '-');
    if ((uid.size() == 36 || uid.size() == 32) && made_of(uid, "-0123456789abcdef")) return "pod:" + uid;
  }
  return {};
}

/// "docker-ID.scope", "libpod-ID.scope", "/docker/ID" and their like, "/lxc/NAME", or one of kNamedContainers.
std::string container_in(const CgroupPath& path) {
  std::string_view above;
  for (const auto part : path) {
    if (const auto parent = std::exchange(above, part); !part.empty() && (parent == "lxc" || parent == "lxc.payload"))
      return fmt::format("container:{}", part);
    for (const auto& [start, end] : kNamedContainers) {
      if (part.size() <= start.size() + end.size() || !part.starts_with(start) || !part.ends_with(end)) continue;
      std::string name(part.substr(start.size(), part.size() - start.size() - end.size()));
      boost::replace_all(name, "\\x2d", "-");  // As systemd writes it.
      if (!name.starts_with("qemu-")) return "container:" + name;
    }
    const auto name = part.substr(0, part.find('.'));
    const auto id = name.substr(name.find_last_of("-:") + 1);
    if (id.size() == 64 && made_of(id, kHexDigits)) return fmt::format("container:{}", id.substr(0, 12));
  }
  return {};
}

std::string unit_in(const CgroupPath& path) {
  const auto is_unit = [](std::string_view part) { return part.ends_with(".service") || part.ends_with(".scope"); };
  const auto innermost = std::find_if(path.rbegin(), path.rend(), is_unit);
  if (innermost == path.rend()) return {};
  const std::string unit(*innermost);
  const auto matches = [&](const char* pattern) { return ::fnmatch(pattern, unit.c_str(), 0) == 0; };
  return std::ranges::any_of(kSessionUnits, matches) ? "" : "unit:" + unit;
}

std::string cgroup_of(const std::string& folder) {
  auto text = read_file(folder + "/cgroup");
  return text ? *std::move(text) : "";
}

/// The kubelet names each pod's log folder NAMESPACE_NAME_UID, and neither name can hold an underscore.
std::string named_pod(const std::string& job, const std::string& log_folder) {
  for (const std::string& entry : list_folder(log_folder)) {
    const auto parts = split(entry, '_');
    if (parts.size() == 3 && job == fmt::format("pod:{}", parts[2]))
      return printable(fmt::format("pod:{}/{}", parts[0], parts[1]));
  }
  return job;
}

/// Where Slurm makes no cgroups, a step's parent still has the title "slurmstepd: [4242.batch]". It runs as root, so
/// unlike SLURM_JOB_ID this is nothing that a user can set.
std::string slurm_job_of_step_daemon(const std::string& folder) {
  constexpr std::string_view kTitle = "slurmstepd: [";
  if (status_number(folder, "Uid") != 0) return {};
  const std::string title = read_text(folder + "/cmdline");
  if (!title.starts_with(kTitle)) return {};
  const std::string id =
      title.substr(kTitle.size(), title.find_first_not_of(kDecimalDigits, kTitle.size()) - kTitle.size());
  return id.empty() ? "" : "slurm:" + id;
}

/// A step's daemon sits in ".../step_0/slurm". It is no ancestor of a process that has detached, or that was adopted.
std::string slurm_job_of_step(const CollectorOptions& options, std::string_view cgroup) {
  const auto path = find_value(cgroup, "0:", ':');
  const auto step = path.substr(0, path.find('/', path.find("/step_") + 1));
  const std::string pids = read_text(fmt::format("{}/fs/cgroup{}/slurm/cgroup.procs", options.sysfs_root, step));
  for (const auto pid : split(pids, '\n')) {
    if (auto job = slurm_job_of_step_daemon(fmt::format("{}/{}", options.proc_root, pid)); !job.empty()) return job;
  }
  return {};
}

}  // namespace

std::string job_in_cgroup(std::string_view text) {
  std::vector<CgroupPath> paths;
  for (const auto line : split(text, '\n')) paths.push_back(split(trim(line), '/'));
  for (const auto find : {slurm_job_in, pod_in, container_in, unit_in}) {
    for (const CgroupPath& path : paths) {
      // Below their own manager, users name cgroups as they like.
      const bool delegated = std::ranges::any_of(path, [](auto part) { return part.starts_with("user@"); });
      if (delegated && (find == slurm_job_in || find == pod_in)) continue;
      if (const auto job = find(path); !job.empty()) return printable(job.substr(0, kMaxJobBytes));
    }
  }
  return {};
}

ProcessOrigin origin_of(const CollectorOptions& options, int pid) {
  const std::string cgroup = cgroup_of(fmt::format("{}/{}", options.proc_root, pid));
  ProcessOrigin origin{job_in_cgroup(cgroup)};
  if (origin.job == job_in_cgroup(cgroup_of(options.proc_root + "/self"))) origin.job.clear();
  if (auto job = origin.job.starts_with("slurm:s") ? slurm_job_of_step(options, cgroup) : ""; !job.empty())
    origin.job = std::move(job);
  if (origin.job.starts_with("pod:")) origin.job = named_pod(origin.job, options.pod_log_dir);
  const auto has_slurm_number = [&] { return origin.job.starts_with("slurm:") && !origin.job.starts_with("slurm:s"); };
  for (int depth = 0; depth < kMaxAncestors && pid > 0 && !has_slurm_number(); ++depth) {
    const auto folder = fmt::format("{}/{}", options.proc_root, pid);
    const std::string name = read_stat(folder).thread_name;
    if (name == "gpuwatt" && origin.launcher_pid == 0) origin.launcher_pid = pid;
    if (const auto job = name == "slurmstepd" ? slurm_job_of_step_daemon(folder) : ""; !job.empty()) origin.job = job;
    pid = static_cast<int>(status_number(folder, "PPid").value_or(0));
  }
  return origin;
}

std::optional<std::int64_t> user_of(const std::string& folder) {
  constexpr std::int64_t kMaxOrdinaryId = 65535;
  constexpr std::string_view kManager = "/user@";
  const auto id = status_number(folder, "Uid");
  if (id <= kMaxOrdinaryId) return id;
  const std::string cgroup = cgroup_of(folder);
  const auto manager = cgroup.find(kManager);
  if (manager == std::string::npos || !job_in_cgroup(cgroup).starts_with("container:")) return id;
  const auto owner = std::string_view(cgroup).substr(manager + kManager.size());
  return parse_integer(owner.substr(0, owner.find('.'))).value_or(*id);
}

}  // namespace gpuwatt
