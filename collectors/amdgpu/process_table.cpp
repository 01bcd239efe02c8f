#include "collectors/amdgpu/process_table.hpp"

#include <algorithm>
#include <set>

#include "common/units.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr Duration kMinSearchGap = 1s;
constexpr Duration kMaxSearchGap = 1min;
// A step takes some 10 microseconds. Only a /proc as small as a container's is worth searching often without a cause.
constexpr int kMaxCheapSearchSteps = 100;
constexpr Duration kRoutineGapPerStep = 100ms;
constexpr Duration kMaxRoutineGap = 5min;
constexpr std::int64_t kGrowthWorthSearchBytes = 16 * kMebibyte;
// Runtimes open every card in order to list it, which costs a few pages on each.
constexpr std::int64_t kMinDrmClientBytes = 256 * kKibibyte;
constexpr std::int64_t kMaxDriverBytes = 512 * kMebibyte;  // What the driver itself may hold.

}  // namespace

std::map<std::string, std::vector<Process>> ProcessTable::update(const std::vector<KfdUsage>& kfd_usage,
                                                                 const MemoryByCard& memory, Duration uptime) {
  HeldByProcess held = read_held(kfd_usage, memory, uptime);
  unexplained_ = unexplained(held, memory);
  const bool grew = unexplained_grew(unexplained_);
  if (uptime >= latest_search_ || (grew && uptime >= earliest_search_)) {
    if (!grew) search_gap_ = {};
    search(uptime);
    held = read_held(kfd_usage, memory, uptime);
    min_unexplained_ = unexplained_ = unexplained(held, memory);
  }

  names_.start_scan(uptime);
  std::map<std::string, std::vector<Process>> processes;
  for (const auto& [address, bytes_by_pid] : held) {
    for (const auto& [pid, bytes] : bytes_by_pid) {
      Process& process = processes[address].emplace_back(names_.describe(pid));
      process.vram_bytes = bytes.vram_bytes;
      process.computes = bytes.computes;
      process.engine_ratio = bytes.engine_ratio;
      if (memory.at(address).gtt_total_bytes) process.gtt_bytes = bytes.gtt_bytes;
    }
  }
  return processes;
}

bool ProcessTable::has_unseen_holders(const std::string& address) const {
  const auto bytes = unexplained_.find(address);
  return search_refused_ && bytes != unexplained_.end() && bytes->second > kMaxDriverBytes;
}

ProcessTable::HeldByProcess ProcessTable::read_held(const std::vector<KfdUsage>& kfd_usage, const MemoryByCard& memory,
                                                    Duration uptime) {
  HeldByProcess held;
  std::set<int> on_unknown_card;  // DRM says which.
  for (const KfdUsage& usage : kfd_usage) {
    if (usage.pci_address.empty() && usage.vram_bytes > 0) on_unknown_card.insert(usage.pid);
    const auto card = memory.find(usage.pci_address);
    if (card == memory.end() || usage.vram_bytes == 0) continue;
    // KFD counts what ROCm asked for as VRAM, wherever the driver put it.
    Held& bytes = held[usage.pci_address][usage.pid];
    (card->second.computes_in_gtt() ? bytes.gtt_bytes : bytes.vram_bytes) += usage.vram_bytes;
    bytes.computes = true;
  }
  HeldByProcess through_drm;
  std::erase_if(descriptors_, [&](DrmDescriptor descriptor) {
    const auto client = read_drm_client(proc_root_, descriptor);
    if (const auto card = client ? memory.find(client->pci_address) : memory.end(); card != memory.end()) {
      Held& bytes = through_drm[client->pci_address][descriptor.pid];
      bytes.vram_bytes += client->vram_bytes;
      if (card->second.gtt_total_bytes) bytes.gtt_bytes += client->gtt_bytes;
      bytes.engine_ratio += engine_ratio(descriptor, client->engine_ns, uptime);
    }
    return !client;
  });
  std::erase_if(engine_times_, [&](const auto& entry) { return entry.second.read_at != uptime; });
  // ROCm's memory can show in both places, so the two are not added. DRM's count says where it really is.
  const auto total = [](const Held& bytes) { return bytes.vram_bytes + bytes.gtt_bytes; };
  for (const auto& [address, bytes_by_pid] : through_drm) {
    for (const auto& [pid, bytes] : bytes_by_pid) {
      if (total(bytes) < kMinDrmClientBytes) continue;
      Held& both = held[address][pid];
      const Held larger = std::ranges::max(bytes, both, {}, total);
      both = {larger.vram_bytes, larger.gtt_bytes, both.computes || on_unknown_card.contains(pid), bytes.engine_ratio};
    }
  }
  return held;
}

double ProcessTable::engine_ratio(DrmDescriptor descriptor, std::int64_t total_ns, Duration uptime) {
  EngineTime& time = engine_times_.try_emplace(descriptor, EngineTime{total_ns, uptime}).first->second;
  if (uptime <= time.read_at) return time.ratio;
  const std::chrono::duration<double, std::nano> used(static_cast<double>(total_ns - time.total_ns));
  time = {total_ns, uptime, std::clamp(used / (uptime - time.read_at), 0.0, 1.0)};
  return time.ratio;
}

ProcessTable::BytesByCard ProcessTable::unexplained(const HeldByProcess& held, const MemoryByCard& memory) {
  BytesByCard rest;
  for (const auto& [address, sample] : memory) {
    if (!sample.vram_used_bytes) continue;
    auto& bytes = rest[address] = *sample.vram_used_bytes + sample.gtt_used_bytes.value_or(0);
    const auto card = held.find(address);
    if (card == held.end()) continue;
    for (const auto& holding : card->second) bytes -= holding.second.vram_bytes + holding.second.gtt_bytes;
  }
  return rest;
}

bool ProcessTable::unexplained_grew(const BytesByCard& now_unexplained) {
  bool grew = false;
  for (const auto& [address, bytes] : now_unexplained) {
    auto& least = min_unexplained_.try_emplace(address, bytes).first->second;
    least = std::min(least, bytes);
    grew |= bytes - least >= kGrowthWorthSearchBytes;
  }
  return grew;
}

void ProcessTable::search(Duration uptime) {
  auto [found, steps, refused] = find_drm_descriptors(proc_root_);
  search_refused_ = refused;
  // Memory that stays unexplained, such as that of a process which this user may not see, makes searches rarer.
  const Duration gap = found == descriptors_ ? 2 * search_gap_ : Duration{};
  search_gap_ = std::clamp(gap, kMinSearchGap, kMaxSearchGap);
  earliest_search_ = uptime + search_gap_;
  latest_search_ =
      uptime + (steps > kMaxCheapSearchSteps ? kMaxRoutineGap : std::max(steps * kRoutineGapPerStep, kMinSearchGap));
  descriptors_ = std::move(found);
}

}  // namespace gpuwatt::amdgpu
