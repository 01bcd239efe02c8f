#include "tools/smi/unanswered.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"

namespace gpuwatt::smi {
namespace {

/// Fields that start alike and share a unit.
struct FieldGroup {
  std::string_view prefix;
  std::string_view endings;  ///< Separated by spaces. "a|b" is a field and its alias.
  std::string_view unit;
  std::string_view alias_prefix;  ///< An older spelling of `prefix`.
};

constexpr std::string_view kEccPlaces =
    "device_memory dram register_file l1_cache l2_cache texture_memory cbu sram total";

constexpr FieldGroup kUnansweredGroups[] = {
    {"",
     "serial|gpu_serial vbios_version kmd_version hostname pstate compute_mode addressing_mode persistence_mode "
     "display_mode display_attached display_active gpu_recovery_action c2c.mode power.management "
     "temperature.gpu.tlimit "
     "gom.current|gpu_operation_mode.current gom.pending|gpu_operation_mode.pending "
     "retired_pages.single_bit_ecc.count|retired_pages.sbe retired_pages.double_bit.count|retired_pages.dbe "
     "retired_pages.pending"},
    {"", "edpp_multiplier utilization.encoder utilization.decoder utilization.jpeg utilization.ofa", "%"},
    {"pci.", "sub_device_id baseClass subClass"},
    {"pcie.link.", "gen.max gen.gpumax gen.hostmax width.max"},
    {"accounting.", "mode buffer_size"},
    {"driver_model.", "current pending"},
    {"mig.mode.", "current pending"},
    {"gsp.mode.", "current default"},
    {"ecc.mode.", "current pending"},
    {"dramEncryption.mode.", "current pending"},
    {"reset_status.", "reset_required drain_and_reset_recommended"},
    {"inforom.", "img|image oem ecc pwr|power checksum_validation"},
    {"encoder.stats.", "sessionCount averageFps averageLatency"},
    {"protected_memory.", "total used free", "MiB"},
    {"platform.", "chassis_serial_number slot_number tray_index host_id peer_type module_id gpu_fabric_guid"},
    {"clocks_event_reasons.",
     "supported active gpu_idle applications_clocks_setting hw_slowdown hw_thermal_slowdown hw_power_brake_slowdown "
     "sync_boost",
     "", "clocks_throttle_reasons."},
    {"clocks_event_reasons_counters.",
     "sw_power_cap sync_boost sw_thermal_slowdown hw_thermal_slowdown hw_power_brake_slowdown", "us",
     "clocks_throttle_reasons_counters."},
    {"clocks.",
     "current.video|video max.graphics|max.gr max.sm max.memory|max.mem applications.graphics|applications.gr "
     "applications.memory|applications.mem "
     "default_applications.graphics|default_applications.gr default_applications.memory|default_applications.mem",
     "MHz"},
    {"power.draw.", "instant", "W"},
    {"module.",
     "power.draw.average power.draw.instant power.limit enforced.power.limit power.default_limit power.min_limit "
     "power.max_limit",
     "W"},
    {"ecc.errors.corrected.volatile.", kEccPlaces},
    {"ecc.errors.corrected.aggregate.", kEccPlaces},
    {"ecc.errors.uncorrected.volatile.", kEccPlaces},
    {"ecc.errors.uncorrected.aggregate.", kEccPlaces},
    {"ecc.errors.uncorrected.volatile.sram.", "parity secded"},
    {"ecc.errors.uncorrected.aggregate.sram.", "parity secded thresholdExceeded l2 sm mcu pcie other"},
    {"remapped_rows.", "correctable uncorrectable pending failure"},
    {"remapped_rows.histogram.", "max high partial low none"},
};

constexpr std::string_view kOpenFamilies[] = {"vgpu_", "power_smoothing.", "fabric.", "gpu.base.",
                                              "bbx.",  "remapped_rows."};

}  // namespace

bool in_unanswered_family(std::string_view lower_name) {
  return lower_name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") == std::string_view::npos &&
         std::ranges::any_of(kOpenFamilies, [&](auto family) { return lower_name.starts_with(family); });
}

std::vector<QueryField> unanswered_gpu_fields() {
  std::vector<QueryField> fields;
  for (const FieldGroup& group : kUnansweredGroups) {
    for (const auto ending : split(group.endings, ' ')) {
      const auto names = split(ending, '|');
      QueryField field{.name = fmt::format("{}{}", group.prefix, names[0]), .unit = group.unit};
      if (names.size() > 1) field.alias = fmt::format("{}{}", group.prefix, names[1]);
      if (!group.alias_prefix.empty()) field.alias = fmt::format("{}{}", group.alias_prefix, names[0]);
      fields.push_back(std::move(field));
    }
  }
  return fields;
}

}  // namespace gpuwatt::smi
