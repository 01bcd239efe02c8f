// Stands in for WSL's libdxcore. Offsets and sizes are those of d3dkmthk.h on x86-64.

#include <chrono>
#include <cstdint>
#include <cstring>
#include <map>

#include "tests/fakes/stand_ins/script.hpp"

namespace {

using stand_in::get;
using stand_in::put;
using stand_in::Script;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U32 kInvalidParameter = 0xc000000d;
constexpr U32 kFirstHandle = 0x40000000;
constexpr U32 kFirstLuid = 0x1000;

/// The real driver refuses a buffer of the wrong size.
const std::map<U32, U32> kSizeOfType{{6, 12},  {8, 2080}, {15, 4},  {18, 8},   {31, 28},
                                     {61, 56}, {62, 64},  {63, 40}, {65, 8192}};

void fill_adapter_info(const Script& script, long gpu, U32 type, void* data) {
  const auto value = [&](const char* key, long long fallback) { return script.number(gpu, key, fallback); };
  if (type == 6) put<U32>(data, 0, value("bus", 3 + gpu));
  if (type == 8 || type == 65) stand_in::put_utf16(data, 0, script.text(gpu, "name", stand_in::kRadeonName));
  if (type == 15) put<U32>(data, 0, value("adapter_flags", 0x81));
  if (type == 18) put<U64>(data, 0, U64{32} << 48 | U64{23017} << 16 | 1001);
  if (type == 31) put<U32>(data, 4, value("vendor", 0x1002));
  if (type == 31) put<U32>(data, 8, value("device", 0x7551));
  if (type == 61) put<U64>(data, 8, value("core_mhz", 2688) * 1'000'000);
  if (type == 61) put<U32>(data, 32, value("millivolts", 950));
  if (type == 62) put<U64>(data, 8, value("memory_mhz", 1258) * 1'000'000);
  if (type == 62) put<U32>(data, 48, value("fan_rpm", 1057));
  if (type == 62) put<U32>(data, 52, 697);  // 69.7 % of the power limit, and not watts.
  if (type == 62) put<U32>(data, 56, value("decicelsius", 555));
  if (type == 63) put<U32>(data, 24, value("max_fan_rpm", 3300));
}

/// VRAM is split over segments 0 and 2, with an aperture onto system memory between them.
void fill_segment(const Script& script, long gpu, U32 segment, void* result) {
  const auto half = [&](const char* key, long long fallback) {
    return script.number(gpu, key, fallback) * stand_in::kMebibyte / 2;
  };
  put<U64>(result, 0, half("total_mib", 32624));
  put<U64>(result, 8, 1);
  put<U64>(result, 16, half("used_mib", 18000));
  put<U32>(result, 40, segment == 1 ? 1 : 0);
}

/// In 100 ns. Node 2 does the work, and the others a tenth as much.
U64 running_time(const Script& script, long gpu, U32 node) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return now * 10 * script.number(gpu, "busy", 60) / (node == 2 ? 100 : 1000);
}

}  // namespace

extern "C" U32 D3DKMTEnumAdapters2(void* arguments) {
  const Script script("dxcore", "D3DKMTEnumAdapters2");
  void* const adapters = get<void*>(arguments, 8);
  if (adapters != nullptr && get<int>(arguments, 0) < script.gpus()) return kInvalidParameter;
  put<U32>(arguments, 0, script.gpus());
  for (int gpu = 0; adapters != nullptr && gpu < script.gpus(); ++gpu) {
    put<U32>(adapters, 20 * gpu, kFirstHandle + gpu);
    put<U64>(adapters, 20 * gpu + 4, kFirstLuid + gpu);
  }
  return script.status();
}

extern "C" U32 D3DKMTQueryAdapterInfo(void* arguments) {
  const Script script("dxcore", "D3DKMTQueryAdapterInfo");
  const long gpu = get<U32>(arguments, 0) - kFirstHandle;
  const auto size = kSizeOfType.find(get<U32>(arguments, 4));
  if (gpu >= script.gpus() || size == kSizeOfType.end() || size->second != get<U32>(arguments, 16))
    return kInvalidParameter;
  if (script.status() == 0) fill_adapter_info(script, gpu, size->first, get<void*>(arguments, 8));
  return script.status();
}

extern "C" U32 D3DKMTQueryStatistics(char* arguments) {
  const Script script("dxcore", "D3DKMTQueryStatistics");
  const long gpu = get<U32>(arguments, 4) - kFirstLuid;
  if (gpu >= script.gpus()) return kInvalidParameter;
  char* const result = arguments + 24;
  std::memset(result, 0, 776);
  const auto type = get<U32>(arguments, 0);
  if (type == 0) put<U32>(result, 0, 3);
  if (type == 0) put<U32>(result, 4, 4);
  if (type == 3) fill_segment(script, gpu, get<U32>(arguments, 800), result);
  if (type == 5) put<U64>(result, 0, running_time(script, gpu, get<U32>(arguments, 800)));
  return script.status();
}
