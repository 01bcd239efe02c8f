// A libamdhip64 whose GPUs are the CPU, running the real kernels lane by lane. The environment sets it up:
//   HIP_ON_CPU_DEVICES   "ADDRESS=ARCHITECTURE,...", by default "0000:03:00.0=gfx1201"
//   HIP_ON_CPU_FREE_KIB  free memory, by default enough for the smallest products
//   HIP_ON_CPU_FAULT     "compiler" or "units": matrix instructions do not compile, or give wrong results
//                        "compiler-abort": they abort the compiler, as an error in LLVM's back end does
//                        "start-crash": hipInit dies of SIGSEGV
//                        "bit": from the fourth launch on, one bit of each output is wrong
//                        "lost": from then on nothing is written
//                        "hang": from then on launches never finish
// It is ROCm 7 if its file is named so, and otherwise ROCm 6.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <vector>

#include "tests/fakes/gpu_runtimes/hip_on_cpu/kernels.hpp"
#include "tests/fakes/gpu_runtimes/hip_on_cpu/lanes.hpp"

namespace {

constexpr int kInvalidValue = 1;
constexpr int kNoDevice = 100;
constexpr int kNotFound = 500;
constexpr int kSoundLaunches = 3;

int launches = 0;  ///< Of the kernels that are measured, since a device was chosen.

std::string setting(const char* name, const char* fallback = "") {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

bool has_fault(const char* name) {
  return setting("HIP_ON_CPU_FAULT") == name;
}

struct CpuDevice {
  std::string address, architecture;
};

std::vector<CpuDevice> cpu_devices() {
  std::istringstream list(setting("HIP_ON_CPU_DEVICES", "0000:03:00.0=gfx1201"));
  std::vector<CpuDevice> devices;
  for (CpuDevice d; std::getline(list, d.address, '=') && std::getline(list, d.architecture, ',');)
    devices.push_back(d);
  return devices;
}

int give_text(char* to, int size, const std::string& text) {
  std::snprintf(to, size, "%s", text.c_str());
  return 0;
}

template <typename T>
int give(T* to, std::type_identity_t<T> value) {
  *to = value;
  return 0;
}

/// The "machine code" is the name of the units that the source asks for.
struct CpuProgram {
  std::string units;
};

}  // namespace

// clang-format off
extern "C" {

int hipGetDeviceCount(int* count) { return give(count, static_cast<int>(cpu_devices().size())); }
int hipDeviceGet(int* device, int index) { return give(device, index); }
int hipDeviceGetName(char* name, int size, int /*device*/) { return give_text(name, size, "Emulated GPU"); }
int hipDeviceGetPCIBusId(char* id, int size, int device) { return give_text(id, size, cpu_devices()[device].address); }
int hipDeviceGetAttribute(int* value, int attribute, int /*device*/) { return give(value, attribute == 63 ? 1 : 65536); }
int hipSetDevice(int /*device*/) { return give(&launches, 0); }
int hipSetDeviceFlags(unsigned /*flags*/) { return 0; }
const char* hipGetErrorName(int error) { return error == kNoDevice ? "hipErrorNoDevice" : "hipErrorUnknown"; }
int hipMalloc(void** address, std::size_t bytes) { return give(address, std::malloc(bytes)); }
int hipFree(void* address) { std::free(address); return 0; }
int hipMemsetD32(int* to, int word, std::size_t words) { std::fill_n(to, words, word); return 0; }
int hipMemcpyDtoH(void* to, void* from, std::size_t bytes) { std::memcpy(to, from, bytes); return 0; }
int hipModuleLoadData(CpuProgram** module, const char* code) { return give(module, new CpuProgram{code}); }
int hipModuleUnload(CpuProgram* module) { delete module; return 0; }
int hiprtcDestroyProgram(CpuProgram** program) { delete *program; return 0; }
int hiprtcGetProgramLogSize(CpuProgram* /*program*/, std::size_t* size) { return give(size, 64); }
int hiprtcGetProgramLog(CpuProgram* /*program*/, char* log) { return give_text(log, 64, "error: unknown builtin"); }
int hiprtcGetCodeSize(CpuProgram* /*program*/, std::size_t* size) { return give(size, 64); }
int hiprtcGetCode(CpuProgram* program, char* code) { return give_text(code, 64, program->units); }
// clang-format on

int hipInit(unsigned /*flags*/) {
  if (has_fault("start-crash")) std::raise(SIGSEGV);
  return cpu_devices().empty() ? kNoDevice : 0;
}

int hipRuntimeGetVersion(int* version) {
  Dl_info self{};
  dladdr(&launches, &self);
  return give(version, std::string_view(self.dli_fname).ends_with(".so.7") ? 70226015 : 60342134);
}

/// ROCm 5's layout. Only gcnArchName is filled in.
int hipGetDeviceProperties(char* properties, int device) {
  return give_text(properties + 396, 256, cpu_devices()[device].architecture);
}

int hipMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  *free_bytes = *total_bytes = std::stoul(setting("HIP_ON_CPU_FREE_KIB", "600")) * 1024;
  return 0;
}

int hiprtcCreateProgram(CpuProgram** program, const char* source, const char* /*name*/, int /*headers*/,
                        const char** /*texts*/, const char** /*names*/) {
  const char* const rdna = std::strstr(source, "#define GPUWATT_RDNA4") != nullptr ? "rdna4" : "rdna3";
  return give(program, new CpuProgram{std::strstr(source, "__builtin_amdgcn_wmma") != nullptr ? rdna : "portable"});
}

int hiprtcCompileProgram(CpuProgram* program, int /*count*/, const char** /*options*/) {
  if (has_fault("compiler-abort") && program->units != "portable") {
    std::fputs("LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.wmma.f32.16x16x16.bf16\n", stderr);
    std::abort();
  }
  return has_fault("compiler") && program->units != "portable" ? 6 : 0;
}

int hipModuleGetFunction(const emulated::Kernel** function, CpuProgram* module, const char* name) {
  *function = emulated::find_kernel(std::strcmp(name, "matrix") == 0 ? "matrix-" + module->units : name);
  return *function != nullptr ? 0 : kNotFound;
}

int hipModuleLaunchKernel(const emulated::Kernel* function, unsigned blocks, unsigned /*grid_y*/, unsigned /*grid_z*/,
                          unsigned /*threads*/, unsigned /*block_y*/, unsigned /*block_z*/, unsigned shared_bytes,
                          void* /*stream*/, void** arguments, void** /*extra*/) {
  if (blocks == 0 || shared_bytes > 65536) return kInvalidValue;
  const bool measured = function != emulated::find_kernel("fill") && function != emulated::find_kernel("summarize");
  const bool failing = measured && ++launches > kSoundLaunches;
  if (failing && has_fault("lost")) return 0;
  emulated::gridDim.x = blocks;
  for (auto& block = emulated::blockIdx.x = 0; block < blocks; ++block) (*function)(arguments);

  auto* const out = *static_cast<unsigned short**>(arguments[1]);
  if (failing && has_fault("bit")) out[12345] ^= 1;
  if (has_fault("units") && shared_bytes > 0 && function != emulated::find_kernel("matrix-portable")) {
    std::reverse(out, out + 32768);
  }
  return 0;
}

int hipDeviceSynchronize() {
  while (launches > kSoundLaunches && has_fault("hang")) pause();
  return 0;
}

}  // extern "C"
