#include <fmt/format.h>

#include <algorithm>

#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/doctor/checks.hpp"

namespace gpuwatt::doctor {
namespace {

/// A value in one of WSL's INI files, in lower case; `section` and `key` must be too.
std::string ini_value(const std::string& content, std::string_view section, std::string_view key) {
  auto text = to_lower(content);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);  // Notepad's byte order mark.
  std::string_view current;
  for (const auto whole : split(text, '\n')) {
    const auto line = trim(whole.substr(0, whole.find('#')));
    const auto equals = line.find('=');
    if (line.starts_with('[')) current = line.substr(1, line.find(']') - 1);
    if (current == section && equals != std::string_view::npos && trim(line.substr(0, equals)) == key) {
      return std::string(trim(line.substr(equals + 1)));
    }
  }
  return {};
}

bool in_container(const std::string& root) {
  // systemd counts WSL itself as a container.
  const auto manager = content_of(root + "/run/systemd/container");
  const std::array markers{"/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io", "/.singularity.d"};
  return (!manager.empty() && manager != "wsl") ||
         std::ranges::any_of(markers, [&](const char* marker) { return path_exists(root + marker); });
}

void check_wsl_systemd(Diagnosis& diagnosis) {
  if (path_exists(diagnosis.root + "/run/systemd/system")) return diagnosis.ok("wsl_systemd", "systemd is running");
  const bool configured = ini_value(content_of(diagnosis.root + "/etc/wsl.conf"), "boot", "systemd") == "true";
  diagnosis.add(Level::warning, "wsl_systemd", "systemd is not running, so the gpuwatt service cannot start",
                configured
                    ? "/etc/wsl.conf already asks for it. In Windows, run `wsl --shutdown`, then open WSL again."
                    : "Add `systemd=true` under `[boot]` in /etc/wsl.conf, then run `wsl --shutdown` in Windows.");
}

void check_wsl_idle_shutdown(Diagnosis& diagnosis) {
  const auto users = diagnosis.root + "/mnt/c/Users/";
  for (const auto& user : list_folder(users)) {
    const auto path = fmt::format("{}{}/.wslconfig", users, user);
    if (ini_value(content_of(path), "general", "instanceidletimeout") == "-1") {
      return diagnosis.ok("wsl_idle_shutdown", fmt::format("{} keeps WSL running when idle", path));
    }
  }
  diagnosis.add(Level::warning, "wsl_idle_shutdown",
                "Windows stops WSL soon after its last terminal closes, services and detached training runs included",
                "In %UserProfile%\\.wslconfig, put `instanceIdleTimeout=-1` under `[general]` and `vmIdleTimeout=-1` "
                "under `[wsl2]`, then run `wsl --shutdown`.");
}

}  // namespace

void check_platform(Diagnosis& diagnosis) {
  diagnosis.section = "Platform";
  diagnosis.kernel = content_of(diagnosis.options.proc_root + "/sys/kernel/osrelease");
  // The kernel's name also tells a WSL that has no GPU.
  diagnosis.wsl = under_wsl(diagnosis.options.dev_root) || mentions(to_lower(diagnosis.kernel), "microsoft");
  diagnosis.container = in_container(diagnosis.root);

  if (diagnosis.kernel.ends_with("-Microsoft")) {
    return diagnosis.add(Level::problem, "wsl1", "This is WSL 1, which has no GPU access",
                         "In Windows, run `wsl --set-version DISTRIBUTION 2`.");
  }
  const auto* host = diagnosis.wsl ? "WSL2" : "native Linux";
  diagnosis.ok(diagnosis.container ? "container"
               : diagnosis.wsl     ? "wsl"
                                   : "native",
               fmt::format("{}{}, kernel {}", diagnosis.container ? "A container on " : "Running on ", host,
                           diagnosis.kernel.empty() ? "unknown" : diagnosis.kernel));
  if (diagnosis.wsl && !diagnosis.container) {
    check_wsl_systemd(diagnosis);
    check_wsl_idle_shutdown(diagnosis);
  }
}

}  // namespace gpuwatt::doctor
