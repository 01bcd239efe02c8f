#include "collectors/amdgpu/collector.hpp"

#include <fmt/format.h>

#include <map>

#include "collectors/amdgpu/clock_files.hpp"
#include "collectors/amdgpu/device.hpp"
#include "collectors/amdgpu/names.hpp"
#include "collectors/amdgpu/process_table.hpp"
#include "collectors/amdgpu/sensors.hpp"
#include "collectors/amdgpu/sysfs.hpp"
#include "common/text.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr const char* kTopologyRefused =
    "a device cgroup keeps gpuwatt from KFD's list of GPUs, so their architecture and ROCm's numbers for them are "
    "unknown; allow it /dev/dri, or run its container as privileged";

/// An amdgpu card as it was last described.
struct TrackedCard {
  std::shared_ptr<const CardPaths> card;
  std::string binding;
  Gpu described;
  std::shared_ptr<const Gpu> published;  ///< `described`, with the cap refusal that the card's thread found.
  std::shared_ptr<SharedCardState> shared;
  MemoryFiles memory_files;
  Sample memory;
};

/// One cardN in class/drm.
struct DrmEntry {
  std::optional<TrackedCard> known;
  std::string other_driver;  ///< Of an AMD card that amdgpu does not drive.
  std::vector<FolderWatch> folders;
  RescanTimer rescan;

  /// Also reads the memory in use, which fails once the driver has let go of the card.
  bool poll_for_change(Duration uptime) {
    ReadOutcome outcome;
    if (known) known->memory = known->memory_files.read(outcome);
    return outcome.gone || rescan.due(uptime) || std::ranges::any_of(folders, &FolderWatch::changed);
  }
};

std::string card_name(const CardPaths& card) {
  const auto revision = parse_integer(read_text(card.device_folder + "/revision"), 16);
  std::string name = product_name(card.pci.chip.device_id, revision);
  if (name.empty()) name = printable(read_text(card.device_folder + "/product_name"));
  return name.empty() ? "AMD GPU " + card.pci.model : name;
}

void add_kfd_facts(Gpu& gpu, const KfdTopology& topology) {
  gpu.architecture.clear();
  gpu.compute_units = gpu.runtime_index = std::nullopt;
  for (std::size_t index = 0; index < topology.nodes.size(); ++index) {
    const KfdNode& node = topology.nodes[index];
    if (node.pci_address != gpu.pci_address) continue;
    gpu.architecture = node.architecture;
    if (!gpu.runtime_index && !topology.refused) gpu.runtime_index = static_cast<int>(index);
    if (node.compute_units) gpu.compute_units = gpu.compute_units.value_or(0) + *node.compute_units;
  }
}

void publish(TrackedCard& known, bool described_anew, bool has_unseen_holders) {
  Reason refusal = known.shared->cap_refusal();
  // The card's own reason comes first, since more privilege would not help against it.
  if (refusal.empty()) refusal = known.described.cap_refusal;
  Reason unseen = has_unseen_holders ? why::processes_unreadable() : Reason();
  if (!described_anew && refusal == known.published->cap_refusal && unseen == known.published->unseen) return;
  Gpu gpu = known.described;
  gpu.cap_refusal = std::move(refusal);
  gpu.unseen = std::move(unseen);
  if (known.published && *known.published == gpu) return;
  known.published = std::make_shared<const Gpu>(std::move(gpu));
}

class AmdgpuCollector final : public Collector {
 public:
  explicit AmdgpuCollector(CollectorOptions options)
      : options_(std::make_shared<const CollectorOptions>(std::move(options))),
        drm_folder_(options_->sysfs_root + "/class/drm"),
        processes_(*options_) {}

  std::string name() const override { return "amdgpu"; }

  ScanResult scan(Instant now) override {
    const bool probed = update_entries(now.uptime);
    std::map<std::string, TrackedCard*> cards;
    for (auto& [name, entry] : entries_) {
      if (entry.known) cards.emplace(entry.known->card->pci.address, &*entry.known);
    }
    if (cards.empty()) return {.note = why_no_card()};
    if (probed) {
      kfd_ = read_kfd_topology(options_->sysfs_root);
      for (const auto& [address, known] : cards) add_kfd_facts(known->described, kfd_);
    }

    auto processes = find_processes(cards, now.uptime);
    ScanResult scan{.note = kfd_.refused ? kTopologyRefused : ""};
    for (const auto& [address, known] : cards) {
      publish(*known, probed, processes_.has_unseen_holders(address));
      auto open = [card = known->card, options = options_, shared = known->shared] {
        return make_device(*card, *options, shared);
      };
      scan.gpus.push_back({known->published, known->binding, std::move(open), true, std::move(processes[address])});
    }
    return scan;
  }

