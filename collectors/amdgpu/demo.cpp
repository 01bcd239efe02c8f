#include "collectors/amdgpu/demo.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "collectors/amdgpu/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt {
namespace {

using amdgpu::DemoModel;
using amdgpu::DemoReadings;
using DemoFiles = std::map<std::string, std::string>;

constexpr Duration kDemoStep = 200ms;

std::string demo_device(std::string_view name) {
  return fmt::format("/class/drm/card0/device/{}", name);
}

std::string demo_hwmon(std::string_view name) {
  return demo_device(fmt::format("hwmon/hwmon0/{}", name));
}

/// Firmware reports whole units, and sysfs then scales them.
std::string demo_number(double value, std::int64_t scale = 1) {
  return fmt::format("{}\n", std::llround(value) * scale);
}

DemoFiles fixed_demo_files() {
  return {
      {demo_device("uevent"), "DRIVER=amdgpu\nPCI_ID=1002:7551\nPCI_SLOT_NAME=0000:03:00.0\n"},
      {demo_device("revision"), "0xc0\n"},
      {demo_device("mem_info_vram_total"), demo_number(32'624, kMebibyte)},
      {demo_hwmon("name"), "amdgpu\n"},
      {demo_hwmon("power1_cap_min"), demo_number(DemoModel::kMinWatts, kMicrowattsPerWatt)},
      {demo_hwmon("power1_cap_max"), demo_number(DemoModel::kMaxWatts, kMicrowattsPerWatt)},
      {demo_hwmon("power1_cap_default"), demo_number(DemoModel::kMaxWatts, kMicrowattsPerWatt)},
      {demo_hwmon("temp1_label"), "edge\n"},
      {demo_hwmon("temp2_label"), "junction\n"},
      {demo_hwmon("temp3_label"), "mem\n"},
      {demo_hwmon("temp1_crit"), "110000\n"},
      {demo_hwmon("temp2_crit"), "110000\n"},
      {demo_hwmon("temp3_crit"), "108000\n"},
      {"/class/kfd/kfd/topology/nodes/1/gpu_id", "1\n"},
      {"/class/kfd/kfd/topology/nodes/1/properties",
       "simd_count 128\nsimd_per_cu 2\ngfx_target_version 120001\nlocation_id 768\ndomain 0\n"},
  };
}

/// A version 1.3 table that provides the hotspot, a PCIe 5.0 x16 link and the throttle bits.
std::string demo_gpu_metrics(const DemoReadings& readings) {
  std::string table(120, '\xFF');
  const auto put = [&](std::size_t offset, auto value) { std::memcpy(&table[offset], &value, sizeof value); };
  put(0, static_cast<std::uint16_t>(table.size()));
  put(2, std::uint8_t{1});
  put(3, std::uint8_t{3});
  put(6, static_cast<std::uint16_t>(std::lround(readings.junction_celsius)));
  put(74, std::uint16_t{16});
  put(76, std::uint16_t{320});
  put(112, std::uint64_t{readings.power_throttled});
  return table;
}

DemoFiles changing_demo_files(const DemoReadings& readings) {
  constexpr double kTopFanRpm = 5000;
  return {
      {demo_device("gpu_busy_percent"), demo_number(readings.busy_percent)},
      {demo_device("mem_busy_percent"), demo_number(readings.memory_busy_percent)},
      {demo_device("mem_info_vram_used"), fmt::format("{}\n", readings.vram_used_bytes)},
      {demo_device("gpu_metrics"), demo_gpu_metrics(readings)},
      {demo_hwmon("power1_average"), demo_number(readings.power_watts, kMicrowattsPerWatt)},
      {demo_hwmon("temp1_input"), demo_number(readings.edge_celsius, 1000)},
      {demo_hwmon("temp2_input"), demo_number(readings.junction_celsius, 1000)},
      {demo_hwmon("temp3_input"), demo_number(readings.memory_celsius, 1000)},
      {demo_hwmon("freq1_input"), demo_number(readings.core_clock_mhz, 1'000'000)},
      {demo_hwmon("freq2_input"), demo_number(readings.memory_clock_mhz, 1'000'000)},
      {demo_hwmon("fan1_input"), demo_number(readings.fan_rpm)},
      {demo_hwmon("pwm1"), demo_number(255 * readings.fan_rpm / kTopFanRpm)},
      {demo_hwmon("in0_input"), demo_number(1000 * readings.voltage_volts)},
  };
}

Status make_folders_above(const std::string& path) {
  const auto folder = std::filesystem::path(path).parent_path();
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) return file_error("create", folder.native(), failure.value());
  return {};
}

/// Puts a whole new file in place, so that no reader sees half a value.
Status swap_in(const std::string& draft, const std::string& path, std::string_view content) {
  ::unlink(draft.c_str());
  const auto file = Descriptor::open(draft, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (!file || !write_all(file.get(), content)) return file_error("write", draft);
  // Renaming over a file makes ext4 write it to disk at once, which an exchange does not.
  if (::renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) return {};
  if (auto made = make_folders_above(path); !made) return made;
  if (::rename(draft.c_str(), path.c_str()) != 0) return file_error("write", path);
  return {};
}

/// The cap in the tree, unless it is half written or is one that the driver would have refused.
std::optional<int> read_demo_cap(const std::string& root) {
  const auto watts = parse_integer(read_text(root + demo_hwmon("power1_cap"))).value_or(0) / kMicrowattsPerWatt;
  if (watts < DemoModel::kMinWatts || watts > DemoModel::kMaxWatts) return std::nullopt;
  return static_cast<int>(watts);
}

}  // namespace

Result<std::unique_ptr<DemoCard>> DemoCard::start(const std::string& folder) {
  std::unique_ptr<DemoCard> card(new DemoCard(folder));
  if (const auto built = card->build_tree(); !built) return built.error();
  card->thread_ = std::thread(&DemoCard::run, card.get());
  return card;
}

DemoCard::~DemoCard() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_signal_.notify_one();
  if (thread_.joinable()) thread_.join();
}

Status DemoCard::build_tree() {
  if (root_.empty()) return bad_input("the demo needs a folder for its simulated card");
  if (auto made = make_folders_above(root_ + "/"); !made) return made;
  DemoFiles files = fixed_demo_files();
  files[demo_hwmon("power1_cap")] = demo_number(read_demo_cap(root_).value_or(cap_watts_), kMicrowattsPerWatt);
  if (auto shown = show(files); !shown) return shown;
  return advance(0);
}

Status DemoCard::advance(double seconds) {
  cap_watts_ = read_demo_cap(root_).value_or(cap_watts_);
  return show(changing_demo_files(model_.advance(seconds, cap_watts_, full_load_)));
}

Status DemoCard::show(const DemoFiles& files) {
  for (const auto& [path, content] : files) {
    if (shown_[path] == content) continue;
    if (auto swapped = swap_in(root_ + "/draft", root_ + path, content); !swapped) return swapped;
    shown_[path] = content;
  }
  return {};
}

void DemoCard::run() {
  Duration last = Instant::now().uptime;
  std::unique_lock lock(mutex_);
  while (!stop_signal_.wait_for(lock, kDemoStep, [this] { return stopping_; })) {
    const Duration now = Instant::now().uptime;
    // After a failure, such as a full disk, the next step writes what this one could not.
    static_cast<void>(advance(to_seconds(now - std::exchange(last, now))));
  }
}

}  // namespace gpuwatt
