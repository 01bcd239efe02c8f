#include "collectors/amdgpu/discovery.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>

#include "collectors/amdgpu/sysfs.hpp"
#include "common/text.hpp"
#include "protocol/wording/cards.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr std::array<std::string_view, 3> kTemperatureLabels{"edge", "junction", "mem"};

/// In sysfs a file's mode binds root too, although access(2) says otherwise.
bool driver_forbids_writing(const std::string& path) {
  struct stat status {};
  struct statfs file_system {};
  return ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) == 0 &&
         ::statfs(path.c_str(), &file_system) == 0 && file_system.f_type == SYSFS_MAGIC;
}

Reason file_refusal(const std::string& hwmon_folder, bool integrated) {
  const std::string path = hwmon_folder + "/power1_cap";
  if (!path_exists(hwmon_folder)) return why::no_power_management();
  if (!path_exists(path)) return integrated ? why::no_integrated_cap() : why::no_driver_cap();
  if (driver_forbids_writing(path)) return why::cap_locked_by_driver();
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0) return {};
  return errno == EROFS ? why::cap_mounted_read_only(path) : why::cap_needs_root(path);
}

}  // namespace

std::optional<PciDevice> parse_uevent(std::string_view text) {
  const auto value = [&](std::string_view key) { return to_lower(printable(find_value(text, key, '='))); };
  PciDevice device{.address = value("PCI_SLOT_NAME"), .driver = value("DRIVER"), .model = value("PCI_ID")};
  const auto ids = split(device.model, ':');
  const auto device_id = ids.size() == 2 ? parse_integer(ids[1], 16) : std::nullopt;
  if (!device_id || device.address.empty()) return std::nullopt;
  device.chip = {*device_id};
  return device;
}

bool is_card_name(std::string_view name) {
  return name.size() > 4 && name.starts_with("card") &&
         name.find_first_not_of("0123456789", 4) == std::string_view::npos;
}

std::optional<CardPaths> locate_card(const std::string& drm_folder) {
  std::error_code missing;
  const std::string device_folder = std::filesystem::canonical(drm_folder + "/device", missing);
  if (missing) return std::nullopt;
  auto pci = parse_uevent(read_text(device_folder + "/uevent"));
  if (!pci) return std::nullopt;
  return CardPaths{std::move(*pci), drm_folder, device_folder};
}

std::string find_hwmon_folder(const std::string& device_folder) {
  const std::string parent = device_folder + "/hwmon/";
  for (const auto& name : list_folder(parent)) {
    if (name.starts_with("hwmon")) return parent + name;
  }
  return parent + "none";
}

PerThermalSensor<std::string> find_temperatures(const std::string& hwmon_folder) {
  PerThermalSensor<std::string> temperatures;
  for (std::size_t channel = 0; channel < kTemperatureLabels.size(); ++channel) {
    const auto start = fmt::format("{}/temp{}", hwmon_folder, channel + 1);
    std::string label = read_text(start + "_label");
    if (label.empty() && path_exists(start + "_input")) label = kTemperatureLabels[channel];
    for (std::size_t sensor = 0; sensor < kTemperatureLabels.size(); ++sensor) {
      if (label == kTemperatureLabels[sensor]) temperatures.values[sensor] = start;
    }
  }
  return temperatures;
}

std::optional<double> read_critical_celsius(const std::string& temperature) {
  if (temperature.empty()) return std::nullopt;
  const double celsius = parse_number(read_text(temperature + "_crit")).value_or(0) / 1000;
  return celsius > 0 && celsius < 200 ? std::optional(celsius) : std::nullopt;
}

bool is_integrated(const CardPaths& card, const std::string& hwmon_folder) {
  // Only an APU has a northbridge voltage.
  return card.pci.chip.is_apu() || path_exists(hwmon_folder + "/in1_input");
}

Gpu describe_card(const CardPaths& card, const std::string& hwmon_folder) {
  Gpu gpu{.id = card.pci.address, .model = card.pci.model, .vendor = Vendor::amd, .collector = CollectorKind::amdgpu};
  gpu.pci_address = card.pci.address;
  gpu.integrated = is_integrated(card, hwmon_folder);
  // In the form that ROCR_VISIBLE_DEVICES takes. Cards that have no id may all give zeros.
  const auto id = read_text(card.device_folder + "/unique_id");
  if (id.find_first_not_of("0x") != std::string::npos) gpu.uuid = "GPU-" + printable(id);
  const auto temperatures = find_temperatures(hwmon_folder);
  for (const ThermalSensor sensor : kThermalSensors) {
    gpu.has_sensor[sensor] = !temperatures[sensor].empty();
    gpu.critical_celsius[sensor] = read_critical_celsius(temperatures[sensor]);
  }
  gpu.cap_refusal = file_refusal(hwmon_folder, gpu.integrated);
  return gpu;
}

}  // namespace gpuwatt::amdgpu
