#include "collectors/amdgpu/gpu_metrics.hpp"

#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr std::uint64_t kThreeJoules = std::uint64_t{3} << 16;

std::optional<ThrottleSet> reasons_in(const MetricsTable& table, const Residency& before = {}) {
  return throttle_reasons(parse_gpu_metrics(table.bytes).value(), before, false);
}

ThrottleSet only(Throttle reason) {
  return ThrottleSet().set(reason);
}

void expect_common_fields(const std::string& bytes) {
  const auto metrics = parse_gpu_metrics(bytes);
  ASSERT_TRUE(metrics);
  EXPECT_EQ(metrics->hotspot_celsius, 71);
  EXPECT_EQ(metrics->energy_joules, 3);
  EXPECT_EQ(metrics->pcie_link_lanes, 16);
  EXPECT_EQ(metrics->pcie_link_gigatransfers, 2.5);
}

TEST(GpuMetrics, ReadsEveryDiscreteLayout) {
  expect_common_fields(
      MetricsTable(1, 0, 80).put(18, 2, 71).put(36, 4, kThreeJoules).put(74, 1, 16).put(75, 1, 25).bytes);
  // Content revision, size, and the offsets of the hotspot, the energy and the link.
  const std::array<int, 5> layouts[] = {{1, 96, 6, 24, 74},   {2, 104, 6, 24, 74},  {3, 120, 6, 24, 74},
                                        {4, 288, 4, 24, 48},  {5, 360, 4, 88, 112}, {6, 1664, 4, 16, 60},
                                        {7, 2208, 4, 24, 68}, {8, 3872, 4, 24, 68}};
  for (const auto& [content, size, hotspot, energy, link] : layouts) {
    SCOPED_TRACE(content);
    MetricsTable table(1, content, size);
    expect_common_fields(
        table.put(hotspot, 2, 71).put(energy, 8, kThreeJoules).put(link, 2, 16).put(link + 2, 2, 25).bytes);
  }
}

TEST(GpuMetrics, ReadsTheLayoutThatDescribesItself) {
  MetricsTable table(1, 9, 200);
  std::size_t offset = 8;
  int records = 0;
  const auto add = [&](std::uint64_t id, std::uint64_t type, std::uint64_t values, std::uint64_t first) {
    const std::size_t size = std::size_t{1} << (type / 2);
    table.put(offset, 8, values | id << 10 | type << 20).put(offset + 8, size, first).put(4, 4, ++records);
    offset += 8 + values * size;
  };
  add(0, 2, 1, 71);
  add(33, 2, 8, 2100);
  add(999, 1, 3, 1);
  add(7, 6, 1, kThreeJoules);
  add(11, 4, 1, 50);
  add(14, 4, 1, 9);
  add(16, 2, 1, 16);
  add(17, 2, 1, 25);
  expect_common_fields(table.bytes);
  EXPECT_EQ(reasons_in(table, {50, 8}), only(kThrottleThermal));
  EXPECT_FALSE(parse_gpu_metrics(table.put(0, 2, offset - 1).bytes));
}

TEST(GpuMetrics, SortsThrottleBitsIntoReasons) {
  const std::pair<int, Throttle> bits[] = {{0, kThrottlePower},    {7, kThrottlePower},    {16, kThrottleCurrent},
                                           {23, kThrottleCurrent}, {32, kThrottleThermal}, {47, kThrottleThermal},
                                           {56, kThrottleOther}};
  for (const auto& [bit, reason] : bits) {
    const std::uint64_t value = std::uint64_t{1} << bit;
    EXPECT_EQ(reasons_in(MetricsTable(1, 3, 120).put(112, 8, value)), only(reason)) << bit;
    for (const int content : {2, 3, 4}) {
      EXPECT_EQ(reasons_in(MetricsTable(2, content, 168).put(120, 8, value)), only(reason)) << bit;
    }
  }
}

TEST(GpuMetrics, DoesNotGuessWhatAChipsOwnBitsMean) {
  EXPECT_EQ(reasons_in(MetricsTable(1, 0, 80).put(68, 4, 0)), ThrottleSet());
  EXPECT_EQ(reasons_in(MetricsTable(2, 0, 120).put(112, 4, 2)), only(kThrottleOther));
  EXPECT_EQ(reasons_in(MetricsTable(2, 1, 120).put(108, 4, 2)), only(kThrottleOther));
  EXPECT_EQ(reasons_in(MetricsTable(2, 1, 120)), std::nullopt);
}

TEST(GpuMetrics, TellsThrottlingFromCountersThatGrew) {
  const auto instinct = MetricsTable(1, 6, 1664).put(32, 4, 500).put(40, 4, 20).put(44, 4, 7);
  EXPECT_EQ(reasons_in(instinct, {10, 7, 400}), only(kThrottlePower));
  EXPECT_EQ(reasons_in(instinct, {20, 7, 400}), ThrottleSet());
  EXPECT_EQ(reasons_in(instinct, {20, 7, 500}), std::nullopt);
  EXPECT_EQ(reasons_in(instinct, {90, 7, 400}), std::nullopt);
  EXPECT_EQ(reasons_in(MetricsTable(3, 0, 264).put(236, 4, 5).put(248, 4, 3), {5, 2}), only(kThrottleThermal));
}

TEST(GpuMetrics, SkipsUnknownVersionsAndShortTables) {
  EXPECT_FALSE(parse_gpu_metrics(MetricsTable(1, 10, 120).bytes));
  EXPECT_FALSE(parse_gpu_metrics(MetricsTable(4, 0, 120).bytes));
  const std::string whole = MetricsTable(1, 3, 120).bytes;
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(parse_gpu_metrics(whole.substr(0, size)));
  EXPECT_FALSE(parse_gpu_metrics(MetricsTable(1, 3, 120).put(112, 8, 1).put(0, 2, 116).bytes)->throttle_bits);
}

}  // namespace
}  // namespace gpuwatt::amdgpu
