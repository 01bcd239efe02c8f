// Stands in for libamdhip64. It is compiled against the real headers, which fix its signatures, layouts and constants.

#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/fakes/stand_ins/script.hpp"

namespace {

struct Call : stand_in::Script {
  explicit Call(const char* function) : Script("hip", function) {}
  hipError_t error() const { return static_cast<hipError_t>(status()); }
  std::string architecture(int device) const { return text(device, "architecture", "gfx1201:xnack-"); }
};

thread_local int current_device = 0;

}  // namespace

hipError_t hipInit(unsigned /*flags*/) {
  const Call call("hipInit");
  // The parent sets this variable under WSL. "spins=0" stands for a ROCm that has the fix.
  if (call.status() == 0 && std::getenv("HSA_ENABLE_DXG_DETECTION") != nullptr && call.number(0, "spins", 1) != 0)
    Call::spin();
  return call.error();
}

hipError_t hipGetDeviceCount(int* count) {
  const Call call("hipGetDeviceCount");
  const bool blind =
      call.number(0, "needs_dxg_detection", 0) != 0 && std::getenv("HSA_ENABLE_DXG_DETECTION") == nullptr;
  *count = blind || std::getenv("HIP_VISIBLE_DEVICES") != nullptr ? 0 : call.gpus();
  return *count == 0 ? hipErrorNoDevice : call.error();
}

hipError_t hipSetDevice(int device) {
  current_device = device;
  return Call("hipSetDevice").error();
}

hipError_t hipDeviceGetName(char* name, int len, hipDevice_t device) {
  const Call call("hipDeviceGetName");
  std::snprintf(name, len, "%s", call.text(device, "name", stand_in::kRadeonName).c_str());
  return call.error();
}

#ifndef WITHOUT_MEMORY
hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  const Call call("hipMemGetInfo");
  *total = call.number(current_device, "total_mib", 32624) * stand_in::kMebibyte;
  *free = *total - call.number(current_device, "used_mib", 18000) * stand_in::kMebibyte;
  *free = call.number(current_device, "free_bytes", static_cast<long long>(*free));
  return call.error();
}
#endif

#ifndef WITHOUT_EXTRAS
hipError_t hipRuntimeGetVersion(int* version) {
  *version = 70226015;
  return Call("hipRuntimeGetVersion").error();
}

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorNoDevice ? "hipErrorNoDevice" : "hipErrorUnknown";
}

hipError_t hipDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  const Call call("hipDeviceGetPCIBusId");
  std::snprintf(pciBusId, len, "0000:%02llx:00.0", call.number(device, "bus", 3 + device));
  return call.error();
}

hipError_t hipDeviceGetAttribute(int* pi, hipDeviceAttribute_t attr, int deviceId) {
  const Call call("hipDeviceGetAttribute");
  if (attr != hipDeviceAttributeMultiprocessorCount && attr != hipDeviceAttributeIntegrated) {
    return hipErrorInvalidValue;
  }
  *pi = attr == hipDeviceAttributeIntegrated ? 0 : static_cast<int>(call.number(deviceId, "multiprocessors", 32));
  return call.error();
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  const Call call("hipDeviceGetUuid");
  const auto digits = call.text(device, "uuid", "XX");
  *uuid = {};
  digits.copy(uuid->bytes, sizeof uuid->bytes);
  return call.error();
}

// HIP 6's headers rename this to hipGetDevicePropertiesR0600.
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  const Call call("hipGetDeviceProperties");
  *properties = {};
  call.architecture(device).copy(properties->gcnArchName, sizeof properties->gcnArchName - 1);
#if HIP_VERSION_MAJOR >= 6
  stand_in::put<long long>(properties->luid, 0, call.number(device, "luid", 0x1000 + device));
#endif
  return call.error();
}

#if defined(WITH_R0600) && HIP_VERSION_MAJOR < 6
// Older headers lack the new layout, so here it is filled by offset.
extern "C" hipError_t hipGetDevicePropertiesR0600(char* properties, int device) {
  const Call call("hipGetDevicePropertiesR0600");
  std::memset(properties, 0, 1472);
  stand_in::put<long long>(properties, 272, call.number(device, "luid", 0x1000 + device));
  call.architecture(device).copy(properties + 1160, 255);
  return call.error();
}
#endif
#endif

// Here so that a call would show in the log.
hipError_t hipStreamCreate(hipStream_t* /*stream*/) {
  return Call("hipStreamCreate").error();
}

hipError_t hipMalloc(void** /*pointer*/, size_t /*size*/) {
  return Call("hipMalloc").error();
}
