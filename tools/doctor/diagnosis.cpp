#include "tools/doctor/diagnosis.hpp"

#include <fmt/format.h>

#include "collectors/hip/locations.hpp"
#include "common/environment.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/doctor/checks.hpp"

namespace gpuwatt::doctor {
namespace {

Result<std::string> python_environment(const std::string& given) {
  const auto on_path = path_exists(given) || mentions(given, "/") ? "" : find_on_path(given);
  auto path = on_path.empty() ? given : on_path;
  if (!python_package_folders(path).empty()) return path;
  return bad_input(fmt::format("--python: {} {}; give a virtual or conda environment's folder, or its python",
                               quote(given), path_exists(path) ? "has no site-packages" : "does not exist"));
}

void ask_what_daemon_can_do(Diagnosis& diagnosis, const Client& client) {
  const auto listing = client.gpus();
  if (!listing) return;
  for (const GpuStatus& gpu : listing->gpus) {
    if (gpu.power_cap.settable && !gpu.simulated) diagnosis.cappable_by_daemon.insert(gpu.id);
    if (const auto clock = client.clock_limit(gpu.id))
      diagnosis.daemon_clocks[gpu.id] = static_cast<const ClockStatus&>(*clock);
  }
}

void check_daemon(Diagnosis& diagnosis, const Client& client) {
  diagnosis.section = "Daemon";
  const auto health = client.health();
  if (!health || health->status.empty()) {
    return diagnosis.add(
        Level::note, "daemon_stopped", "No daemon answers, so no history is kept and no cap is enforced",
        "Start it with `sudo systemctl enable --now gpuwatt`, or from a source tree with scripts/run.");
  }
  if (health->problems.empty()) diagnosis.ok("daemon", "It is running, and healthy");
  for (const Problem& problem : health->problems) {
    diagnosis.add(Level::problem, "daemon", problem.reason.sentence(), "`sudo journalctl -u gpuwatt` has the details.");
  }
}

}  // namespace

std::string content_of(const std::string& path) {
  const auto content = read_file(path);
  return content ? std::string(trim(*content)) : "";
}

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Result<Findings> diagnose(const Options& options, const Client& client) {
  const auto python = options.python ? python_environment(*options.python) : std::string();
  if (!python) return python.error();
  for (const auto& folder : {options.root, options.sysfs_root}) {
    if (folder && !path_exists(*folder)) return file_error("read", *folder);
  }
  const auto root = options.root.value_or("");
  Diagnosis diagnosis{.root = root,
                      .options = {.sysfs_root = options.sysfs_root.value_or(root + "/sys"),
                                  .proc_root = root + "/proc",
                                  .dev_root = root + "/dev",
                                  .hip_library = options.hip_library.value_or(""),
                                  .read_only = true,
                                  .clock_limits = {"all"}}};
  // GPUWATT_HOST may name another box.
  const bool daemon_is_local = client.config().is_local();
  if (daemon_is_local) ask_what_daemon_can_do(diagnosis, client);
  check_platform(diagnosis);
  check_cards(diagnosis);
  check_access(diagnosis);
  check_runtimes(diagnosis);
  check_variables(diagnosis);
  if (!python->empty()) check_python(diagnosis, *python);
  if (daemon_is_local) check_daemon(diagnosis, client);
  return static_cast<const Findings&>(diagnosis);
}

}  // namespace gpuwatt::doctor
