#include "collectors/wsl/holders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

#include "collectors/procfs.hpp"
#include "common/units.hpp"

namespace gpuwatt::wsl {
namespace {

// A link takes some 5 microseconds to read, so searches take 0.1 % of a core, or 0.5 % while memory keeps growing.
constexpr Duration kRoutineGapPerLink = 5ms;
constexpr Duration kMinGapPerLink = 1ms;
constexpr Duration kMinRoutineGap = 1s;
constexpr std::int64_t kNewHolderBytes = 16 * kMebibyte;

/// gpuwatt's own processes that only read sensors. The load generator is not among them.
constexpr auto kSensorReaders = std::to_array<std::string_view>(
    {"gpuwattd", "gpuwatt", "gpuwatt-hip", "gpuwatt-dxcore", "gpuwatt-amdsmi", "gpuwatt-rocdxg"});

}  // namespace

std::vector<int> DxgHolders::pids(Duration uptime, std::int64_t used_bytes) {
  std::erase_if(descriptors_, [&](const auto& entry) { return !is_open(entry.first, entry.second); });
  min_used_bytes_ = std::min(min_used_bytes_, used_bytes);
  if (uptime >= (used_bytes - min_used_bytes_ >= kNewHolderBytes ? earliest_search_ : latest_search_)) {
    search(uptime);
    min_used_bytes_ = used_bytes;
  }
  std::vector<int> holders;
  std::ranges::transform(descriptors_, std::back_inserter(holders), [](const auto& entry) { return entry.first; });
  return holders;
}

bool DxgHolders::is_open(int pid, int descriptor) const {
  return read_link(fmt::format("{}/{}/fd/{}", proc_root_, pid, descriptor)) == node_;
}

/// A fork, such as a data loader, inherits the descriptor but cannot use it.
bool DxgHolders::may_compute(int pid, int descriptor) const {
  const ProcessStat stat = read_stat(fmt::format("{}/{}", proc_root_, pid));
  return std::ranges::count(kSensorReaders, stat.thread_name) == 0 &&
         !(stat.only_forked && is_open(stat.parent, descriptor));
}

void DxgHolders::search(Duration uptime) {
  std::int64_t links = 0;
  for (const int pid : list_numbers(proc_root_)) {
    if (descriptors_.contains(pid)) continue;
    const auto numbers = list_numbers(fmt::format("{}/{}/fd", proc_root_, pid));
    links += 1 + std::ssize(numbers);
    const auto found = std::ranges::find_if(numbers, [&](int number) { return is_open(pid, number); });
    if (found != numbers.end() && may_compute(pid, *found)) descriptors_[pid] = *found;
  }
  earliest_search_ = uptime + links * kMinGapPerLink;
  latest_search_ = uptime + std::max<Duration>(links * kRoutineGapPerLink, kMinRoutineGap);
}

}  // namespace gpuwatt::wsl
