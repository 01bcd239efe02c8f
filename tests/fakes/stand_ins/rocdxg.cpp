// Stands in for librocdxg. Node 0 is the CPU. Offsets are those of hsakmttypes.h and rocdxg_smi.h.

#include <cstdint>
#include <cstring>

#include "tests/fakes/stand_ins/script.hpp"

using stand_in::put;
using stand_in::Script;
using U32 = std::uint32_t;

extern "C" int hsaKmtOpenKFD() {
  return Script("rocdxg", "hsaKmtOpenKFD").status();
}

extern "C" int hsaKmtAcquireSystemProperties(void* system) {
  const Script script("rocdxg", "hsaKmtAcquireSystemProperties");
  put<U32>(system, 0, 1 + script.gpus());
  return script.status();
}

extern "C" int hsaKmtGetNodeProperties(U32 node, void* properties) {
  const Script script("rocdxg", "hsaKmtGetNodeProperties");
  std::memset(properties, 0, 392);
  put<U32>(properties, node == 0 ? 0 : 4, 128);
  if (node == 0) return script.status();
  const long gpu = node - 1;
  put<std::uint16_t>(properties, 84, script.number(gpu, "vendor", 0x1002));
  put<std::uint16_t>(properties, 86, script.number(gpu, "device", 0x7551));
  put<U32>(properties, 88, script.number(gpu, "bus", 3 + gpu) << 8);
  stand_in::put_utf16(properties, 112, script.text(gpu, "name", stand_in::kRadeonName));
  put<U32>(properties, 376, script.number(gpu, "luid", 0x1000 + gpu));
  return script.status();
}

#ifndef WITHOUT_SMI
extern "C" int rocdxg_smi_get_gpu_metrics_info(U32 node, U32* metrics) {
  const Script script("rocdxg", "rocdxg_smi_get_gpu_metrics_info");
  if (node == 0 || static_cast<int>(node) > script.gpus()) return 5;
  const auto value = [&](const char* key, long long fallback) { return script.number(node - 1, key, fallback); };
  for (const long long field :
       {value("edge", 56), value("junction", 70), value("memory_celsius", 58), value("busy", 97),
        value("memory_busy", 61), value("watts", 209), value("core_mhz", 2688), 1200LL, value("fan_rpm", 1057),
        value("fan_percent", 32), 800LL, value("millivolts", 950), -1LL}) {
    *metrics++ = field;
  }
  return script.status();
}

extern "C" int rocdxg_smi_get_clock_info(U32 node, U32 clock, void* info) {
  const Script script("rocdxg", "rocdxg_smi_get_clock_info");
  put<U32>(info, 0, clock == 4 ? script.number(node - 1, "memory_mhz", 1258) : 1);
  return script.status();
}

extern "C" int rocdxg_smi_get_vram_usage(U32 node, void* usage) {
  const Script script("rocdxg", "rocdxg_smi_get_vram_usage");
  put<std::uint64_t>(usage, 0, script.number(node - 1, "used_mib", 18000));
  put<std::uint64_t>(usage, 8, script.number(node - 1, "total_mib", 32624));
  return script.status();
}
#endif
