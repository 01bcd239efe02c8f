#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

using Sensors = AmdgpuTest;

TEST_F(Sensors, GiveEveryFieldInItsUnit) {
  add_card();
  set_table(MetricsTable(1, 3, 120).put(74, 2, 16).put(76, 2, 160).put(112, 8, 1).bytes);
  const Reading reading = read();
  const Sample& sample = reading.sample;
  EXPECT_EQ(reading.state, GpuState::active);
  EXPECT_EQ(sample.busy_percent, 96);
  EXPECT_EQ(sample.memory_busy_percent, 30);
  EXPECT_EQ(sample.power_watts, 249);
  EXPECT_EQ(sample.temperature_celsius.values, (std::array<std::optional<double>, 3>{55, 70, 58}));
  EXPECT_EQ(sample.core_clock_mhz, 3208);
  EXPECT_EQ(sample.memory_clock_mhz, 1258);
  EXPECT_EQ(sample.fan_rpm, 1057);
  EXPECT_EQ(sample.fan_percent, 20);
  EXPECT_EQ(sample.voltage_volts, 1.081);
  EXPECT_EQ(sample.vram_used_bytes, 1073741824);
  EXPECT_EQ(sample.vram_total_bytes, 34208743424);
  EXPECT_EQ(sample.throttled_by, ThrottleSet().set(kThrottlePower));
  EXPECT_EQ(sample.pcie_link_lanes, 16);
  EXPECT_EQ(sample.pcie_link_gigatransfers, 16);
  EXPECT_EQ(reading.cap->watts, 300);
  EXPECT_EQ(reading.cap->min_watts, 210);
}

TEST_F(Sensors, FollowFilesThatAreRewrittenReplacedOrRemoved) {
  add_card();
  EXPECT_EQ(read().sample.power_watts, 249);
  set_hwmon("power1_average", "7000000");
  EXPECT_EQ(read().sample.power_watts, 7);
  ASSERT_TRUE(replace_file(hwmon_path("power1_average"), "8000000\n", 0644));
  EXPECT_EQ(read().sample.power_watts, 8);
  remove(hwmon_path("power1_average"));
  EXPECT_EQ(read().sample.power_watts, std::nullopt);
}

TEST_F(Sensors, TakePowerFromEitherFile) {
  add_card("1002:67DF");
  set_hwmon("power1_input", "41045000");
  EXPECT_EQ(read().sample.power_watts, 249);
  spy_.on_read = [](const std::string& name) { return name == "power1_average" ? EOPNOTSUPP : 0; };
  EXPECT_EQ(read().sample.power_watts, 41.045);
  remove(hwmon_path("power1_average"));
  EXPECT_EQ(read().sample.power_watts, 41.045);
}

TEST_F(Sensors, MatchTemperaturesByLabel) {
  add_bare_card("1002:74A1");
  set_temperature(1, "junction", "61000");
  set_temperature(2, "mem", "48500");
  EXPECT_EQ(read().sample.temperature_celsius.values, (std::array<std::optional<double>, 3>{std::nullopt, 61, 48.5}));
  EXPECT_FALSE(gpu().has_sensor[ThermalSensor::edge]);
}

TEST_F(Sensors, LeaveBlankAndImpossibleValuesUnknown) {
  add_card();
  set_load("655", "");
  set_hwmon("temp1_input", "511000");
  set_hwmon("in0_input", "N/A");
  set_hwmon("fan1_input", "0");
  const Sample sample = read().sample;
  EXPECT_FALSE(sample.busy_percent || sample.power_watts || sample.voltage_volts);
  EXPECT_FALSE(sample.temperature_celsius[ThermalSensor::edge]);
  EXPECT_EQ(sample.fan_rpm, 0);
}

TEST_F(Sensors, NeverReadSlowOrRiskyFiles) {
  add_card("1002:67DF");
  set("pcie_bw", "0 0 256");
  set("pp_num_states", "states: 1");
  states(3);
  EXPECT_FALSE(spy_.firmware_reads.empty());
  for (const auto& name : spy_.firmware_reads) EXPECT_TRUE(name != "pcie_bw" && name != "pp_num_states") << name;
}

