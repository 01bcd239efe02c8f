#include "tools/measure/power/other_processes.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/files.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt::measure {
namespace {

constexpr std::int64_t kMinVramBytes = 256 * kMebibyte;
constexpr std::size_t kMaxNamed = 5;
constexpr int kMaxAncestors = 64;

/// 0 if the process has ended.
int parent_of(int pid) {
  const auto stat = read_file(fmt::format("/proc/{}/stat", pid));
  if (!stat) return 0;
  // After the name, which may hold anything, come the state and the parent.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  return fields.size() > 2 ? static_cast<int>(parse_integer(fields[2]).value_or(0)) : 0;
}

bool is_descendant(int pid) {
  for (int depth = 0; pid > 0 && depth < kMaxAncestors; ++depth, pid = parent_of(pid)) {
    if (pid == getpid()) return true;
  }
  return false;
}

}  // namespace

OtherProcesses::OtherProcesses(const std::vector<Process>& before) {
  for (const Process& process : before) before_.insert(process.pid);
}

bool OtherProcesses::is_ours(const Seen& process) const {
  return has_descendant_ ? process.descendant : process.group == assumed_group_;
}

bool OtherProcesses::observe(const std::vector<Process>& processes) {
  auto large = processes;
  std::erase_if(large,
                [](const Process& process) { return process.memory_bytes().value_or(kMinVramBytes) < kMinVramBytes; });
  std::ranges::stable_sort(large, std::greater(), &Process::memory_bytes);
  for (const Process& process : large) {
    const int pid = process.pid;
    if (seen_.contains(pid)) continue;
    const int group = getpgid(pid);
    const Seen seen{fmt::format("{}{}pid {}", process.name.c_str(), process.name.empty() ? "" : ", ", pid),
                    process.program(), group > 0 ? group : pid, is_descendant(pid)};
    seen_.emplace(pid, seen);
    has_descendant_ |= seen.descendant;
    if (!assumed_group_ && !before_.contains(pid)) assumed_group_ = seen.group;
  }
  return std::ranges::any_of(large, [&](const Process& process) { return is_ours(seen_.at(process.pid)); });
}

std::string OtherProcesses::program() const {
  for (const auto& [pid, process] : seen_) {
    if (is_ours(process) && !process.program.empty()) return process.program;
  }
  return {};
}

std::optional<std::string> OtherProcesses::note() const {
  std::vector<std::string> labels;
  for (const auto& [pid, process] : seen_) {
    if (!is_ours(process) && labels.size() < kMaxNamed) labels.push_back(process.label);
  }
  if (labels.empty()) return std::nullopt;
  return fmt::format("Another process used the card ({}), so the figures may be off.", join(labels, "; "));
}

}  // namespace gpuwatt::measure
