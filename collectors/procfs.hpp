#pragma once

// Reading procfs and sysfs, and the trees of plain files that stand in for them.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwatt {

/// The most that a sysfs attribute holds.
using Page = std::array<char, 4096>;

/// The trimmed start of a file, up to a page; empty if it cannot be read. errno then says why, or is 0.
std::string read_text(const std::string& path);

/// Where a link points; empty if it cannot be read. Following another user's link in /proc needs CAP_SYS_PTRACE.
std::string read_link(const std::string& path);

/// The numbers among the names in a folder such as /proc, in rising order.
std::vector<int> list_numbers(const std::string& folder);

/// The trimmed value on the first line that starts with `key` and `separator`; empty if there is none.
std::string_view find_value(std::string_view text, std::string_view key, char separator);

/// The first number after `key` in the status of the process in `folder`.
std::optional<std::int64_t> status_number(const std::string& folder, std::string_view key);

/// What anyone may read of a process without waiting for it.
struct ProcessStat {
  std::string thread_name;  ///< The main thread's, which a process may change, cut at 15 bytes.
  std::optional<std::int64_t> cpu_ticks;
  std::int64_t start_ticks = 0;  ///< Tells it from an earlier process with the same pid.
  int parent = 0;
  bool only_forked = false;  ///< It has started no program since its fork.
};

ProcessStat parse_stat(std::string_view text);
ProcessStat read_stat(const std::string& folder);

}  // namespace gpuwatt
