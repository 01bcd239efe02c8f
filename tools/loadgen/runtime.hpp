#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.hpp"
#include "protocol/fields.hpp"
#include "tools/loadgen/compiler.hpp"

namespace gpuwatt::loadgen {

using DeviceAddress = std::uint64_t;

/// A GPU as the runtime sees it.
struct RuntimeDevice {
  int index = 0;
  std::string name;
  std::string pci_address;  ///< "0000:03:00.0"; empty where the runtime does not know, as often under WSL.
  std::string architecture;
  int processors = 1;    ///< SMs, compute units, or on RDNA pairs of them.
  int shared_bytes = 0;  ///< The most shared memory that a block may use.

  GPUWATT_FIELDS(index, name, pci_address, architecture)
};

/// HIP's module API and CUDA's driver API in one shape. Every call returns 0 or the runtime's error number.
struct RuntimeCalls {
  int (*init)(unsigned flags);
  int (*device_count)(int* count);
  int (*device_at)(int* device, int index);
  int (*device_name)(char* name, int size, int device);
  int (*device_pci_address)(char* address, int size, int device);
  int (*device_attribute)(int* value, int attribute, int device);
  int (*memory_info)(std::size_t* free_bytes, std::size_t* total_bytes);
  int (*allocate)(DeviceAddress* address, std::size_t bytes);
  int (*release)(DeviceAddress address);
  int (*set_words)(DeviceAddress address, unsigned word, std::size_t words);
  int (*download)(void* to, DeviceAddress from, std::size_t bytes);
  int (*load_module)(void** module, const void* code);
  int (*unload_module)(void* module);
  int (*find_function)(void** function, void* module, const char* name);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra);
  int (*synchronize)();

  // Where the two differ.
  int processors_attribute;
  int shared_bytes_attribute;
  std::function<int(int device, std::string& name)> architecture;
  std::function<int(int device)> make_current;  ///< For the calling thread.
  std::function<int(void* function, int bytes)> allow_shared_bytes;
  std::function<const char*(int error)> error_name;
};

/// Binds symbols, and remembers the first that is missing.
class Binder {
 public:
  explicit Binder(const SharedLibrary& library) : library_(library) {}

  template <typename Function>
  void operator()(const char* name, Function*& function) {
    if (!library_.bind(name, function) && missing_.empty()) missing_ = name;
  }

  Status status() const;

 private:
  const SharedLibrary& library_;
  std::string missing_;
};

/// A started GPU runtime that sees at least one device, and its compiler.
struct Runtime {
  /// Fault::not_found if there is no such file.
  static Result<Runtime> open_hip(const std::string& path);
  static Result<Runtime> open_cuda(const std::vector<std::string>& python_environments);

  /// Turns a call's result into "cannot <action>: <the runtime's name for the error>".
  Status check(int result, std::string_view action) const;

  std::string name;  ///< "HIP" or "CUDA".
  std::string path;
  RuntimeCalls calls;
  Compiler compiler;
  int version = 0;  ///< Higher in a later release. HIP's is also its hipRTC's, which tells none of its own.
  std::vector<std::string> blas_candidates;
  std::vector<RuntimeDevice> devices;
};

/// Finds a card's place among the runtime's devices, whose order is not the daemon's. If either side lacks a PCI
/// address, it matches only if the runtime has one device and the card is `alone`: the box's only one of its vendor.
Result<std::size_t> match_device(const std::vector<RuntimeDevice>& devices, std::string_view pci_address, bool alone);

}  // namespace gpuwatt::loadgen
