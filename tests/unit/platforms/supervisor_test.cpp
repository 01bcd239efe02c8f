#include "collectors/isolated/supervisor.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include "collectors/registry.hpp"
#include "collectors/wsl/runtimes.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt::isolated {
namespace {

using TestClock = std::chrono::steady_clock;

/// Supervises the libdxcore stand-in in a child, which is this test program started again.
class SupervisorTest : public testing::Test {
 protected:
  SupervisorTest() {
    ::setenv("GPUWATT_STAND_INS", folder_.path().c_str(), 1);
    runtime_.locate = [](const CollectorOptions&) { return TrustedLibraries{{STAND_INS "/dxcore/libdxcore.so"}}; };
  }

  void script(const std::string& text) const { ASSERT_TRUE(replace_file(folder_ / "script", text, 0644)); }

  /// Keeps asking, as a GPU's thread does, until `done` holds.
  template <typename Condition>
  RuntimeState await(Supervisor& supervisor, Condition done) {
    for (const auto deadline = TestClock::now() + 60s; TestClock::now() < deadline; std::this_thread::sleep_for(5ms)) {
      if (auto state = supervisor.state(); done(state)) return state;
      supervisor.request_report(TestClock::now());
    }
    ADD_FAILURE() << "gave up; the trouble was: " << supervisor.state().trouble;
    return {};
  }

  static bool is_up(const RuntimeState& state) { return state.up; }
  static bool has_failed(const RuntimeState& state) { return state.failures > 0; }

  TempFolder folder_;
  Runtime runtime_ = kDxcoreRuntime;
};

TEST_F(SupervisorTest, SaysHowAChildEndedAndWhatItPrinted) {
  for (const auto& [fault, cause] : {std::pair{"crash", "it crashed with SIGSEGV"},
                                     {"abort", "it crashed with SIGABRT"},
                                     {"exit", "it exited with status 7"},
                                     {"0xc0000001", "D3DKMTEnumAdapters2 returned 0xc0000001"}}) {
    script(std::string("D3DKMTEnumAdapters2.prints=oh\x1b no\nD3DKMTEnumAdapters2=") + fault);
    Supervisor supervisor(runtime_, {});
    const auto trouble = await(supervisor, has_failed).trouble;
    EXPECT_TRUE(
        trouble.starts_with(std::string("loaded " STAND_INS "/dxcore/libdxcore.so, but ") + cause + "; it printed: oh"))
        << trouble;
    EXPECT_EQ(trouble.find('\x1b'), std::string::npos);
  }
}

TEST_F(SupervisorTest, KillsAChildThatHangsAsItStarts) {
  script("D3DKMTEnumAdapters2=hang");
  runtime_.start_timeout = 300ms;
  Supervisor supervisor(runtime_, {});
  EXPECT_TRUE(await(supervisor, has_failed).trouble.ends_with("it hung for 300ms"));
}

TEST_F(SupervisorTest, KeepsTheGpusOfAHungChildAndRecovers) {
  runtime_.start_timeout = 2s;
  Supervisor supervisor(runtime_, {}, {.read = 500ms, .first_restart_delay = 10ms});
  await(supervisor, is_up);
  script("D3DKMTQueryStatistics=hang");
  const auto down = await(supervisor, has_failed);
  EXPECT_FALSE(down.up);
  EXPECT_EQ(down.report.gpus.size(), 1U);
  EXPECT_EQ(supervisor.await_report(TestClock::now(), 1s), std::nullopt);
  script("");
  EXPECT_EQ(await(supervisor, is_up).trouble, "");
}

TEST_F(SupervisorTest, ThePauseDoubles) {
  script("D3DKMTEnumAdapters2=crash");
  const auto started = TestClock::now();
  Supervisor supervisor(runtime_, {}, {.first_restart_delay = 20ms});
  await(supervisor, [](const RuntimeState& state) { return state.failures >= 6; });
  EXPECT_GE(TestClock::now() - started, (20 + 40 + 80 + 160 + 320) * 1ms);
}

TEST_F(SupervisorTest, StopsAnyChildThatSpinsAndShowsNoOldValue) {
  script("D3DKMTEnumAdapters2=spin");
  Supervisor supervisor(runtime_, {}, {.min_rest = 1h});
  const auto state = await(
      supervisor, [](const RuntimeState& now) { return now.resting && !now.report.gpus.at(0).sample.vram_used_bytes; });
  EXPECT_TRUE(state.up && state.spins);
  EXPECT_EQ(state.failures, 0);
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(SupervisorTest, StartsAfreshWhenAGpuStopsAnswering) {
  script("gpus=2");
  Supervisor supervisor(runtime_, {}, {.first_restart_delay = 10ms});
  await(supervisor, is_up);
  script("gpus=1");
  EXPECT_EQ(await(supervisor, [](const RuntimeState& state) { return state.report.gpus.size() == 1; }).failures, 1);
}

}  // namespace
}  // namespace gpuwatt::isolated

int main(int argc, char** argv) {
  if (const auto status = gpuwatt::run_collector_child(argc, argv)) return *status;
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
