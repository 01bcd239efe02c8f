#include "collectors/wsl/join.hpp"

#include <gtest/gtest.h>

#include "common/units.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::wsl {
namespace {

using isolated::LibraryReport;
using isolated::pci_address_or_none;

using Ids = std::vector<std::string>;

Ids ids_of(const std::vector<JoinedGpu>& gpus) {
  Ids ids;
  for (const auto& gpu : gpus) ids.push_back(gpu.id);
  return ids;
}

ReportedGpu with_vram(ReportedGpu entry, double gibibytes) {
  entry.sample.vram_total_bytes = gibibytes * kGibibyte;
  return entry;
}

const ReportedGpu kXtx{.name = "AMD Radeon RX 7900 XTX"};
const ReportedGpu kRyzen{.name = "AMD Radeon(TM) Graphics"};

TEST(Join, TwinsWithoutAnAddressGetTheSameIdsFromAnySource) {
  const Ids expected{"wsl-radeon-rx-7900-xtx-0", "wsl-radeon-rx-7900-xtx-1"};
  EXPECT_EQ(ids_of(join({{{kXtx, kXtx}, {}, {}}})), expected);
  EXPECT_EQ(ids_of(join({{{}, {kXtx, kXtx}, {}}})), expected);
  const auto gpus = join({{{kXtx, kXtx}, {kXtx, kXtx}, {kXtx, kXtx}}});
  EXPECT_EQ(ids_of(gpus), expected);
  EXPECT_EQ(gpus[1].position, (PerSource<std::optional<std::size_t>>{1, 1, 1}));
}

TEST(Join, AnotherModelDoesNotShiftAnId) {
  EXPECT_EQ(ids_of(join({{{kRyzen, kXtx}, {kXtx}, {}}})), (Ids{"wsl-radeon-graphics-0", "wsl-radeon-rx-7900-xtx-0"}));
}

TEST(Join, TheLuidOverrulesTheOrder) {
  const ReportedGpu first{.name = "Radeon", .luid = "a"};
  const ReportedGpu second{.name = "Radeon", .luid = "b"};
  EXPECT_EQ(join({{{first, second}, {second, first}, {}}})[0].position[kHip], 1U);
}

TEST(Join, AnAddressThatOnlyHipKnowsDoesNotChangeTheId) {
  const auto gpus = join({{{kXtx}, {{.name = kXtx.name, .pci_address = "0000:03:00.0"}}, {}}});
  EXPECT_EQ(ids_of(gpus), Ids{"wsl-radeon-rx-7900-xtx-0"});
  EXPECT_EQ(gpus[0].facts.pci_address, "0000:03:00.0");
}

TEST(Join, AnAddressThatIsSharedIsNotAnId) {
  const ReportedGpu twin{.name = "Radeon", .pci_address = "0000:01:00.0"};
  EXPECT_EQ(ids_of(join({{{}, {twin, twin}, {}}})), (Ids{"wsl-radeon-0", "wsl-radeon-1"}));
}

TEST(Join, VramTellsCardsApartWhenNamesDiffer) {
  const auto gpus = join({{{with_vram(kRyzen, 0.5), with_vram(kXtx, 24)}, {with_vram({.name = "gfx1100"}, 23.9)}, {}}});
  ASSERT_EQ(gpus.size(), 2U);
  EXPECT_EQ(gpus[1].position[kHip], 0U);
}

TEST(Join, AnEntryThatFitsSeveralIsLeftOut) {
  const auto gpus = join({{{kRyzen, kXtx}, {{.name = "gfx1100"}}, {}}});
  ASSERT_EQ(gpus.size(), 2U);
  EXPECT_FALSE(gpus[0].position[kHip] || gpus[1].position[kHip]);
}

TEST(Join, AnAdapterThatSaysNothingAppearsOnlyIfRocmClaimsIt) {
  const ReportedGpu silent{.luid = "a"};
  EXPECT_EQ(ids_of(join({{{silent}, {}, {}}})), Ids{});
  EXPECT_EQ(join({{{silent}, {kXtx}, {}}}).at(0).position[kDxcore], 0U);

  const auto unsure = join({{{silent, {.luid = "b"}}, {kXtx}, {}}});
  EXPECT_EQ(ids_of(unsure), Ids{"wsl-radeon-rx-7900-xtx-0"});
  EXPECT_EQ(unsure[0].position[kDxcore], std::nullopt);
}

TEST(Report, SurvivesTheTripAndNamesCannotForgeLines) {
  LibraryReport report{.library = "/lib/x.so",
                       .gpus = {with_vram({.name = "a=b", .compute_units = 64, .integrated = true}, 31.9), kXtx}};
  EXPECT_EQ(decode<LibraryReport>(encode(report)), report);
  report.gpus[0].name = "x\npower_watts=100";
  EXPECT_EQ(decode<LibraryReport>(encode(report)).gpus[0].sample.power_watts, std::nullopt);
}

TEST(Report, DropsWhatNoGpuCouldGive) {
  const auto report = decode<LibraryReport>(*parse_json(R"({"noise": 5, "gpus": [{"power_watts": 4294967295,
      "busy_percent": "nan", "fan_rpm": -1, "temperature_celsius": {"edge": 65535}, "compute_units": 1e30}]})"));
  ASSERT_EQ(report.gpus.size(), 1U);
  EXPECT_EQ(report.gpus[0], ReportedGpu{});
  EXPECT_EQ(pci_address_or_none(0, ~0U, 0xffff, 0xffff), "");
}

}  // namespace
}  // namespace gpuwatt::wsl
