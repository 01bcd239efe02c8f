#include <fmt/format.h>
#include <gmock/gmock.h>

#include "collectors/amdgpu/clock_text.hpp"
#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string rdna3_table(int ceiling_mhz, int offset_mv = 0) {
  return fmt::format(
      "OD_SCLK:\n0: 500Mhz\n1: {0}Mhz\nOD_MCLK:\n0: 97Mhz\n1: 1250MHz\n{2}OD_VDDGFX_OFFSET:\n{1}mV\n{2}"
      "OD_RANGE:\nSCLK:     500Mhz       5000Mhz\nMCLK:      97Mhz       1500Mhz",
      ceiling_mhz, offset_mv, std::string(9, '\0'));
}

template <typename T>
std::string refusal_of(const Result<T>& result) {
  return result ? "" : result.error().message();
}

TEST(ClockText, EveryCaptureParsesOrIsRefusedByName) {
  const char* const folder = std::getenv("GPUWATT_REFERENCE");
  const std::filesystem::path captures = std::string(folder != nullptr ? folder : DEFAULT_REFERENCE) + "/captures";
  if (!std::filesystem::exists(captures)) GTEST_SKIP() << "no reference data (GPUWATT_REFERENCE)";
  std::map<std::string, std::string> tables;
  std::map<std::string, std::string> masks;
  std::map<std::string, std::string> curves;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(captures)) {
    const std::string capture = *entry.path().lexically_relative(captures).begin();
    const auto text = [&] { return *read_file(entry.path()); };
    if (entry.path().filename() == "pp_od_clk_voltage") {
      const auto table = amdgpu::parse_overdrive(text());
      tables[capture] = table ? fmt::format("{} MHz, {} mV", table->core ? table->core->high : table->core_offset_mhz,
                                            table->voltage_offset_mv)
                              : table.error().message();
    } else if (entry.path().filename() == "pp_dpm_sclk") {
      const auto top = amdgpu::parse_top_level_mhz(text());
      masks[capture] = top ? std::to_string(*top) : top.error().message();
    } else if (entry.path().filename() == "fan_curve") {
      curves[capture] = *amdgpu::parse_has_fan_curve(text()) ? "set" : "stock";
    }
  }
  const std::string per_level = "each clock in it comes with a voltage, as on Polaris and Vega";
  EXPECT_EQ(tables, (decltype(tables){{"phoenix", "2700 MHz, 0 mV"},
                                      {"procfs-vega-i915", per_level},
                                      {"rx5700xt", "it has a voltage curve, as on RDNA1"},
                                      {"rx580", per_level},
                                      {"rx7800xt", "2660 MHz, -100 mV"},
                                      {"rx7800xt-2", "2560 MHz, 0 mV"},
                                      {"rx7900xtx", "2735 MHz, 0 mV"},
                                      {"rx9070", "0 MHz, 0 mV"},
                                      {"rx9070xt", "0 MHz, -50 mV"},
                                      {"rx9070xt-early", "0 MHz, 0 mV"},
                                      {"vangogh", "it is empty"}}));
  const std::string levels = "its levels are not the bottom and top that RDNA has";
  EXPECT_EQ(masks, (decltype(masks){{"phoenix", "2700"},
                                    {"procfs-vega-i915", levels},
                                    {"r7-240", "it is empty"},
                                    {"r9-280", "it is empty"},
                                    {"r9700-idle", "2350"},
                                    {"r9700-load", "2350"},
                                    {"rx5700xt", "1900"},
                                    {"rx580", levels},
                                    {"rx6600xt", "its top level is not above the bottom"},
                                    {"rx7600s", "1841"},
                                    {"rx7800xt", "2254"},
                                    {"rx7800xt-2", "2124"},
                                    {"rx7900xtx", "2219"},
                                    {"rx9070", "2070"},
                                    {"rx9070xt", levels},
                                    {"rx9070xt-early", "2520"},
                                    {"vangogh", "1600"}}));
  std::erase_if(curves, [](const auto& entry) { return entry.second == "stock"; });
  EXPECT_EQ(curves, (decltype(curves){{"rx7800xt-2", "set"}, {"rx9070", "set"}}));
}

TEST(ClockText, RefusesWhatItDoesNotUnderstandInFull) {
  const auto refusal = [](const std::string& text) { return refusal_of(amdgpu::parse_overdrive(text)); };
  EXPECT_EQ(refusal(rdna3_table(2735)), "");
  EXPECT_THAT(refusal(rdna3_table(2735) + "\nOD_NEW:\n1Mhz"), HasSubstr("section 'od_new'"));
  EXPECT_THAT(refusal(rdna3_table(2735) + "\nOD_SCLK:"), HasSubstr("twice"));
  EXPECT_THAT(refusal(rdna3_table(400)), HasSubstr("no room"));
  EXPECT_THAT(refusal(rdna3_table(2'000'000)), HasSubstr("'1: 2000000Mhz'"));
  EXPECT_THAT(refusal("OD_SCLK:\n0: 500Mhz\n1: 1700Mhz"), HasSubstr("no range"));
}

