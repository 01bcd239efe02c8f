#pragma once

// How a test steers the stand-in libraries: through "key=value" lines in $GPUWATT_STAND_INS/script, which every call
// reads afresh. The last line for a key wins.
//
//   gpus=2                  how many GPUs there are
//   watts=209               a value for all GPUs and libraries
//   1.watts=30              for GPU 1
//   hip.1.bus=0             as one library sees GPU 1; "hip.bus" covers all its GPUs
//   hipMemGetInfo=hang      a fault in one function: hang, crash, abort, exit, spin, or a status to return
//   hipInit.prints=text     what the function prints first
//
// Each call's name is added to $GPUWATT_STAND_INS/calls.

#include <string>

namespace stand_in {

class Script {
 public:
  /// Logs the call and acts out its fault.
  Script(std::string library, const std::string& function);

  /// The status that the call must return; 0 if it is to succeed.
  int status() const { return status_; }

  int gpus() const { return static_cast<int>(number(0, "gpus", 1)); }
  std::string text(long gpu, const std::string& key, const std::string& fallback) const;
  long long number(long gpu, const std::string& key, long long fallback) const;

  /// Starts two threads that never sleep, as ROCm 7.2 does under WSL.
  static void spin();

  /// Adds a line to the script, as a setter of the real library would change the card.
  static void remember(const std::string& line);

 private:
  std::string library_;
  std::string content_;
  int status_ = 0;
};

inline constexpr const char* kRadeonName = "AMD Radeon AI PRO R9700";
inline constexpr long long kMebibyte = 1 << 20;

/// Stores a value at a byte offset. The stand-ins for Windows' libraries place fields by the offsets of the published
/// headers, so that they do not share a mistake with the structs under test.
template <typename T>
void put(void* base, int offset, T value) {
  __builtin_memcpy(static_cast<char*>(base) + offset, &value, sizeof value);
}

template <typename T>
T get(const void* base, int offset) {
  T value;
  __builtin_memcpy(&value, static_cast<const char*>(base) + offset, sizeof value);
  return value;
}

void put_utf16(void* base, int offset, const std::string& text);

}  // namespace stand_in
