#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

using Cap = AmdgpuTest;
using Writes = std::vector<std::string>;

TEST_F(Cap, IsWrittenInMicrowattsAndReadBack) {
  add_card();
  EXPECT_EQ(device().write_cap(210, Wake::no)->watts, 210);
  EXPECT_EQ(device().write_cap(300, Wake::no)->watts, 300);
  EXPECT_EQ(spy_.writes, (Writes{"power1_cap=210000000\n", "power1_cap=300000000\n"}));
}

TEST_F(Cap, IsCheckedAgainstTheLiveRange) {
  add_card();
  read();
  set_hwmon("power1_cap_min", "261000000");
  for (const int watts : {260, 301}) {
    const auto result = device().write_cap(watts, Wake::yes);
    EXPECT_EQ(result.error().fault, Fault::out_of_range);
    EXPECT_TRUE(mentions(result.error().message(), "261 to 300 W"));
  }
  EXPECT_TRUE(spy_.writes.empty());
}

TEST_F(Cap, LimitsThatDriftAloneAreSeenWithinThreeSamples) {
  add_card();
  states(30);
  for (int watts = 301; watts < 305; ++watts) {
    set_hwmon("power1_cap_max", std::to_string(watts) + "000000");
    states(2);
    EXPECT_EQ(read().cap->max_watts, watts);
    states(1);
  }
}

