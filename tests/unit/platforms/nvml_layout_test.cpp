#include <gtest/gtest.h>

#include "collectors/nvml/nvml_api.hpp"

#if __has_include(<nvml.h>)
#include <nvml.h>
#endif

namespace gpuwatt::nvml {
namespace {

TEST(NvmlLayout, MatchesNvidiasHeader) {
#ifndef nvmlFanSpeedInfo_v1
  GTEST_SKIP() << "needs nvml.h of CUDA 12.8 or later: configure with -DNVML_HEADERS=FOLDER";
#else
  EXPECT_EQ(sizeof(PciInfo), sizeof(nvmlPciInfo_t));
  EXPECT_EQ(offsetof(PciInfo, bus), offsetof(nvmlPciInfo_t, bus));
  EXPECT_EQ(offsetof(PciInfo, vendor_id), offsetof(nvmlPciInfo_t, pciDeviceId));
  EXPECT_EQ(offsetof(PciInfo, bus_id), offsetof(nvmlPciInfo_t, busId));
  EXPECT_EQ(offsetof(MemoryV1, used_bytes), offsetof(nvmlMemory_t, used));
  EXPECT_EQ(struct_version<MemoryV2>(2), nvmlMemory_v2);
  EXPECT_EQ(offsetof(MemoryV2, reserved_bytes), offsetof(nvmlMemory_v2_t, reserved));
  EXPECT_EQ(offsetof(MemoryV2, used_bytes), offsetof(nvmlMemory_v2_t, used));
  EXPECT_EQ(struct_version<FanSpeed>(1), nvmlFanSpeedInfo_v1);
  EXPECT_EQ(offsetof(FanSpeed, rpm), offsetof(nvmlFanSpeedInfo_t, speed));
  EXPECT_EQ(sizeof(FieldValue), sizeof(nvmlFieldValue_t));
  EXPECT_EQ(offsetof(FieldValue, status), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(offsetof(FieldValue, unsigned_value), offsetof(nvmlFieldValue_t, value));
  EXPECT_EQ(sizeof(ProcessInfo), sizeof(nvmlProcessInfo_t));
  EXPECT_EQ(offsetof(ProcessInfo, vram_bytes), offsetof(nvmlProcessInfo_t, usedGpuMemory));
  EXPECT_EQ(sizeof(ProcessUtilization), sizeof(nvmlProcessUtilizationSample_t));
  EXPECT_EQ(offsetof(ProcessUtilization, unix_microseconds), offsetof(nvmlProcessUtilizationSample_t, timeStamp));
  EXPECT_EQ(offsetof(ProcessUtilization, sm_percent), offsetof(nvmlProcessUtilizationSample_t, smUtil));

  const std::initializer_list<std::pair<long long, long long> > constants{
      {kNotSupported, NVML_ERROR_NOT_SUPPORTED},
      {kNoPermission, NVML_ERROR_NO_PERMISSION},
      {kNotFound, NVML_ERROR_NOT_FOUND},
      {kInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE},
      {kTimeout, NVML_ERROR_TIMEOUT},
      {kFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND},
      {kGpuIsLost, NVML_ERROR_GPU_IS_LOST},
      {kResetRequired, NVML_ERROR_RESET_REQUIRED},
      {kNotReady, NVML_ERROR_NOT_READY},
      {kGraphicsClock, NVML_CLOCK_GRAPHICS},
      {kMemoryClock, NVML_CLOCK_MEM},
      {kDieSensor, NVML_TEMPERATURE_GPU},
      {kSlowdownThreshold, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN},
      {kMemoryThreshold, NVML_TEMPERATURE_THRESHOLD_MEM_MAX},
      {kMemoryTemperatureField, NVML_FI_DEV_MEMORY_TEMP},
      {kUnsignedIntValue, NVML_VALUE_TYPE_UNSIGNED_INT},
      {kReasonPowerCap, nvmlClocksEventReasonSwPowerCap},
      {kReasonHardwareSlowdown, nvmlClocksThrottleReasonHwSlowdown},
      {kReasonSyncBoost, nvmlClocksEventReasonSyncBoost},
      {kReasonThermal, nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown},
      {kReasonPowerBrake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown},
  };
  for (const auto& [ours, theirs] : constants) EXPECT_EQ(ours, theirs);
#endif
}

}  // namespace
}  // namespace gpuwatt::nvml