 private:
  /// Returns whether any entry was added, removed or probed again.
  bool update_entries(Duration uptime) {
    const bool relinked = !drm_watch_ || drm_watch_->changed();
    if (relinked) drm_watch_.emplace(drm_folder_);
    const auto names = list_folder(drm_folder_);
    bool probed = std::erase_if(entries_, [&](const auto& entry) {
                    return !std::binary_search(names.begin(), names.end(), entry.first);
                  }) > 0;
    for (const auto& name : names) {
      if (!is_card_name(name)) continue;
      DrmEntry& entry = entries_[name];
      if (!entry.poll_for_change(uptime) && !relinked) continue;
      probe(name, entry);
      entry.rescan.done(uptime);
      probed = true;
    }
    return probed;
  }

  void probe(const std::string& name, DrmEntry& entry) const {
    const std::string folder = drm_folder_ + "/" + name;
    auto before = std::exchange(entry.known, std::nullopt);
    const auto watched_before = std::exchange(entry.folders, {});  // Keeps their inode numbers from being reused.
    entry.folders.emplace_back(folder + "/device");
    const auto card = locate_card(folder);
    const bool is_ours = card && card->pci.driver == "amdgpu";
    entry.other_driver = card && !is_ours && card->pci.model.starts_with("1002:") ? card->pci.driver : "";
    if (!is_ours) return;

    const std::string hwmon_folder = find_hwmon_folder(card->device_folder);
    // A rebind may bring the same names back, but never the same inode.
    const auto inode = entry.folders.emplace_back(hwmon_folder).inode();
    if (inode == 0) entry.folders.emplace_back(card->device_folder + "/hwmon");
    TrackedCard known{std::make_shared<CardPaths>(*card),
                      fmt::format("{} {} {} {} {}", card->pci.address, card->pci.model, name, hwmon_folder, inode),
                      describe_card(*card, hwmon_folder)};
    known.memory_files = MemoryFiles(*card, hwmon_folder);
    ReadOutcome outcome;
    known.memory = known.memory_files.read(outcome);
    known.described.simulated = options_->simulated;
    known.described.clock = describe_clock_support(*card, *options_);
    if (before && before->binding == known.binding) {
      known.described.name = before->described.name;
      known.described.driver_version = before->described.driver_version;
      known.published = before->published;
      known.shared = before->shared;
    } else {
      known.described.name = card_name(*card);
      known.described.driver_version = driver_version();
      known.shared = std::make_shared<SharedCardState>();
      entry.rescan = {};
    }
    entry.known = std::move(known);
  }

  /// Only AMD's packaged driver has a version of its own; otherwise it is the kernel's.
  std::string driver_version() const {
    std::string version = read_text(options_->sysfs_root + "/module/amdgpu/version");
    if (version.empty() && !options_->simulated) version = read_text(options_->proc_root + "/sys/kernel/osrelease");
    return printable(version);
  }

  std::map<std::string, std::vector<Process>> find_processes(const std::map<std::string, TrackedCard*>& cards,
                                                             Duration uptime) {
    if (options_->simulated) return {};
    auto kfd_usage = read_kfd_usage(options_->sysfs_root, kfd_);
    for (KfdUsage& usage : kfd_usage) {
      if (usage.pci_address.empty() && cards.size() == 1) usage.pci_address = cards.begin()->first;
    }
    ProcessTable::MemoryByCard memory;
    for (const auto& card : cards) {
      const auto is_here = [&](const KfdUsage& usage) { return usage.pci_address == card.first; };
      card.second->shared->has_rocm_process = std::any_of(kfd_usage.begin(), kfd_usage.end(), is_here);
      memory[card.first] = card.second->memory;
    }
    return processes_.update(kfd_usage, memory, uptime);
  }

  std::string why_no_card() const {
    for (const auto& [name, entry] : entries_) {
      if (entry.other_driver.empty()) continue;
      return fmt::format("{} is an AMD card, but its driver is {}, not amdgpu", name, entry.other_driver);
    }
    return fmt::format("no card in {} has the amdgpu driver", drm_folder_);
  }

  std::shared_ptr<const CollectorOptions> options_;
  std::string drm_folder_;
  std::optional<FolderWatch> drm_watch_;
  std::map<std::string, DrmEntry> entries_;
  KfdTopology kfd_;
  ProcessTable processes_;
};

}  // namespace
}  // namespace gpuwatt::amdgpu

namespace gpuwatt {

std::shared_ptr<Collector> make_amdgpu_collector(const CollectorOptions& options) {
  return std::make_shared<amdgpu::AmdgpuCollector>(options);
}

}  // namespace gpuwatt
