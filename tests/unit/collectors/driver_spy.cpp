#include "tests/unit/collectors/driver_spy.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

namespace gpuwatt {
namespace {

thread_local DriverSpy* active_spy = nullptr;

std::string name_of_descriptor(int fd) {
  std::array<char, PATH_MAX> target{};
  if (::readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), target.data(), target.size() - 1) < 0) return {};
  const std::string path = target.data();
  return path.substr(path.rfind('/') + 1);
}

int spy_on_read(int fd) {
  if (active_spy == nullptr) return 0;
  const std::string name = name_of_descriptor(fd);
  ++active_spy->reads;
  if (DriverSpy::needs_firmware(name)) active_spy->firmware_reads.push_back(name);
  return active_spy->on_read ? active_spy->on_read(name) : 0;
}

int spy_on_write(int fd, std::string_view content) {
  if (active_spy == nullptr) return 0;
  const std::string name = name_of_descriptor(fd);
  active_spy->writes.push_back(name + "=" + std::string(content));
  return active_spy->on_write ? active_spy->on_write(name) : 0;
}

ssize_t fail_with(int error_number) {
  errno = error_number;
  return -1;
}

}  // namespace

DriverSpy::DriverSpy() {
  active_spy = this;
}

DriverSpy::~DriverSpy() {
  active_spy = nullptr;
}

bool DriverSpy::needs_firmware(const std::string& name) {
  return name.ends_with("_input") || name.ends_with("_average") || name.ends_with("_percent") ||
         name.starts_with("power1_cap") || name.starts_with("pp_") || name.starts_with("current_link") ||
         name == "pwm1" || name == "gpu_metrics" || name == "pcie_bw";
}

void DriverSpy::fail_firmware(int error_number) {
  on_read = [error_number](const std::string& name) { return needs_firmware(name) ? error_number : 0; };
}

}  // namespace gpuwatt

// The linker's --wrap sends calls here, and names the originals __real_*.
extern "C" {
ssize_t __real_pread(int fd, void* buffer, size_t size, off_t offset);
ssize_t __real_write(int fd, const void* buffer, size_t size);

ssize_t __wrap_pread(int fd, void* buffer, size_t size, off_t offset) {
  const int error_number = gpuwatt::spy_on_read(fd);
  return error_number != 0 ? gpuwatt::fail_with(error_number) : __real_pread(fd, buffer, size, offset);
}

ssize_t __wrap_write(int fd, const void* buffer, size_t size) {
  const int error_number = gpuwatt::spy_on_write(fd, {static_cast<const char*>(buffer), size});
  return error_number != 0 ? gpuwatt::fail_with(error_number) : __real_write(fd, buffer, size);
}
}
