#include "collectors/amdgpu/idle.hpp"
#include "collectors/amdgpu/runtime_pm.hpp"
#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

using Sleep = AmdgpuTest;

TEST_F(Sleep, AnIdleCardIsLeftAloneForLongerThanItsDelay) {
  add_idle_card();
  EXPECT_EQ(states(3), "aaa");
  spy_.firmware_reads.clear();
  const Reading reading = read();
  EXPECT_EQ(reading.state, GpuState::idle);
  EXPECT_EQ(reading.sample.vram_used_bytes, 1073741824);
  EXPECT_FALSE(reading.sample.power_watts || reading.cap);
  EXPECT_EQ(states(5), "iiiii");
  for (const std::string status : {"suspending", "suspended", "resuming"}) {
    set("power/runtime_status", status);
    EXPECT_EQ(states(40), std::string(40, 's'));
    scan();
  }
  EXPECT_TRUE(spy_.firmware_reads.empty());
  set("power/runtime_status", "active");
  EXPECT_EQ(states(1), "a");
}

TEST_F(Sleep, ARefusedReadOfACardThatJustFellAsleepIsNoFault) {
  add_idle_card();
  for (const int error_number : {EBUSY, EPERM}) {
    set("power/runtime_status", "active");
    spy_.on_read = [&](const std::string& name) {
      if (!DriverSpy::needs_firmware(name)) return 0;
      set("power/runtime_status", "suspended");
      return error_number;
    };
    EXPECT_EQ(states(1), "s");
  }
}

TEST_F(Sleep, ACardThatCannotSleepKeepsTheFullRate) {
  const std::function<void()> hindrances[] = {
      [&] { set_connector("connected"); },
      [&] { set("power/control", "on"); },
      [&] { set("power/runtime_status", "unsupported"); },
      [&] { set("power/autosuspend_delay_ms", "-1"); },
      [&] { remove(device_path("power/autosuspend_delay_ms")); },
      [&] { set_load("40", "120000000"); },
      [&] { options_.keep_awake = true; },
  };
  for (const auto& hinder : hindrances) {
    add_idle_card();
    hinder();
    collector_.reset();
    device_.reset();
    EXPECT_EQ(states(12), std::string(12, 'a')) << &hinder - hindrances;
  }
}

TEST_F(Sleep, ACardThatHasJustFallenAsleepIsNotTakenForOneThatCannot) {
  add_idle_card();
  set("power/runtime_status", "suspending");
  EXPECT_EQ(amdgpu::RuntimePm({.device_folder = device_path("")}).autosuspend_delay(0s), 5s);
}

TEST_F(Sleep, ARocmProcessEndsTheQuietAndKeepsTheFullRate) {
  add_idle_card();
  add_kfd_node(1, 11, "simd_count 128\nlocation_id 768\n");
  EXPECT_EQ(states(4), "aaai");
  set_kfd_vram(4242, 11, 0);
  scan();
  EXPECT_EQ(states(12), std::string(12, 'a'));
  remove(root_ / "sys/class/kfd/kfd/proc/4242");
  scan();
  EXPECT_EQ(states(4).back(), 'i');
}

TEST_F(Sleep, NewMemoryOrADisplayEndsTheQuiet) {
  add_idle_card();
  EXPECT_EQ(states(4), "aaai");
  set("mem_info_vram_used", "2147483648");
  EXPECT_EQ(states(4), "aaai");
  set_connector("connected");
  EXPECT_EQ(states(2), "aa");
}

TEST_F(Sleep, TouchingTheCapIsFollowedByAFullReadAndANewQuiet) {
  add_idle_card();
  EXPECT_EQ(states(6), "aaaiii");
  EXPECT_EQ(device().write_cap(250, Wake::no)->watts, 250);
  EXPECT_EQ(states(8), "aiiiiiii");
}

TEST_F(Sleep, LoadJustAfterAWakeNeedsPowerToBearItOut) {
  add_idle_card();
  set("power/runtime_status", "suspended");
  read();
  set("power/runtime_status", "active");
  set_load("99", "18000000");
  const Sample doubted = read().sample;
  EXPECT_FALSE(doubted.busy_percent || doubted.core_clock_mhz);
  EXPECT_EQ(doubted.power_watts, 18);

  set_load("99", "280000000");
  EXPECT_EQ(read().sample.busy_percent, 99);
  set_load("10", "40000000");
  EXPECT_EQ(read().sample.busy_percent, 10);
  set_load("99", "18000000");
  EXPECT_EQ(read(15s).sample.busy_percent, 99);
}

/// A card that never falls asleep, as the governor samples it: "r" for each read and "." for each one left out.
std::string sampling_pattern(amdgpu::IdleGovernor& governor, Duration& now, int ticks, Duration interval, bool idle) {
  std::string pattern;
  for (int tick = 0; tick < ticks; ++tick, now += interval) {
    const bool reads = governor.should_read(now, 5s);
    if (reads) governor.saw_sample(now, idle);
    pattern += reads ? 'r' : '.';
  }
  return pattern;
}

TEST(IdleGovernor, TriesMoreAndMoreRarelyOnACardThatStaysAwake) {
  amdgpu::IdleGovernor governor;
  Duration now{};
  const std::string quiet(7, '.');
  EXPECT_EQ(sampling_pattern(governor, now, 100, 1s, true),
            "rrr" + quiet + std::string(15, 'r') + quiet + std::string(60, 'r') + quiet + "r");
  sampling_pattern(governor, now, 3600, 1s, true);
  const std::string hour = sampling_pattern(governor, now, 3600, 1s, true);
  EXPECT_EQ(std::count(hour.begin(), hour.end(), '.'), 14);

  governor.saw_asleep();
  EXPECT_EQ(sampling_pattern(governor, now, 5, 1s, true), "rrr..");
}

TEST(IdleGovernor, DoesNotHoldItAgainstACardThatWorkKeptAwake) {
  amdgpu::IdleGovernor governor;
  Duration now{};
  EXPECT_EQ(sampling_pattern(governor, now, 5, 1s, true), "rrr..");
  EXPECT_EQ(sampling_pattern(governor, now, 7, 1s, false), ".....rr");
  EXPECT_EQ(sampling_pattern(governor, now, 5, 1s, true), "rrr..");
}

TEST(IdleGovernor, NeverReadsWhileTheTimerMayBeFiring) {
  for (const Duration interval : {4500ms, 5000ms, 6200ms}) {
    amdgpu::IdleGovernor governor;
    Duration now{};
    EXPECT_EQ(sampling_pattern(governor, now, 2, interval, true), "r.");
  }
}

TEST(IdleGovernor, LeavesOutNothingWhenSamplesAreFarApart) {
  amdgpu::IdleGovernor governor;
  Duration now{};
  EXPECT_EQ(sampling_pattern(governor, now, 4, 10s, true), "rrrr");
}

}  // namespace
}  // namespace gpuwatt
