#pragma once

#include <functional>
#include <string>
#include <vector>

namespace gpuwatt {

/// While it lives, sees each pread and write that this thread makes, and can make them fail. Files go by their name
/// without the folder.
class DriverSpy {
 public:
  DriverSpy();
  DriverSpy(const DriverSpy&) = delete;
  DriverSpy& operator=(const DriverSpy&) = delete;
  ~DriverSpy();

  /// Whether the real driver would ask the firmware for this file, or wake the card for it.
  static bool needs_firmware(const std::string& name);

  std::vector<std::string> firmware_reads;
  std::vector<std::string> writes;  ///< "name=content"
  int reads = 0;

  /// Return an errno to fail the call with, or 0.
  std::function<int(const std::string& name)> on_read;
  std::function<int(const std::string& name)> on_write;

  /// Fails every read that needs the firmware; 0 ends that.
  void fail_firmware(int error_number);
};

}  // namespace gpuwatt