TEST_F(Sensors, TakeTheLinkFromThePciCoreOnlyWhereItIsTheSlots) {
  for (const auto& [pci_id, lanes] : {std::pair{"1002:67DF", 8}, {"1002:687F", 0}, {"1002:744C", 0}}) {
    add_card(pci_id);
    set("current_link_speed", "2.5 GT/s PCIe");
    set("current_link_width", "8");
    device_.reset();
    const Sample sample = read().sample;
    EXPECT_EQ(sample.pcie_link_lanes.value_or(0), lanes) << pci_id;
    EXPECT_EQ(sample.pcie_link_gigatransfers.value_or(0), lanes > 0 ? 2.5 : 0) << pci_id;
  }
}

TEST_F(Sensors, TakeAnApusLoadAndPowerFromTheTextFiles) {
  add_card("1002:1638");
  set_load("87", "18000000");
  set_table(MetricsTable(2, 2, 128).put(28, 2, 8775).put(40, 2, 18).bytes);
  EXPECT_EQ(read().sample.busy_percent, 87);
  EXPECT_EQ(read().sample.power_watts, 18);
}

TEST_F(Sensors, MakeNothingOfFieldsThatAreAllOnes) {
  add_bare_card("1002:13FE");
  set_table(MetricsTable(2, 2, 128).bytes);
  const Reading reading = read();
  EXPECT_EQ(reading.state, GpuState::active);
  EXPECT_FALSE(reading.sample.busy_percent || reading.sample.throttled_by);
}

TEST_F(Sensors, BelieveTheHotspotBitOnlyNearTheLimit) {
  add_card("1002:744C");
  set_table(MetricsTable(1, 3, 120).put(6, 2, 54).put(112, 8, std::uint64_t{1} << 36).bytes);
  EXPECT_EQ(read().sample.throttled_by, ThrottleSet());
  set_hwmon("temp2_input", "106000");
  EXPECT_EQ(read().sample.throttled_by, ThrottleSet().set(kThrottleThermal));
}

TEST_F(Sensors, UseTheEnergyCounterOnlyWhereItIsSound) {
  for (const auto& [pci_id, joules] :
       {std::pair{"1002:740F", 5}, {"1002:738C", 0}, {"1002:73BF", 0}, {"1002:7551", 0}}) {
    add_card(pci_id);
    set_table(MetricsTable(1, 3, 120).put(24, 8, std::uint64_t{5} << 16).bytes);
    device_.reset();
    const Sample sample = read().sample;
    EXPECT_EQ(sample.card_energy_joules.value_or(0), joules) << pci_id;
    EXPECT_EQ(sample.power_watts, 249) << pci_id;
  }
}

TEST_F(Sensors, TellThrottlingFromCountersOnlyBetweenSamplesInARow) {
  add_card("1002:74A1");
  const auto count = [&](int cycles, int power) {
    set_table(MetricsTable(1, 8, 3872).put(40, 4, cycles).put(48, 4, power).put(52, 4, 0).bytes);
  };
  count(100, 10);
  EXPECT_EQ(read().sample.throttled_by, std::nullopt);
  count(200, 20);
  EXPECT_EQ(read().sample.throttled_by, ThrottleSet().set(kThrottlePower));
  spy_.fail_firmware(EBUSY);
  read();
  spy_.fail_firmware(0);
  count(900, 30);
  EXPECT_EQ(read().sample.throttled_by, std::nullopt);
}

TEST_F(Sensors, OfAnMi250sSecondDieGiveNoPowerAndNoCap) {
  add_card("1002:740C");
  set_load("80", "0");
  set_caps("0", "0", "560000000", "0");
  set_table(MetricsTable(1, 3, 120).put(24, 8, 0).bytes);
  const Reading reading = read();
  EXPECT_EQ(reading.sample.busy_percent, 80);
  EXPECT_FALSE(reading.sample.power_watts || reading.sample.card_energy_joules || reading.cap->watts);
  EXPECT_TRUE(mentions(gpu().cap_refusal.sentence(), "second die"));
  EXPECT_EQ(device().write_cap(300, Wake::yes).error().fault, Fault::not_supported);
  EXPECT_TRUE(spy_.writes.empty());
}

