#include "collectors/amdgpu/sysfs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.hpp"

namespace gpuwatt::amdgpu {

void ReadOutcome::note_failure(int error_number) {
  refused |= error_number == EBUSY || error_number == EPERM;
  timed_out |= (error_number == ETIME || error_number == ETIMEDOUT) && !std::exchange(tolerates_timeout, false);
  gone |= error_number == ENODEV || error_number == ENOENT;
}

Attribute::Attribute(std::string path) : path_(std::move(path)), file_(Descriptor::open(path_, O_RDONLY)) {}

bool Attribute::was_removed() const {
  struct stat opened {};
  struct stat named {};
  return ::fstat(file_.get(), &opened) != 0 || ::stat(path_.c_str(), &named) != 0 || opened.st_ino != named.st_ino;
}

std::string_view Attribute::read(Page& page, ReadOutcome& outcome) const {
  if (!file_ || outcome.stopped()) return {};
  // Only a read at offset 0 makes the driver produce a new value.
  const ssize_t count = TEMP_FAILURE_RETRY(::pread(file_.get(), page.data(), page.size(), 0));
  if (count < 0) {
    outcome.note_failure(errno);
    // sysfs gives ENODEV for a file that was removed, but so does the driver for a fan without a tachometer.
    outcome.gone = outcome.gone && was_removed();
    return {};
  }
  outcome.answered = true;
  return {page.data(), static_cast<std::size_t>(count)};
}

std::optional<std::int64_t> Attribute::integer(ReadOutcome& outcome) const {
  Page page;
  return parse_integer(read(page, outcome));
}

std::optional<double> parse_link_gigatransfers(std::string_view text) {
  const auto unit = text.find("GT/s");
  if (unit == std::string_view::npos) return std::nullopt;
  const auto speed = parse_number(text.substr(0, unit));
  return speed && *speed > 0 ? speed : std::nullopt;
}

FolderWatch::FolderWatch(std::string path)
    : path_(std::move(path)), folder_(Descriptor::open(path_, O_PATH)), stamp_(take_stamp()) {
  // File times move in ticks of up to 10 ms, so a second change within the same tick would leave no trace.
  too_recent_ = std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - stamp_.changed_at) < 20ms;
}

bool FolderWatch::changed() const {
  return too_recent_ || take_stamp() != stamp_;
}

FolderWatch::Stamp FolderWatch::take_stamp() const {
  struct stat status {};
  if ((folder_ ? ::fstat(folder_.get(), &status) : ::stat(path_.c_str(), &status)) != 0) return {};
  return {status.st_ino,
          std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec)};
}

}  // namespace gpuwatt::amdgpu
