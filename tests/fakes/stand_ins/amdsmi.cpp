// Stands in for the libamd_smi of rocdxg-amd-smi-lib. Offsets are those of ROCm 7's amdsmi.h. Each GPU has a socket
// of its own, and a handle is the GPU's number plus one.

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tests/fakes/stand_ins/script.hpp"

namespace {

using stand_in::put;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr int kNotSupported = 2;
constexpr int kNotInitialized = 32;
bool initialized = false;

struct Call : stand_in::Script {
  Call(const char* function, long handle) : Script("amdsmi", function), gpu(handle - 1) {}
  long long value(const char* key, long long fallback) const { return number(gpu, key, fallback); }
  int result() const { return initialized ? status() : kNotInitialized; }

  long gpu;
};

}  // namespace

extern "C" int amdsmi_init(U64 /*flags*/) {
  const Call call("amdsmi_init", 1);
  initialized = call.status() == 0;
  return call.status();
}

extern "C" int amdsmi_get_socket_handles(U32* count, long* sockets) {
  const Call call("amdsmi_get_socket_handles", 1);
  *count = sockets == nullptr ? call.gpus() : std::min<U32>(*count, call.gpus());
  for (U32 socket = 0; sockets != nullptr && socket < *count; ++socket) sockets[socket] = socket + 1;
  return call.result();
}

extern "C" int amdsmi_get_processor_handles(long socket, U32* count, long* gpus) {
  *count = gpus == nullptr ? 1 : std::min<U32>(*count, 1);
  if (gpus != nullptr && *count == 1) *gpus = socket;
  return Call("amdsmi_get_processor_handles", socket).result();
}

extern "C" int amdsmi_get_gpu_device_bdf(long gpu, U64* address) {
  const Call call("amdsmi_get_gpu_device_bdf", gpu);
  *address = call.value("bus", 3 + call.gpu) << 8;
  return call.result();
}

extern "C" int amdsmi_get_gpu_asic_info(long gpu, char* info) {
  const Call call("amdsmi_get_gpu_asic_info", gpu);
  std::memset(info, 0, 896);
  call.text(call.gpu, "name", stand_in::kRadeonName).copy(info, 255);
  return call.result();
}

extern "C" int amdsmi_get_gpu_id(long gpu, std::uint16_t* id) {
  const Call call("amdsmi_get_gpu_id", gpu);
  *id = call.value("device", 0x7551);
  return call.result();
}

// The average is never given.
extern "C" int amdsmi_get_power_info(long gpu, void* info) {
  const Call call("amdsmi_get_power_info", gpu);
  std::memset(info, 0xff, 44);
  put<U64>(info, 0, static_cast<U32>(call.value("watts", 209)));
  put<U32>(info, 8, call.value("watts", 209));
  put<U64>(info, 16, call.value("millivolts", 950));
  put<U32>(info, 40, 300);
  return call.result();
}

extern "C" int amdsmi_get_gpu_activity(long gpu, U32* usage) {
  const Call call("amdsmi_get_gpu_activity", gpu);
  usage[0] = call.value("busy", 97);
  usage[1] = call.value("memory_busy", 61);
  return call.result();
}

extern "C" int amdsmi_get_temp_metric(long gpu, U32 sensor, U32 metric, std::int64_t* celsius) {
  const Call call("amdsmi_get_temp_metric", gpu);
  if (sensor > 2 || metric != 0) return kNotSupported;
  const long long readings[] = {call.value("edge", 56), call.value("junction", 70), call.value("memory_celsius", 58)};
  *celsius = readings[sensor];
  return call.result();
}

extern "C" int amdsmi_get_clock_info(long gpu, U32 clock, U32* info) {
  const Call call("amdsmi_get_clock_info", gpu);
  if (clock != 0 && clock != 4) return kNotSupported;
  std::memset(info, 0, 32);
  info[0] = clock == 0 ? call.value("core_mhz", 2688) : call.value("memory_mhz", 1258);
  return call.result();
}

extern "C" int amdsmi_get_gpu_fan_speed(long gpu, U32 /*fan*/, std::int64_t* speed) {
  const Call call("amdsmi_get_gpu_fan_speed", gpu);
  *speed = call.value("fan_percent", 32) * call.value("max_fan_speed", 255) / 100;
  return call.result();
}

// In ROCm's own library it is 100 under WSL.
extern "C" int amdsmi_get_gpu_fan_speed_max(long gpu, U32 /*fan*/, U64* speed) {
  const Call call("amdsmi_get_gpu_fan_speed_max", gpu);
  *speed = call.value("max_fan_speed", 255);
  return call.result();
}

extern "C" int amdsmi_get_gpu_vram_usage(long gpu, U32* usage) {
  const Call call("amdsmi_get_gpu_vram_usage", gpu);
  usage[0] = call.value("total_mib", 32624);
  usage[1] = call.value("used_mib", 18000);
  return call.result();
}
