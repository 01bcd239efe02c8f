#pragma once

// Finding cards and describing them, from files that neither wake a card nor ask its firmware.

#include <optional>
#include <string>
#include <string_view>

#include "collectors/amdgpu/chips.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::amdgpu {

struct PciDevice {
  std::string address;
  std::string driver;
  std::string model;  ///< "1002:7551"
  Chip chip;

  bool operator==(const PciDevice&) const = default;
};

/// Reads a device's `uevent`. Gives nothing for a device that is not on PCI, such as a partition of an Instinct card.
std::optional<PciDevice> parse_uevent(std::string_view text);

/// Where a card's files are.
struct CardPaths {
  PciDevice pci;
  std::string drm_folder;     ///< class/drm/cardN, whose number may pass to another card.
  std::string device_folder;  ///< With links resolved, so that it stays this card's.
};

/// Whether a name in class/drm is a card's, and not a connector's or a render node's.
bool is_card_name(std::string_view name);

/// The PCI device behind a folder in class/drm, whatever its driver.
std::optional<CardPaths> locate_card(const std::string& drm_folder);

/// The card's own hwmon folder. Where it has none, a path that does not exist.
std::string find_hwmon_folder(const std::string& device_folder);

/// The start of each temperature's paths, such as ".../temp2"; empty for a sensor that the card lacks.
PerThermalSensor<std::string> find_temperatures(const std::string& hwmon_folder);

std::optional<double> read_critical_celsius(const std::string& temperature);

bool is_integrated(const CardPaths& card, const std::string& hwmon_folder);

/// All but the name and what KFD knows. `cap_refusal` holds only reasons that can be seen without reading the cap.
Gpu describe_card(const CardPaths& card, const std::string& hwmon_folder);

}  // namespace gpuwatt::amdgpu
