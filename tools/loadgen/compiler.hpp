#pragma once

#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/shared_library.hpp"

namespace gpuwatt::loadgen {

/// hipRTC or NVRTC, whose calls differ only in name. Neither needs a GPU.
class Compiler {
 public:
  /// Loads the compiler's back end from the runtime's folder. Call it before that runtime is loaded: both ask for
  /// libamd_comgr.so.N by name, which a wheel's file lacks, and hipRTC crashes if it gets none.
  static void load_comgr(const std::string& runtime_path);

  /// The hipRTC that belongs to the HIP runtime at `runtime_path`: the one beside it, or inside it before ROCm 6.
  static Result<Compiler> open_hiprtc(const std::string& runtime_path);

  /// An NVRTC whose code a driver for CUDA `driver_major` can load, from a Python environment or the system.
  static Result<Compiler> open_nvrtc(const std::vector<std::string>& python_environments, int driver_major);

  const std::string& path() const { return path_; }

  /// Machine code for `architecture`. An error holds the compiler's messages.
  Result<std::string> compile(const std::string& source, const std::string& architecture) const;

 private:
  using Program = void*;

  Compiler() = default;
  static Result<Compiler> bind(const SharedLibrary& library, const std::string& prefix, const std::string& product);

  std::string path_;
  std::vector<std::string> options_;
  int (*create_)(Program*, const char*, const char*, int, const char**, const char**) = nullptr;
  int (*compile_)(Program, int, const char**) = nullptr;
  int (*destroy_)(Program*) = nullptr;
  int (*log_size_)(Program, std::size_t*) = nullptr;
  int (*log_)(Program, char*) = nullptr;
  int (*code_size_)(Program, std::size_t*) = nullptr;
  int (*code_)(Program, char*) = nullptr;
};

}  // namespace gpuwatt::loadgen
