#include "collectors/amdgpu/demo.hpp"

#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

class Demo : public AmdgpuTest {
 protected:
  void SetUp() override {
    auto started = DemoCard::start(root_ / "new/demo");
    ASSERT_TRUE(started) << started.error().message();
    demo_ = *std::move(started);
    options_.sysfs_root = demo_->sysfs_root();
    options_.simulated = true;
  }

  /// Reads until the card draws `watts`, checking that no value is ever missing.
  bool comes_to_draw(double watts) {
    for (const auto deadline = Instant::now().uptime + 30s; Instant::now().uptime < deadline;) {
      const Sample sample = read().sample;
      if (!sample.busy_percent || !sample.power_watts || !sample.core_clock_mhz || !sample.throttled_by) return false;
      if (sample.power_watts == watts && sample.busy_percent == 100) return true;
      std::this_thread::sleep_for(2ms);
    }
    return false;
  }

  std::unique_ptr<DemoCard> demo_;
};

TEST_F(Demo, IsASimulatedR9700WhosePowerFollowsItsCap) {
  EXPECT_EQ(gpu().name, "AMD Radeon AI PRO R9700");
  EXPECT_TRUE(gpu().simulated);
  EXPECT_EQ(gpu().cap_refusal.sentence(), "");
  const std::string binding = scan().gpus.at(0).binding;
  demo_->set_full_load(true);
  EXPECT_TRUE(comes_to_draw(300));
  EXPECT_EQ(device().write_cap(209, Wake::yes).error().fault, Fault::out_of_range);
  EXPECT_EQ(device().write_cap(210, Wake::yes)->watts, 210);
  EXPECT_TRUE(comes_to_draw(210));
  EXPECT_EQ(read().sample.throttled_by, ThrottleSet().set(kThrottlePower));
  EXPECT_EQ(scan().gpus.at(0).binding, binding);
}

TEST_F(Demo, KeepsItsCapThroughARestart) {
  ASSERT_TRUE(device().write_cap(250, Wake::yes));
  demo_.reset();
  SetUp();
  EXPECT_EQ(read().cap->watts, 250);
}

TEST_F(Demo, SaysWhyItCannotStart) {
  root_.write("file", "");
  EXPECT_TRUE(mentions(DemoCard::start(root_ / "file/demo").error().message(), "cannot create"));
}

TEST(DemoModel, Does11PercentMoreAt300WattsThanAt210AndRunsHotter) {
  amdgpu::DemoModel model;
  const auto high = model.advance(600, 300, true);
  const auto low = model.advance(600, 210, true);
  EXPECT_NEAR(high.core_clock_mhz / low.core_clock_mhz, 1.11, 0.001);
  EXPECT_GT(high.junction_celsius, low.junction_celsius + 15);
}

TEST(DemoModel, VariesItsLoadWithinTheCap) {
  amdgpu::DemoModel model;
  double least_busy = 100;
  double most_busy = 0;
  for (int second = 0; second < 300; ++second) {
    const auto readings = model.advance(1, 250, false);
    ASSERT_LE(readings.power_watts, 250);
    least_busy = std::min(least_busy, readings.busy_percent);
    most_busy = std::max(most_busy, readings.busy_percent);
  }
  EXPECT_TRUE(least_busy >= 0 && least_busy < 10) << least_busy;
  EXPECT_TRUE(most_busy > 90 && most_busy <= 100) << most_busy;
}

}  // namespace
}  // namespace gpuwatt
