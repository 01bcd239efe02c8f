#include "tools/loadgen/compiler.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "tools/loadgen/locations.hpp"

namespace gpuwatt::loadgen {
namespace {

constexpr std::size_t kMaxLogBytes = 400;

}  // namespace

Result<Compiler> Compiler::bind(const SharedLibrary& library, const std::string& prefix, const std::string& product) {
  Compiler compiler;
  compiler.path_ = library.path();
  compiler.options_ = {"-std=c++17"};
  const auto need = [&](const std::string& name, auto& call) { return library.bind((prefix + name).c_str(), call); };
  if (need("CreateProgram", compiler.create_) && need("CompileProgram", compiler.compile_) &&
      need("DestroyProgram", compiler.destroy_) && need("GetProgramLogSize", compiler.log_size_) &&
      need("GetProgramLog", compiler.log_) && need("Get" + product + "Size", compiler.code_size_) &&
      need("Get" + product, compiler.code_)) {
    return compiler;
  }
  return Error{Fault::not_supported, fmt::format("{} lacks the {} calls", library.path(), prefix)};
}

void Compiler::load_comgr(const std::string& runtime_path) {
  preload_beside(runtime_path, "libamd_comgr.so");
}

Result<Compiler> Compiler::open_hiprtc(const std::string& runtime_path) {
  auto candidates = libraries_beside(runtime_path, "libhiprtc.so");
  candidates.push_back(runtime_path);
  const auto library = SharedLibrary::open(candidates);
  if (!library) return library.error();
  auto compiler = bind(*library, "hiprtc", "Code");
  if (!compiler) {
    return Error{
        Fault::not_supported,
        fmt::format("found no libhiprtc that loads beside {}; the kernels are compiled with it", runtime_path)};
  }
  compiler->options_.emplace_back("-O3");
  return compiler;
}

Result<Compiler> Compiler::open_nvrtc(const std::vector<std::string>& python_environments, int driver_major) {
  for (int major = driver_major; major >= kOldestCuda; --major) {
    const auto soname = major == kOldestCuda ? "libnvrtc.so.11.2" : fmt::format("libnvrtc.so.{}", major);
    const auto library = SharedLibrary::open(cuda_candidates(python_environments, major, "cuda_nvrtc", soname));
    if (!library && library.error().fault == Fault::not_found) continue;
    if (!library) return library.error();
    preload_beside(library->path(), fmt::format("libnvrtc-builtins.so.{}", major));
    return bind(*library, "nvrtc", "CUBIN");
  }
  return Error{Fault::not_supported,
               fmt::format("found no libnvrtc for CUDA {} or older; install the CUDA toolkit, or name a Python "
                           "environment that has PyTorch with --python",
                           driver_major)};
}

Result<std::string> Compiler::compile(const std::string& source, const std::string& architecture) const {
  Program program = nullptr;
  if (const int code = create_(&program, source.c_str(), "gpuwatt.hip", 0, nullptr, nullptr); code != 0) {
    return Error{Fault::driver, fmt::format("{} cannot start a program (error {})", path_, code)};
  }
  const auto target = "--gpu-architecture=" + architecture;
  std::vector<const char*> options{target.c_str()};
  for (const auto& option : options_) options.push_back(option.c_str());
  const int code = compile_(program, static_cast<int>(options.size()), options.data());

  std::string result;
  if (std::size_t size = 0; (code == 0 ? code_size_ : log_size_)(program, &size) == 0 && size > 0) {
    result.resize(size);
    if ((code == 0 ? code_ : log_)(program, result.data()) != 0) result.clear();
  }
  destroy_(&program);
  if (code == 0 && !result.empty()) return result;
  std::string log(trim(result).substr(0, kMaxLogBytes));
  std::ranges::replace(log, '\n', ' ');
  return Error{Fault::driver, fmt::format("{} cannot compile for {} (error {}); is it older than the card? {}", path_,
                                          architecture, code, log)};
}

}  // namespace gpuwatt::loadgen