class ClockFilesTest : public AmdgpuTest {
 protected:
  void add_card_with_clocks(const std::string& pci_id, bool overdrive) {
    options_.clock_limits = {"all"};
    add_card(pci_id);
    set("power_dpm_force_performance_level", "auto");
    set("pp_dpm_sclk", "0: 500Mhz\n1: 3208Mhz *\n2: 2350Mhz");
    if (overdrive) set("pp_od_clk_voltage", rdna3_table(2735));
  }

  std::string write(const ClockWrite& wanted) { return refusal_of(device().write_clock(wanted, Wake::no)); }
};

TEST_F(ClockFilesTest, ChoosesTheLeverByChipAndFiles) {
  for (const auto& [pci_id, overdrive, lever] : {std::tuple{"1002:744C", false, ClockLever::game_clock},
                                                 {"1002:73BF", false, ClockLever::none},
                                                 {"1002:1586", false, ClockLever::none},
                                                 {"1002:744C", true, ClockLever::overdrive},
                                                 {"1002:73BF", true, ClockLever::overdrive},
                                                 {"1002:7551", true, ClockLever::game_clock},
                                                 {"1002:1586", true, ClockLever::integrated},
                                                 {"1002:731F", true, ClockLever::none},
                                                 {"1002:740F", true, ClockLever::none},
                                                 {"1002:74A1", true, ClockLever::none},
                                                 {"1002:163F", true, ClockLever::none},
                                                 {"1002:75FF", true, ClockLever::none}}) {
    add_card_with_clocks(pci_id, overdrive);
    collector_.reset();
    EXPECT_EQ(gpu().clock.lever, lever) << pci_id;
  }
}

TEST_F(ClockFilesTest, TouchesNoClockFileOfACardThatIsNotNamed) {
  add_card_with_clocks("1002:744C", true);
  options_.clock_limits = {"0000:04:00.0"};
  EXPECT_FALSE(read().clock);
  EXPECT_THAT(write({1800, 2735, 2735}), HasSubstr("may not be limited"));
  EXPECT_THAT(spy_.writes, IsEmpty());
}

TEST_F(ClockFilesTest, WritesNothingUnderReadOnly) {
  add_card_with_clocks("1002:744C", true);
  options_.read_only = true;
  EXPECT_THAT(write({1800, 2735, 2735}), HasSubstr("--read-only"));
  EXPECT_THAT(spy_.writes, IsEmpty());
}

TEST_F(ClockFilesTest, ChecksEachWriteAgainstTheLiveCard) {
  add_card_with_clocks("1002:744C", true);
  EXPECT_THAT(write({2800, 2735, 2735}), HasSubstr("not among the clocks"));
  EXPECT_THAT(write({499, 2735, 2735}), HasSubstr("not among the clocks"));
  EXPECT_THAT(write({1800, 2000, 2735}), HasSubstr("have changed"));
  root_.write("proc/77/comm", "corectrl\n");
  EXPECT_THAT(write({1800, 2735, 2735}), HasSubstr("CoreCtrl is running"));
  set("pp_od_clk_voltage", rdna3_table(1800, -50));
  EXPECT_THAT(write({2735, 1800, 2735}), HasSubstr("have changed"));
  EXPECT_THAT(spy_.writes, IsEmpty());
}

TEST_F(ClockFilesTest, TakesBackWhatItStagedIfTheCommitFails) {
  add_card_with_clocks("1002:744C", true);
  int writes = 0;
  spy_.on_write = [&](const std::string& /*name*/) { return ++writes == 2 ? EINVAL : 0; };
  EXPECT_THAT(write({1800, 2735, 2735}), HasSubstr("refused 'c'"));
  EXPECT_EQ(spy_.writes.front(), "pp_od_clk_voltage=s 1 1800\n");
  EXPECT_EQ(spy_.writes.back(), "pp_od_clk_voltage=s 1 2735\n");
}

TEST_F(ClockFilesTest, TheGameClockIsAMaskUnderManual) {
  add_card_with_clocks("1002:7551", false);
  EXPECT_EQ(write({2350, kNoClockLimit, kNoClockLimit}), "");
  set("pp_dpm_sclk", "0: 500Mhz\n1: 2350Mhz *");
  EXPECT_EQ(write({kNoClockLimit, 2350, kNoClockLimit}), "");
  EXPECT_THAT(spy_.writes, ElementsAre("power_dpm_force_performance_level=manual\n", "pp_dpm_sclk=0 1\n",
                                       "power_dpm_force_performance_level=auto\n"));
}

}  // namespace
}  // namespace gpuwatt
