#include "collectors/amdgpu/cap_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <limits>

#include "collectors/cap_range.hpp"
#include "common/units.hpp"
#include "protocol/wording/cards.hpp"

namespace gpuwatt::amdgpu {
namespace {

/// The driver keeps microwatts in 32 bits.
constexpr int kMaxCapWatts = std::numeric_limits<std::uint32_t>::max() / kMicrowattsPerWatt;

std::optional<int> read_whole_watts(const Attribute& attribute, ReadOutcome& outcome) {
  const auto microwatts = attribute.integer(outcome);
  if (!microwatts || *microwatts < 0 || *microwatts / kMicrowattsPerWatt > kMaxCapWatts) return std::nullopt;
  return static_cast<int>(*microwatts / kMicrowattsPerWatt);
}

/// Takes the limits as read, with their zeros.
Reason limits_refusal(Chip chip, const CapReading& raw) {
  if (raw.watts == 0 && raw.max_watts == 0) return why::no_firmware_cap();
  if (chip.is_mi200() && raw.watts == 0 && raw.default_watts == 0) return why::cap_on_first_die();
  return range_refusal(raw);
}

Error write_failure(int error_number, int watts, const CapReading& live) {
  const std::string cause = errno_text(error_number);
  if (error_number == EINVAL && !(live.min_watts && live.max_watts))
    return {Fault::out_of_range, why::driver_refused_unknown_range(watts, cause)};
  return {error_number == EOPNOTSUPP ? Fault::not_supported : Fault::driver, why::driver_refused_cap(watts, cause)};
}

}  // namespace

CapFiles::CapFiles(Chip chip, const std::string& hwmon_folder)
    : chip_(chip),
      path_(hwmon_folder + "/power1_cap"),
      cap_(path_),
      min_(path_ + "_min"),
      max_(path_ + "_max"),
      default_(path_ + "_default") {}

CapState CapFiles::read(ReadOutcome& outcome, const std::optional<CapState>& recent) const {
  const auto cap_watts = read_whole_watts(cap_, outcome);
  if (cap_watts && recent && cap_watts == recent->reading.watts) return *recent;
  CapReading cap{cap_watts, read_whole_watts(min_, outcome), read_whole_watts(max_, outcome),
                 read_whole_watts(default_, outcome)};
  Reason refusal = limits_refusal(chip_, cap);
  for (auto* const watts : {&cap.watts, &cap.max_watts, &cap.default_watts}) {
    if (*watts == 0) watts->reset();
  }
  // Only swSMU has a minimum, so a minimum also identifies a swSMU chip whose id is too new for chips.hpp.
  cap.survives_sleep = chip_.has_swsmu() || (!chip_.has_powerplay() && cap.min_watts > 0);
  return {cap, std::move(refusal)};
}

Status CapFiles::write(int watts, const CapState& live, ReadOutcome& outcome) const {
  if (!live.refusal.empty()) return Error{Fault::not_supported, live.refusal};
  if (auto fits = check_range(watts, live.reading, kMaxCapWatts); !fits) return fits;
  const auto file = Descriptor::open(path_, O_WRONLY | O_TRUNC);
  if (!file) {
    const int error_number = errno;
    const bool forbidden = error_number == EACCES || error_number == EPERM || error_number == EROFS;
    if (!forbidden) outcome.note_failure(error_number);
    return Error{forbidden ? Fault::not_supported : Fault::driver,
                 why::driver_file_unwritable(path_, errno_text(error_number))};
  }
  if (write_all(file.get(), fmt::format("{}\n", watts * kMicrowattsPerWatt))) return {};
  const int error_number = errno;
  outcome.note_failure(error_number);
  return write_failure(error_number, watts, live.reading);
}

}  // namespace gpuwatt::amdgpu
