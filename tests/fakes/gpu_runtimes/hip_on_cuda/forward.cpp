// A libamdhip64 that forwards to NVIDIA's driver and NVRTC, so that the HIP binding can be run on a real GPU where
// there is no AMD card: gpuwatt load --hip-library build/tests/hip_on_cuda/libamdhip64.so

#include <dlfcn.h>

#include <cstddef>
#include <cstdio>
#include <string_view>
#include <vector>

namespace {

constexpr int kHipErrorInvalidValue = 1;
constexpr int kHipErrorInsufficientDriver = 35;

void* nvidia_symbol(std::string_view name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  static void* const compiler = dlopen("libnvrtc.so", RTLD_NOW);
  void* const library = name.starts_with("cu") ? driver : compiler;
  return library == nullptr ? nullptr : dlsym(library, name.data());
}

/// The error numbers that matter are the same in both.
template <typename... Arguments>
int forward_to(const char* name, Arguments... arguments) {
  auto* const function = reinterpret_cast<int (*)(Arguments...)>(nvidia_symbol(name));
  return function == nullptr ? kHipErrorInsufficientDriver : function(arguments...);
}

}  // namespace

// clang-format off
extern "C" {

int hipInit(unsigned flags) { return forward_to("cuInit", flags); }
int hipGetDeviceCount(int* count) { return forward_to("cuDeviceGetCount", count); }
int hipDeviceGet(int* device, int index) { return forward_to("cuDeviceGet", device, index); }
int hipDeviceGetName(char* name, int size, int device) { return forward_to("cuDeviceGetName", name, size, device); }
int hipDeviceGetPCIBusId(char* id, int size, int device) { return forward_to("cuDeviceGetPCIBusId", id, size, device); }
int hipSetDeviceFlags(unsigned flags) { return forward_to("cuCtxSetFlags", flags); }
int hipMemGetInfo(std::size_t* free, std::size_t* total) { return forward_to("cuMemGetInfo_v2", free, total); }
int hipMalloc(void** address, std::size_t bytes) { return forward_to("cuMemAlloc_v2", address, bytes); }
int hipFree(void* address) { return forward_to("cuMemFree_v2", address); }
int hipMemsetD32(void* to, int word, std::size_t words) { return forward_to("cuMemsetD32_v2", to, word, words); }
int hipMemcpyDtoH(void* to, void* from, std::size_t bytes) { return forward_to("cuMemcpyDtoH_v2", to, from, bytes); }
int hipModuleLoadData(void** module, const void* code) { return forward_to("cuModuleLoadData", module, code); }
int hipModuleUnload(void* module) { return forward_to("cuModuleUnload", module); }
int hipDeviceSynchronize() { return forward_to("cuCtxSynchronize"); }
int hiprtcDestroyProgram(void** program) { return forward_to("nvrtcDestroyProgram", program); }
int hiprtcGetProgramLogSize(void* program, std::size_t* n) { return forward_to("nvrtcGetProgramLogSize", program, n); }
int hiprtcGetProgramLog(void* program, char* log) { return forward_to("nvrtcGetProgramLog", program, log); }
int hiprtcGetCodeSize(void* program, std::size_t* size) { return forward_to("nvrtcGetCUBINSize", program, size); }
int hiprtcGetCode(void* program, char* code) { return forward_to("nvrtcGetCUBIN", program, code); }
// clang-format on

const char* hipGetErrorName(int error) {
  const char* name = "hipErrorInsufficientDriver";
  forward_to("cuGetErrorName", error, &name);
  return name;
}

int hipSetDevice(int device) {
  void* context = nullptr;
  const int result = forward_to("cuDevicePrimaryCtxRetain", &context, device);
  return result != 0 ? result : forward_to("cuCtxSetCurrent", context);
}

/// The multiprocessor count, and the most shared memory of a block.
int hipDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute != 63 && attribute != 74) return kHipErrorInvalidValue;
  return forward_to("cuDeviceGetAttribute", value, attribute == 63 ? 16 : 97, device);
}

/// Only gcnArchName is filled in.
int hipGetDevicePropertiesR0600(char* properties, int device) {
  int major = 0;
  int minor = 0;
  forward_to("cuDeviceGetAttribute", &major, 75, device);
  const int result = forward_to("cuDeviceGetAttribute", &minor, 76, device);
  std::snprintf(properties + 1160, 256, "sm_%d%d", major, minor);
  return result;
}

int hipModuleGetFunction(void** function, void* module, const char* name) {
  return forward_to("cuModuleGetFunction", function, module, name);
}

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** arguments,
                          void** extra) {
  // Unlike HIP, CUDA must be asked for more than 48 KiB.
  if (shared_bytes > 0) forward_to("cuFuncSetAttribute", function, 8, shared_bytes);
  return forward_to("cuLaunchKernel", function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                    arguments, extra);
}

int hiprtcCreateProgram(void** program, const char* source, const char* name, int headers, const char** texts,
                        const char** names) {
  return forward_to("nvrtcCreateProgram", program, source, name, headers, texts, names);
}

int hiprtcCompileProgram(void* program, int count, const char** options) {
  std::vector<const char*> kept(options, options + count);
  std::erase_if(kept, [](std::string_view option) { return option.starts_with("-O"); });
  return forward_to("nvrtcCompileProgram", program, static_cast<int>(kept.size()), kept.data());
}

}  // extern "C"
