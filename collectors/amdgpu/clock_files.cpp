#include "collectors/amdgpu/clock_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "collectors/amdgpu/clock_text.hpp"
#include "common/text.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr const char* kLevelFile = "power_dpm_force_performance_level";
constexpr const char* kMaskFile = "pp_dpm_sclk";
constexpr const char* kTableFile = "pp_od_clk_voltage";
constexpr const char* kFanCurveFile = "gpu_od/fan_ctrl/fan_curve";

Error unusable_file(const char* name, std::string_view cause) {
  return {Fault::not_supported, why::clock_file_unusable(name, cause)};
}

template <typename T>
Result<T> parse_file(const char* name, const std::optional<std::string>& text, Result<T> (*parse)(std::string_view)) {
  auto parsed = parse(text.value_or(""));
  if (parsed) return parsed;
  return unusable_file(name, parsed.error().message());
}

Reason reach_of(ClockLever lever, const CardPaths& card) {
  const Chip chip = card.pci.chip;
  if (lever == ClockLever::integrated) return why::reach_fixed_ceiling();
  if (lever == ClockLever::overdrive) return why::reach_any_wattage();
  if (lever == ClockLever::none)
    return chip.is_rdna2() && path_exists(card.device_folder + "/" + kMaskFile) ? why::reach_with_overdrive()
                                                                                : Reason();
  if (chip.is_rdna4()) return why::reach_game_clock(" (one owner's R9700 drew 162 W)");
  return why::reach_either(why::reach_game_clock(""), why::reach_with_overdrive());
}

}  // namespace

ClockLever find_clock_lever(const CardPaths& card) {
  const Chip chip = card.pci.chip;
  const auto has = [&](const char* file) { return path_exists(card.device_folder + "/" + file); };
  if (chip.is_phoenix_or_strix()) return has(kLevelFile) && has(kTableFile) ? ClockLever::integrated : ClockLever::none;
  if ((chip.is_rdna2() || chip.is_rdna3()) && has(kLevelFile) && has(kTableFile)) return ClockLever::overdrive;
  if ((chip.is_rdna3() || chip.is_rdna4()) && has(kLevelFile) && has(kMaskFile)) return ClockLever::game_clock;
  return ClockLever::none;
}

ClockSupport describe_clock_support(const CardPaths& card, const CollectorOptions& options) {
  const std::string& id = card.pci.address;
  ClockSupport support{find_clock_lever(card), options.may_limit_clock(id)};
  const Reason reach = reach_of(support.lever, card);
  if (reach.empty()) return support;
  support.advice = (support.allowed ? why::clock_advice(reach)
                                    : why::clock_advice_to_allow(reach, id, how_to_allow_clock(id, options)))
                       .about(id);
  return support;
}

Reason how_to_allow_clock(const std::string& id, const CollectorOptions& options) {
  auto ids = options.clock_limits;
  ids.push_back(id);
  const auto line = fmt::format(R"(clock_limits = ["{}"])", fmt::join(ids, R"(", ")"));
  return ids.size() == 1 ? why::add_setting(line, options.config_file) : why::change_setting(options.config_file, line);
}

ClockIo sysfs_clock_io(const std::string& device_folder) {
  const auto read = [folder = device_folder + "/"](const char* file, ReadOutcome& outcome) {
    const Attribute attribute(folder + file);
    Page page;
    const bool exists = attribute || path_exists(folder + file);
    return exists ? std::optional<std::string>(attribute.read(page, outcome)) : std::nullopt;
  };
  const auto write = [folder = device_folder + "/"](const char* file, const std::string& command,
                                                    ReadOutcome& outcome) -> Status {
    if (outcome.stopped()) return Error{Fault::unavailable, why::firmware_silent()};
    const auto descriptor = Descriptor::open(folder + file, O_WRONLY | O_TRUNC);
    if (!descriptor) return Error{Fault::not_supported, why::driver_file_unwritable(folder + file, errno_text(errno))};
    if (write_all(descriptor.get(), command + "\n")) return {};
    const int error_number = errno;
    outcome.note_failure(error_number);
    return Error{Fault::driver, why::driver_refused_clock(command, file, errno_text(error_number))};
  };
  return {read, write};
}

Result<ClockReading> ClockFiles::read(ReadOutcome& outcome) {
  const std::string level(trim(io_.read(kLevelFile, outcome).value_or("")));
  if (level.empty()) return unusable_file(kLevelFile, "it cannot be read");
  const bool manual = level == "manual" && lever_ != ClockLever::overdrive;
  ClockReading reading{lever_};
  if (const auto read = read_table(reading, manual, outcome); !read) return read.error();
  if (lever_ == ClockLever::game_clock) {
    if (!game_mhz_) {
      const auto top = parse_file(kMaskFile, io_.read(kMaskFile, outcome), parse_top_level_mhz);
      if (!top) return top.error();
      game_mhz_ = *top;
    }
    reading.lowest_mhz = reading.highest_mhz = *game_mhz_;
    reading.limit_mhz = manual ? *game_mhz_ : kNoClockLimit;
  }
  if (level != "auto" && !manual) reading.tuning = "its performance level is " + quote(level);
  return reading;
}

