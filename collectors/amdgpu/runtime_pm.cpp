#include "collectors/amdgpu/runtime_pm.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/text.hpp"
#include "protocol/wording/cards.hpp"

namespace gpuwatt::amdgpu {
namespace {

bool means_asleep(std::string_view status) {
  return status == "suspended" || status == "suspending" || status == "resuming";
}

}  // namespace

RuntimePm::RuntimePm(const CardPaths& card)
    : drm_folder_(card.drm_folder),
      status_(card.device_folder + "/power/runtime_status"),
      control_(card.device_folder + "/power/control"),
      delay_(card.device_folder + "/power/autosuspend_delay_ms") {}

bool RuntimePm::asleep(ReadOutcome& outcome) const {
  Page page;
  return means_asleep(trim(status_.read(page, outcome)));
}

std::optional<Duration> RuntimePm::autosuspend_delay(Duration uptime) {
  constexpr Duration kDisplayCheckGap = 5s;
  if (uptime < display_known_until_) return std::nullopt;
  Page page;
  ReadOutcome outcome;
  if (trim(control_.read(page, outcome)) != "auto") return std::nullopt;
  // A card that has fallen asleep since the caller looked must not pass for one that cannot, or it would be read.
  const auto status = trim(status_.read(page, outcome));
  if (status != "active" && !means_asleep(status)) return std::nullopt;
  // The read fails where the driver has not turned autosuspend on, and a negative delay forbids it.
  const Duration delay(delay_.integer(outcome).value_or(-1));
  if (delay < 0ms || delay > 1h) return std::nullopt;
  if (!has_display()) return delay;
  display_known_until_ = uptime + kDisplayCheckGap;
  return std::nullopt;
}

bool RuntimePm::has_display() const {
  const auto names = list_folder(drm_folder_);
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
    return name.starts_with("card") && read_text(drm_folder_ + "/" + name + "/status") == "connected";
  });
}

Status WakeLock::acquire(const CardPaths& card) {
  const std::string path = card.device_folder + "/power/control";
  if (control_ || read_text(path) == "on") return {};
  control_ = Descriptor::open(path, O_WRONLY | O_TRUNC);
  if (!control_ || !write_all(control_.get(), "on\n")) {
    return Error{Fault::unavailable, why::card_not_woken(file_error("write", path).reason)};
  }
  const Duration delay(parse_integer(read_text(card.device_folder + "/power/autosuspend_delay_ms")).value_or(0));
  if (delay >= 1s) release();
  return {};
}

void WakeLock::release() {
  const Descriptor control = std::move(control_);
  // This fails only if the card has gone, and then so has the setting.
  if (control && ::lseek(control.get(), 0, SEEK_SET) == 0) write_all(control.get(), "auto\n");
}

}  // namespace gpuwatt::amdgpu