TEST_F(Sensors, AreEachOptional) {
  add_bare_card("1002:15BF");
  set("gpu_busy_percent", "12");
  set_hwmon("temp1_input", "25000");
  const Reading reading = read();
  EXPECT_EQ(reading.sample.busy_percent, 12);
  EXPECT_EQ(reading.sample.temperature_celsius[ThermalSensor::edge], 25);
  EXPECT_FALSE(reading.sample.memory_busy_percent || reading.sample.vram_used_bytes || reading.cap);
  EXPECT_TRUE(gpu().integrated);
  EXPECT_TRUE(mentions(gpu().cap_refusal.sentence(), "integrated"));
}

TEST_F(Sensors, WorkWhenGpuMetricsFailsOrIsShort) {
  add_card("1002:15D8");
  for (const std::size_t size : {0, 3, 60}) {
    set_table(MetricsTable(1, 3, 120).put(112, 8, 1).bytes.substr(0, size));
    const Sample sample = read().sample;
    EXPECT_EQ(sample.busy_percent, 96);
    EXPECT_EQ(sample.throttled_by, std::nullopt);
  }
  for (const int error_number : {EOPNOTSUPP, EBUSY, EIO}) {
    spy_.on_read = [&](const std::string& name) { return name == "gpu_metrics" ? error_number : 0; };
    const Reading reading = read();
    EXPECT_EQ(reading.sample.temperature_celsius[ThermalSensor::edge], 55);
    EXPECT_TRUE(reading.cap);
  }
}

TEST_F(Sensors, ThatAllRefuseOnAnAwakeCardMeanAReset) {
  add_card();
  for (const int error_number : {EBUSY, EPERM}) {
    spy_.fail_firmware(error_number);
    const Reading reading = read();
    EXPECT_EQ(reading.state, GpuState::unresponsive);
    EXPECT_TRUE(mentions(reading.trouble.sentence(), "resetting"));
    EXPECT_EQ(device().write_cap(250, Wake::yes).error().fault, Fault::unavailable);
    spy_.fail_firmware(0);
    EXPECT_EQ(read().state, GpuState::active);
  }
}

TEST_F(Sensors, BackOffFromStuckFirmware) {
  add_card();
  spy_.fail_firmware(ETIME);
  EXPECT_EQ(states(30), std::string(30, 'u'));
  // Two reads at each of 0, 2, 6 and 14 s.
  EXPECT_EQ(spy_.firmware_reads.size(), 8U);
  EXPECT_EQ(device().read_cap(Wake::no).error().fault, Fault::unavailable);
  EXPECT_EQ(spy_.firmware_reads.size(), 8U);
  spy_.fail_firmware(0);
  EXPECT_EQ(states(2), "aa");
}

TEST_F(Sensors, OfAnUnboundCardSayThatItIsGone) {
  add_card();
  device();
  spy_.on_read = [&](const std::string& name) {
    if (!DriverSpy::needs_firmware(name)) return 0;
    std::filesystem::remove(device_path(name));
    return ENODEV;
  };
  EXPECT_EQ(read().state, GpuState::gone);
}

TEST_F(Sensors, ThatFailAloneAreOnlyMissing) {
  add_card();
  for (const std::string file : {"fan1_input", "gpu_busy_percent", "mem_info_vram_used"}) {
    for (const int error_number : {ENODEV, ENOENT, EINVAL, EIO, EPERM, EBUSY, ETIME}) {
      if (error_number == ETIME && !DriverSpy::needs_firmware(file)) continue;
      spy_.on_read = [&](const std::string& name) { return name == file ? error_number : 0; };
      const Reading reading = read();
      EXPECT_EQ(reading.state, GpuState::active) << file << " " << error_number;
      EXPECT_EQ(reading.sample.fan_rpm.has_value(), file != "fan1_input");
      EXPECT_EQ(reading.sample.power_watts, 249);
      EXPECT_TRUE(device().write_cap(250, Wake::no));
    }
  }
}

TEST_F(Sensors, TakeMilliwattsForUnknown) {
  add_card("1002:164E");
  set_hwmon("power1_average", "46000");
  EXPECT_EQ(read().sample.power_watts, std::nullopt);
  set_hwmon("power1_input", "3103000");
  EXPECT_EQ(read().sample.power_watts, 3.103);
}

TEST_F(Sensors, TakeAnIdOfZerosForNone) {
  add_card();
  set("unique_id", "0000000000000000");
  EXPECT_EQ(gpu().uuid, "");
}

}  // namespace
}  // namespace gpuwatt
