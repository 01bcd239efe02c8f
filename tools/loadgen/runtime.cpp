#include "tools/loadgen/runtime.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "collectors/device.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/loadgen/locations.hpp"

namespace gpuwatt::loadgen {
namespace {

/// Wait for the GPU asleep. By default both runtimes spin, which heats the box and takes a core from other work.
constexpr unsigned kBlockingSync = 4;

int version_from(const SharedLibrary& library, const char* call) {
  int version = 0;
  if (int (*get)(int*) = nullptr; library.bind(call, get)) get(&version);
  return version;
}

RuntimeCalls bind_common_calls(Binder& binder, bool hip) {
  RuntimeCalls calls{};
  const auto bind = [&](auto& call, const char* in_hip, const char* in_cuda) { binder(hip ? in_hip : in_cuda, call); };
  bind(calls.init, "hipInit", "cuInit");
  bind(calls.device_count, "hipGetDeviceCount", "cuDeviceGetCount");
  bind(calls.device_at, "hipDeviceGet", "cuDeviceGet");
  bind(calls.device_name, "hipDeviceGetName", "cuDeviceGetName");
  bind(calls.device_pci_address, "hipDeviceGetPCIBusId", "cuDeviceGetPCIBusId");
  bind(calls.device_attribute, "hipDeviceGetAttribute", "cuDeviceGetAttribute");
  bind(calls.memory_info, "hipMemGetInfo", "cuMemGetInfo_v2");
  bind(calls.allocate, "hipMalloc", "cuMemAlloc_v2");
  bind(calls.release, "hipFree", "cuMemFree_v2");
  bind(calls.set_words, "hipMemsetD32", "cuMemsetD32_v2");
  bind(calls.download, "hipMemcpyDtoH", "cuMemcpyDtoH_v2");
  bind(calls.load_module, "hipModuleLoadData", "cuModuleLoadData");
  bind(calls.unload_module, "hipModuleUnload", "cuModuleUnload");
  bind(calls.find_function, "hipModuleGetFunction", "cuModuleGetFunction");
  bind(calls.launch, "hipModuleLaunchKernel", "cuLaunchKernel");
  bind(calls.synchronize, "hipDeviceSynchronize", "cuCtxSynchronize");
  return calls;
}

Result<RuntimeCalls> bind_hip_calls(const SharedLibrary& library) {
  Binder bind(library);
  auto calls = bind_common_calls(bind, true);
  int (*set_device)(int) = nullptr;
  int (*set_flags)(unsigned) = nullptr;
  const char* (*error_name)(int) = nullptr;
  bind("hipSetDevice", set_device);
  bind("hipSetDeviceFlags", set_flags);
  bind("hipGetErrorName", error_name);

  // hipDeviceProp_t was laid out anew in ROCm 6, under a new symbol.
  int (*properties)(void*, int) = nullptr;
  const std::size_t architecture_offset = library.bind("hipGetDevicePropertiesR0600", properties) ? 1160 : 396;
  if (properties == nullptr) bind("hipGetDeviceProperties", properties);
  if (auto bound = bind.status(); !bound) return bound.error();

  calls.processors_attribute = 63;    // hipDeviceAttributeMultiprocessorCount
  calls.shared_bytes_attribute = 74;  // hipDeviceAttributeMaxSharedMemoryPerBlock
  calls.architecture = [=](int device, std::string& name) {
    alignas(8) std::array<char, 4096> bytes{};
    const int result = properties(bytes.data(), device);
    name = &bytes[architecture_offset];
    return result;
  };
  calls.make_current = [=](int device) {
    const int result = set_device(device);
    if (result == 0) set_flags(kBlockingSync);
    return result;
  };
  calls.allow_shared_bytes = [](void*, int) { return 0; };
  calls.error_name = error_name;
  return calls;
}

Result<RuntimeCalls> bind_cuda_calls(const SharedLibrary& library) {
  Binder bind(library);
  auto calls = bind_common_calls(bind, false);
  int (*set_flags)(int, unsigned) = nullptr;
  int (*retain_context)(void**, int) = nullptr;
  int (*set_context)(void*) = nullptr;
  int (*set_function_attribute)(void*, int, int) = nullptr;
  int (*error_name)(int, const char**) = nullptr;
  bind("cuDevicePrimaryCtxSetFlags_v2", set_flags);
  bind("cuDevicePrimaryCtxRetain", retain_context);
  bind("cuCtxSetCurrent", set_context);
  bind("cuFuncSetAttribute", set_function_attribute);
  bind("cuGetErrorName", error_name);
  if (auto bound = bind.status(); !bound) return bound.error();

  calls.processors_attribute = 16;    // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
  calls.shared_bytes_attribute = 97;  // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
  calls.architecture = [attribute = calls.device_attribute](int device, std::string& name) {
    int major = 0;
    int minor = 0;
    attribute(&major, 75, device);  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, then MINOR
    const int result = attribute(&minor, 76, device);
    name = fmt::format("sm_{}{}", major, minor);
    return result;
  };
  calls.make_current = [=](int device) {
    set_flags(device, kBlockingSync);
    void* context = nullptr;
    const int result = retain_context(&context, device);
    return result != 0 ? result : set_context(context);
  };
  calls.allow_shared_bytes = [=](void* function, int bytes) {
    return set_function_attribute(function, 8, bytes);  // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
  };
  calls.error_name = [=](int error) {
    const char* name = nullptr;
    error_name(error, &name);
    return name;
  };
  return calls;
}

/// As sysfs writes it. No GPU is the host bridge, so an address of zeros means unknown.
std::string canonical_pci_address(std::string_view text) {
  const auto parts = split(text.substr(0, text.find('.')), ':');
  if (parts.size() != 3) return {};
  const auto domain = parse_integer(parts[0], 16);
  const auto bus = parse_integer(parts[1], 16);
  const auto slot = parse_integer(parts[2], 16);
  if (!domain || !bus || !slot || (*domain | *bus | *slot) == 0) return {};
  const auto function = parse_integer(text.substr(text.find('.') + 1), 16).value_or(0);
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *domain, *bus, *slot, function);
}

Result<RuntimeDevice> describe_device(const Runtime& runtime, int index) {
  const auto& calls = runtime.calls;
  RuntimeDevice device;
  std::array<char, 256> name{};
  std::array<char, 64> address{};
  int result = calls.device_at(&device.index, index);
  if (result == 0) result = calls.device_name(name.data(), name.size() - 1, device.index);
  if (result == 0) result = calls.device_attribute(&device.processors, calls.processors_attribute, device.index);
  if (result == 0) result = calls.device_attribute(&device.shared_bytes, calls.shared_bytes_attribute, device.index);
  if (result == 0) result = calls.architecture(device.index, device.architecture);
  if (auto read = runtime.check(result, fmt::format("describe {} device {}", runtime.name, index)); !read) {
    return read.error();
  }
  if (calls.device_pci_address(address.data(), address.size() - 1, device.index) == 0) {
    device.pci_address = canonical_pci_address(address.data());
  }
  device.name = printable(name.data());
  return device;
}

Result<Runtime> start_runtime(Runtime runtime, std::string_view advice) {
  int count = 0;
  int result = runtime.calls.init(0);
  if (result == 0) result = runtime.calls.device_count(&count);
  if (result != 0 || count <= 0) {
    const auto started = runtime.check(result, "start it");
    return Error{Fault::not_supported, fmt::format("{} sees no GPU{}; {}", runtime.path,
                                                   started ? "" : " (" + started.error().message() + ")", advice)};
  }
  for (int index = 0; index < count; ++index) {
    auto device = describe_device(runtime, index);
    if (!device) return device.error();
    runtime.devices.push_back(*std::move(device));
  }
  return runtime;
}

}  // namespace

