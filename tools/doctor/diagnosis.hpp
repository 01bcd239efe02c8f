#pragma once

// What `gpuwatt doctor` finds. It reads and reports, and changes nothing.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "client/client.hpp"

namespace gpuwatt::doctor {

enum class Level { ok, note, warning, problem };
constexpr std::array<std::string_view, 4> names_of(Level /*tag*/) {
  return {"ok", "note", "warning", "problem"};
}

struct Finding {
  Level level = Level::ok;
  std::string section;
  std::string code;  ///< Stable, for scripts.
  std::string text;
  OptionalText fix;  ///< Empty only at Level::ok.

  GPUWATT_FIELDS(level, section, code, text, fix)
};

struct Findings {
  bool wsl = false;
  bool container = false;
  std::vector<Finding> findings;

  std::ptrdiff_t count(Level level) const { return std::ranges::count(findings, level, &Finding::level); }
};

/// The values of --root, --sysfs-root, --hip-library and --python.
struct Options {
  std::optional<std::string> root, sysfs_root, hip_library, python;
};

/// Runs every check. The daemon is asked only if it is on this machine.
Result<Findings> diagnose(const Options& options, const Client& client);

}  // namespace gpuwatt::doctor
