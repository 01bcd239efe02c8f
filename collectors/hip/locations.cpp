#include "collectors/hip/locations.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "collectors/procfs.hpp"
#include "common/files.hpp"
#include "common/shared_library.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

using Paths = std::vector<std::string>;

constexpr std::array kHipSonames{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};

bool names_a_folder(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(path, missing);
}

std::string folder_above(const std::string& path) {
  const auto slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string last_component(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

void add_if_present(Paths& paths, const std::string& path) {
  if (path_exists(path) && std::ranges::count(paths, path) == 0) paths.push_back(path);
}

/// The interpreter's path is not resolved: in a virtual environment it is a link that leads out of it.
std::string environment_prefix(const std::string& environment_or_interpreter) {
  if (names_a_folder(environment_or_interpreter)) return environment_or_interpreter;
  const auto bin = folder_above(environment_or_interpreter);
  return last_component(bin) == "bin" ? folder_above(bin) : bin + "/..";
}

std::string resolved_file_name(const std::string& path) {
  std::error_code missing;
  return std::filesystem::canonical(path, missing).filename();
}

/// "python3.12" for an interpreter that is or leads to one of that name; empty if it does not tell.
std::string python_release(const std::string& interpreter) {
  const auto name = resolved_file_name(interpreter);
  return name.starts_with("python3.") ? name : "";
}

void add_package_folders(Paths& folders, const std::string& prefix, const std::string& release) {
  for (const char* lib : {"/local/lib", "/lib", "/lib64"}) {
    for (const auto& python : versions_in(prefix + lib, "python3")) {
      const auto name = last_component(python);
      if (!release.empty() && name != release && name != "python3") continue;
      // In a virtual environment lib64 is a link to lib.
      if (!read_link(prefix + lib).empty()) continue;
      add_if_present(folders, python + "/site-packages");
      add_if_present(folders, python + "/dist-packages");
    }
  }
}

std::string venv_setting(std::string_view configuration, std::string_view key) {
  for (const auto line : split(configuration, '\n')) {
    const auto equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == key) {
      return std::string(trim(line.substr(equals + 1)));
    }
  }
  return {};
}

}  // namespace

Paths versions_in(const std::string& folder, std::string_view prefix) {
  Paths paths;
  for (const auto& name : list_folder(folder)) {
    if (name.starts_with(prefix)) paths.push_back((folder + "/").append(name));
  }
  std::ranges::sort(paths, [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) > 0; });
  return paths;
}

Paths rocm_library_folders(const std::string& opt) {
  Paths roots{opt + "/rocm"};
  if (const char* chosen = std::getenv("ROCM_PATH"); chosen != nullptr && *chosen == '/') {
    roots.insert(roots.begin(), chosen);
  }
  std::ranges::copy(versions_in(opt + "/rocm", "core"), std::back_inserter(roots));
  std::ranges::copy(versions_in(opt, "rocm-"), std::back_inserter(roots));
  Paths folders;
  for (const auto& root : roots) add_if_present(folders, root + "/lib");
  return folders;
}

Paths system_hip_libraries() {
  const auto folders = rocm_library_folders();
  Paths libraries;
  for (const char* soname : kHipSonames) {
    for (const auto& folder : folders) add_if_present(libraries, folder + "/" + soname);
    libraries.emplace_back(soname);
  }
  return libraries;
}

Paths python_package_folders(const std::string& environment_or_interpreter) {
  if (!path_exists(environment_or_interpreter)) return {};
  auto prefix = environment_prefix(environment_or_interpreter);
  while (prefix.ends_with('/')) prefix.pop_back();
  if (prefix.ends_with("-packages")) return {prefix};

  const auto release = python_release(environment_or_interpreter);
  Paths folders;
  if (const auto venv = read_file(prefix + "/pyvenv.cfg")) {
    add_package_folders(folders, prefix, release);
    if (to_lower(venv_setting(*venv, "include-system-site-packages")) != "true") return folders;
    prefix = folder_above(venv_setting(*venv, "home"));
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && !release.empty()) {
    add_package_folders(folders, std::string(home) + "/.local", release);
  }
  add_package_folders(folders, prefix, release);
  return folders;
}

Paths python_hip_libraries(const std::string& environment_or_interpreter) {
  if (!path_exists(environment_or_interpreter)) return {};
  Paths folders;
  for (const auto& packages : python_package_folders(environment_or_interpreter)) {
    folders.push_back(packages + "/_rocm_sdk_core/lib");
    folders.push_back(packages + "/torch/lib");
  }
  folders.push_back(environment_prefix(environment_or_interpreter) + "/lib");

  Paths libraries;
  for (const auto& folder : folders) {
    const auto before = libraries.size();
    for (const char* soname : kHipSonames) add_if_present(libraries, folder + "/" + soname);
    if (libraries.size() == before) add_if_present(libraries, folder + "/libamdhip64.so");
  }
  return libraries;
}

Paths named_hip_libraries(const std::string& path) {
  const bool environment = names_a_folder(path) || last_component(path).starts_with("python");
  return environment ? python_hip_libraries(path) : Paths{path};
}

std::string newer_cxx_library_beside(const std::string& library) {
  const auto theirs = folder_above(library) + "/libstdc++.so.6";
  // LD_PRELOAD has no way to quote its separators.
  if (library.find('/') == std::string::npos || theirs.find_first_of(" :") != std::string::npos) return {};
  const auto ours = SharedLibrary::open({"libstdc++.so.6"});
  const bool newer =
      ours && ::strverscmp(resolved_file_name(theirs).c_str(), resolved_file_name(ours->path()).c_str()) > 0;
  return newer ? theirs : "";
}

}  // namespace gpuwatt