Status Binder::status() const {
  if (missing_.empty()) return {};
  return Error{Fault::not_supported, fmt::format("{} has no {}", library_.path(), missing_)};
}

Result<Runtime> Runtime::open_hip(const std::string& path) {
  // From ROCm 7.1 the runtime looks for WSL's GPUs only if told to.
  if (under_wsl()) ::setenv("HSA_ENABLE_DXG_DETECTION", "1", 0);
  Compiler::load_comgr(path);
  const auto library = SharedLibrary::open({path});
  if (!library) return library.error();
  auto calls = bind_hip_calls(*library);
  if (!calls) return calls.error();
  auto compiler = Compiler::open_hiprtc(library->path());
  if (!compiler) return compiler.error();
  return start_runtime({"HIP", library->path(), *std::move(calls), *std::move(compiler),
                        version_from(*library, "hipRuntimeGetVersion"), rocblas_candidates(library->path())},
                       "is this user in the groups render and video, and is HIP_VISIBLE_DEVICES right?");
}

Result<Runtime> Runtime::open_cuda(const std::vector<std::string>& python_environments) {
  const auto library = SharedLibrary::open({"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"});
  if (!library && library.error().fault == Fault::not_found) {
    return Error{Fault::not_supported, "found no NVIDIA driver (libcuda.so.1)"};
  }
  if (!library) return library.error();
  auto calls = bind_cuda_calls(*library);
  if (!calls) return calls.error();
  const int version = version_from(*library, "cuDriverGetVersion");
  std::vector<std::string> cublas;
  for (int major = version / 1000; major >= kOldestCuda; --major) {
    const auto paths = cuda_candidates(python_environments, major, "cublas", fmt::format("libcublas.so.{}", major));
    cublas.insert(cublas.end(), paths.begin(), paths.end());
  }
  auto compiler = Compiler::open_nvrtc(python_environments, version / 1000);
  if (!compiler) return compiler.error();
  return start_runtime({"CUDA", library->path(), *std::move(calls), *std::move(compiler), version, cublas},
                       "is CUDA_VISIBLE_DEVICES right?");
}

Status Runtime::check(int result, std::string_view action) const {
  if (result == 0) return {};
  const char* const error = calls.error_name(result);
  return Error{Fault::driver, fmt::format("cannot {}: {} ({})", action, error != nullptr ? error : "error", result)};
}

Result<std::size_t> match_device(const std::vector<RuntimeDevice>& devices, std::string_view pci_address, bool alone) {
  const auto wanted = canonical_pci_address(pci_address);
  std::string seen;
  for (const auto& device : devices) {
    if (!wanted.empty() && device.pci_address == wanted) return &device - devices.data();
    seen += fmt::format("{}{} at {}", seen.empty() ? "" : ", ", device.name,
                        device.pci_address.empty() ? "an unknown address" : device.pci_address);
  }
  if (alone && devices.size() == 1 && (wanted.empty() || devices.front().pci_address.empty())) return 0;
  return Error{Fault::not_supported,
               fmt::format("cannot find the card at {} among the runtime's devices: {}. HIP_VISIBLE_DEVICES, "
                           "ROCR_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES may hide it",
                           wanted.empty() ? "an unknown address" : wanted, seen)};
}

}  // namespace gpuwatt::loadgen