TEST_F(Cap, LimitsAreReadAtOnceAfterANewCapASleepOrAReset) {
  add_idle_card();
  set_load("96", "249000000");
  const std::function<void()> causes[] = {
      [&] { set_hwmon("power1_cap", "250000000"); },
      [&] {
        set("power/runtime_status", "suspended");
        read(0ms);
        set("power/runtime_status", "active");
      },
      [&] {
        spy_.fail_firmware(EBUSY);
        read(0ms);
        spy_.fail_firmware(0);
      },
  };
  // Until a folder's last change is some milliseconds old, every sample opens all files again.
  const auto reads_limits = [&] {
    spy_.firmware_reads.clear();
    read(0ms);
    return std::ranges::count(spy_.firmware_reads, "power1_cap_max") > 0;
  };
  for (int attempt = 0; reads_limits(); ++attempt) ASSERT_LT(attempt, 100'000);
  for (const auto& cause : causes) {
    cause();
    EXPECT_TRUE(reads_limits()) << &cause - causes;
    EXPECT_FALSE(reads_limits()) << &cause - causes;
  }
}

TEST_F(Cap, IsNeverZeroOrTooBigForTheDriver) {
  add_card();
  set_caps("300000000", "0", "", "");
  for (const int watts : {0, -1, 4295})
    EXPECT_EQ(device().write_cap(watts, Wake::yes).error().fault, Fault::out_of_range);
  EXPECT_TRUE(spy_.writes.empty());
}

TEST_F(Cap, OfZeroIsUnknownButAMinimumOfZeroIsReal) {
  add_card();
  set_caps("0", "0", "245000000", "0");
  const CapReading cap = *read().cap;
  EXPECT_FALSE(cap.watts || cap.default_watts);
  EXPECT_EQ(cap.min_watts, 0);
  EXPECT_EQ(gpu().cap_refusal.sentence(), "");
  EXPECT_EQ(device().write_cap(90, Wake::yes)->watts, 90);
}

TEST_F(Cap, WithABlankRangeIsLeftToTheDriver) {
  add_card("1002:66AF");
  set_caps("250000000", "", "", "");
  const CapReading cap = *read().cap;
  EXPECT_FALSE(cap.min_watts || cap.max_watts || cap.default_watts);
  EXPECT_EQ(device().write_cap(200, Wake::yes)->watts, 200);
  spy_.on_write = [](const std::string&) { return EINVAL; };
  EXPECT_EQ(device().write_cap(900, Wake::yes).error().fault, Fault::out_of_range);
}

TEST_F(Cap, WithoutARangeIsRefusedOnceTheLimitsAreRead) {
  add_card("1002:7480");
  set_caps("95000000", "95000000", "95000000", "95000000");
  const DetectedGpu before = scan().gpus.at(0);
  EXPECT_EQ(device().write_cap(90, Wake::yes).error().fault, Fault::not_supported);
  const DetectedGpu after = scan().gpus.at(0);
  EXPECT_TRUE(mentions(after.gpu->cap_refusal.sentence(), "no usable range"));
  EXPECT_EQ(after.binding, before.binding);
  set_hwmon("power1_cap_max", "120000000");
  read();
  EXPECT_EQ(gpu().cap_refusal.sentence(), "");
}

TEST_F(Cap, WriteErrorsAreToldApart) {
  add_card();
  const std::pair<int, Fault> cases[] = {{EIO, Fault::driver},        {EINVAL, Fault::driver},
                                         {ETIME, Fault::driver},      {EOPNOTSUPP, Fault::not_supported},
                                         {EBUSY, Fault::unavailable}, {EPERM, Fault::unavailable},
                                         {ENODEV, Fault::unavailable}};
  for (const auto& each : cases) {
    spy_.on_write = [&](const std::string&) { return each.first; };
    EXPECT_EQ(device().write_cap(250, Wake::yes).error().fault, each.second) << errno_text(each.first);
  }
}

TEST_F(Cap, SurvivesSleepOnlyWithTheNewerBackEnd) {
  for (const auto& [pci_id, survives] : {std::pair{"1002:7550", true}, {"1002:67DF", false}, {"1002:7300", false}}) {
    add_card(pci_id);
    set_hwmon("power1_cap_min", "0");
    device_.reset();
    EXPECT_EQ(read().cap->survives_sleep, survives) << pci_id;
  }
}

TEST_F(Cap, OfASleepingCardIsTouchedOnlyOnRequest) {
  add_idle_card();
  set("power/runtime_status", "suspended");
  EXPECT_EQ(device().read_cap(Wake::no).error().fault, Fault::unavailable);
  EXPECT_EQ(device().write_cap(250, Wake::no).error().fault, Fault::unavailable);
  EXPECT_TRUE(spy_.firmware_reads.empty() && spy_.writes.empty());

  EXPECT_EQ(device().write_cap(250, Wake::yes)->watts, 250);
  EXPECT_EQ(spy_.writes, (Writes{"control=on\n", "control=auto\n", "power1_cap=250000000\n"}));
}

TEST_F(Cap, OfACardThatSleepsAtOnceIsWrittenWhileItIsHeldAwake) {
  add_idle_card();
  set("power/autosuspend_delay_ms", "0");
  set("power/runtime_status", "suspended");
  EXPECT_EQ(device().write_cap(250, Wake::yes)->watts, 250);
  EXPECT_EQ(spy_.writes, (Writes{"control=on\n", "power1_cap=250000000\n", "control=auto\n"}));
}

TEST_F(Cap, PutsPowerControlBackAfterAFailure) {
  add_idle_card();
  set("power/runtime_status", "suspended");
  EXPECT_FALSE(device().write_cap(100, Wake::yes));
  EXPECT_EQ(spy_.writes, (Writes{"control=on\n", "control=auto\n"}));
  EXPECT_EQ(*read_file(device_path("power/control")), "auto\n");
}

TEST_F(Cap, WakesACardThatFallsAsleepDuringTheRequest) {
  add_idle_card();
  spy_.on_read = [&](const std::string& name) {
    if (!DriverSpy::needs_firmware(name) || !spy_.writes.empty()) return 0;
    set("power/runtime_status", "suspended");
    return EBUSY;
  };
  EXPECT_EQ(device().write_cap(250, Wake::yes)->watts, 250);
}

TEST_F(Cap, ReadOnlyWritesNothingAtAll) {
  options_.read_only = true;
  add_idle_card();
  EXPECT_EQ(device().write_cap(250, Wake::yes).error().fault, Fault::read_only);
  set("power/runtime_status", "suspended");
  EXPECT_EQ(device().read_cap(Wake::yes).error().fault, Fault::unavailable);
  EXPECT_TRUE(spy_.writes.empty());
}

}  // namespace
}  // namespace gpuwatt
