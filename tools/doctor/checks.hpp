#pragma once

// The checks that diagnose() runs.

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "collectors/device.hpp"
#include "tools/doctor/diagnosis.hpp"

namespace gpuwatt::doctor {

/// The report and the facts behind it. Each check adds to it, and later ones build on that.
struct Diagnosis : Findings {
  std::string root;  ///< Put before /etc, /run and /mnt; empty unless a copy of a box's files is examined.
  CollectorOptions options;
  std::set<std::string> cappable_by_daemon;  ///< GPU ids. The daemon has rights and settings that this user lacks.
  std::map<std::string, ClockStatus> daemon_clocks;  ///< By GPU id.

  std::string kernel;
  std::vector<Gpu> gpus;
  bool has_amd_hardware = false;
  bool has_rocdxg = false;

  std::string section;  ///< Where new findings go.

  void ok(std::string code, std::string text) { add(Level::ok, std::move(code), std::move(text), {}); }
  void add(Level level, std::string code, std::string text, std::string fix) {
    findings.push_back({level, section, std::move(code), std::move(text), std::move(fix)});
  }
};

/// Native, WSL or container, and what keeps a service alive under WSL.
void check_platform(Diagnosis& diagnosis);

/// The device files and the groups that own them.
void check_access(Diagnosis& diagnosis);

/// Which HIP runtime loads and, under WSL, libdxcore and librocdxg.
void check_runtimes(Diagnosis& diagnosis);

/// The cards, those that are missing, and their caps.
void check_cards(Diagnosis& diagnosis);

/// Environment variables that stall training or hide cards.
void check_variables(Diagnosis& diagnosis);

/// One Python environment's torch. It reads files, and runs no Python.
void check_python(Diagnosis& diagnosis, const std::string& environment);

/// Starts the HIP runtime that `options` leads to, and adds a finding.
void check_hip_runtime(Diagnosis& diagnosis, const CollectorOptions& options);

/// A small file's trimmed content; empty if it cannot be read.
std::string content_of(const std::string& path);

bool mentions(std::string_view text, std::string_view part);

}  // namespace gpuwatt::doctor