Status ClockFiles::read_table(ClockReading& reading, bool manual, ReadOutcome& outcome) const {
  const auto text = io_.read(kTableFile, outcome);
  if (!text && lever_ == ClockLever::game_clock) return {};
  const auto table = parse_file(kTableFile, text, parse_overdrive);
  if (!table) return table.error();
  const auto curve = io_.read(kFanCurveFile, outcome);
  const auto has_curve = curve ? parse_file(kFanCurveFile, curve, parse_has_fan_curve) : false;
  if (!has_curve) return has_curve.error();
  if (*has_curve) reading.tuning = "it has a fan curve";
  if (table->core_offset_mhz != 0)
    reading.tuning = fmt::format("it has a clock offset of {} MHz", table->core_offset_mhz);
  if (table->voltage_offset_mv != 0)
    reading.tuning = fmt::format("it has a voltage offset of {} mV", table->voltage_offset_mv);
  if (lever_ == ClockLever::game_clock) return {};

  if (!table->core) return unusable_file(kTableFile, "it has no core clock");
  reading.other_mhz = table->memory_mhz;
  reading.other_mhz.push_back(table->core->low);
  reading.lowest_mhz = std::max(table->core->low, table->core_range->low);
  reading.highest_mhz = table->core_range->high;
  // Outside "manual", an APU's table may still show a ceiling that is no longer in force.
  if (lever_ == ClockLever::overdrive || manual) reading.limit_mhz = table->core->high;
  if (lever_ == ClockLever::integrated && table->core->low != table->core_range->low)
    reading.tuning = fmt::format("its minimum clock is raised to {} MHz", table->core->low);
  return {};
}

Status ClockFiles::write(const ClockWrite& wanted, const ClockReading& live, ReadOutcome& outcome) const {
  // Leaving "manual" does not touch the table, so it cannot undo anything in there.
  const bool harmless = wanted.releases() && lever_ == ClockLever::game_clock;
  if (live.limit_mhz != wanted.expected_mhz || (!live.tuning.empty() && !harmless))
    return Error{Fault::unavailable, why::clock_files_changed()};
  if (!wanted.releases() && !live.rival.empty()) return Error{Fault::conflict, live.rival};
  const bool in_range = wanted.mhz >= live.lowest_mhz && wanted.mhz <= std::min(live.highest_mhz, wanted.found_mhz);
  if (lever_ != ClockLever::overdrive && wanted.releases() && wanted.mhz == kNoClockLimit)
    return live.limit_mhz == kNoClockLimit ? Status() : write_under_manual(wanted, live, outcome);
  if (!in_range) return Error{Fault::out_of_range, why::outside_clock_range()};
  if (lever_ != ClockLever::overdrive) return write_under_manual(wanted, live, outcome);
  if (!wanted.resend) return write_ceiling(wanted.mhz, live.limit_mhz, outcome);
  // The driver sends the firmware nothing if it believes that the table is unchanged.
  const int neighbour = wanted.mhz > live.lowest_mhz ? wanted.mhz - 1 : wanted.mhz + 1;
  const auto first = write_ceiling(neighbour, live.limit_mhz, outcome);
  return first ? write_ceiling(wanted.mhz, neighbour, outcome) : first;
}

Status ClockFiles::write_ceiling(int mhz, int staged_mhz, ReadOutcome& outcome) const {
  if (auto staged = io_.write(kTableFile, fmt::format("s 1 {}", mhz), outcome); !staged) return staged;
  auto committed = io_.write(kTableFile, "c", outcome);
  // Otherwise it would read as in force, and the next program's commit would send it.
  if (!committed) (void)io_.write(kTableFile, fmt::format("s 1 {}", staged_mhz), outcome);
  return committed;
}

Status ClockFiles::write_under_manual(const ClockWrite& wanted, const ClockReading& live, ReadOutcome& outcome) const {
  const bool has_table = lever_ == ClockLever::integrated;
  if (wanted.releases()) {
    const auto lifted = has_table ? write_ceiling(live.highest_mhz, live.limit_mhz, outcome) : Status();
    return lifted ? io_.write(kLevelFile, "auto", outcome) : lifted;
  }
  const bool entering = live.limit_mhz == kNoClockLimit;
  if (auto level = entering ? io_.write(kLevelFile, "manual", outcome) : Status(); !level) return level;
  auto limited = has_table ? write_ceiling(wanted.mhz, std::min(live.limit_mhz, live.highest_mhz), outcome)
                           : io_.write(kMaskFile, "0 1", outcome);
  if (!limited && entering) (void)io_.write(kLevelFile, "auto", outcome);
  return limited;
}

std::string find_rival_program(const std::string& proc_root) {
  for (const int pid : list_numbers(proc_root)) {
    const std::string name = read_text(fmt::format("{}/{}/comm", proc_root, pid));
    if (name == "lact" || name == "lactd") return "LACT is running, and rewrites the same settings";
    if (name.starts_with("corectrl")) return "CoreCtrl is running, and rewrites the same settings";
  }
  return {};
}

}  // namespace gpuwatt::amdgpu
