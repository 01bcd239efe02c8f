#pragma once

// What a library in a child process says about its GPUs.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/sensors.hpp"

namespace gpuwatt::isolated {

/// One GPU as one library sees it. What the library does not know stays empty.
struct ReportedGpu {
  std::string name;
  std::string model;
  std::string pci_address;
  std::string luid;  ///< Windows' handle for the adapter. It changes whenever the driver starts.
  std::string uuid;
  std::string architecture;
  std::string driver_version;
  std::optional<int> compute_units;
  bool integrated = false;
  Sample sample;

  bool operator==(const ReportedGpu&) const = default;
  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(name, model, pci_address, luid, uuid, architecture, driver_version, compute_units, integrated)
    for (const Sensor& sensor : kSensors) field(sensor, self.sample);
  }
};

struct LibraryReport {
  std::string library;  ///< The file that was loaded.
  std::string version;
  std::string missing_optional;  ///< Functions that the library does not export, and that are not required.
  std::string failure;           ///< Why the child is about to exit.
  std::vector<ReportedGpu> gpus;

  bool operator==(const LibraryReport&) const = default;
  GPUWATT_FIELDS(library, version, missing_optional, failure, gpus)
};

/// `count` divided by `counts_per_unit`, or nothing if it is under 1. For power, temperatures, clocks and voltage,
/// where these libraries give 0 for "unknown".
std::optional<double> unless_zero(double count, double counts_per_unit = 1);

/// Sets the total if it is within bounds, and then the used bytes unless they exceed it.
void set_vram(Sample& sample, double used_bytes, double total_bytes);

/// "0000:03:00.0". Empty for the zero or all-ones location that WSL gives where it does not know.
std::string pci_address_or_none(unsigned domain, unsigned bus, unsigned device, unsigned function);

/// Empty for zero.
std::string luid_or_none(std::uint32_t low, std::uint32_t high);

/// Text that Windows keeps in UTF-16, up to its NUL. GPU names are ASCII but for trademark signs, which are dropped.
std::string ascii_of(std::u16string_view text);

}  // namespace gpuwatt::isolated
