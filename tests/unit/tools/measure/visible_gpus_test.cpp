#include "tools/measure/job/visible_gpus.hpp"

#include <gmock/gmock.h>

#include "common/format.hpp"
#include "tools/measure/gpu_list.hpp"

namespace gpuwatt::measure {
namespace {

/// The runtime counts them as c, a, b.
std::vector<GpuStatus> three_cards(Vendor vendor) {
  return {{{.id = "a", .vendor = vendor, .uuid = "GPU-aa11", .runtime_index = 1}},
          {{.id = "b", .vendor = vendor, .uuid = "GPU-aa22", .runtime_index = 2}},
          {{.id = "c", .vendor = vendor, .uuid = "GPU-cc33", .runtime_index = 0}}};
}

std::string seen_with(const Variables& variables, const std::vector<GpuStatus>& gpus = three_cards(Vendor::amd)) {
  const auto visible = visible_gpus(gpus, variables);
  return visible ? join(gpu_ids(*visible), "") : "error";
}

TEST(VisibleGpusTest, HipChoosesAmongWhatRocrLeaves) {
  EXPECT_EQ(seen_with({}), "");
  EXPECT_EQ(seen_with({{"HIP_VISIBLE_DEVICES", "0"}}), "c");
  EXPECT_EQ(seen_with({{"ROCR_VISIBLE_DEVICES", "2,1"}, {"CUDA_VISIBLE_DEVICES", "1"}}), "a");
  EXPECT_EQ(seen_with({{"HIP_VISIBLE_DEVICES", "2"}, {"CUDA_VISIBLE_DEVICES", "1"}}), "b");
  EXPECT_EQ(seen_with({{"ROCR_VISIBLE_DEVICES", "gpu-AA2"}}), "b");
  EXPECT_EQ(seen_with({{"ROCR_VISIBLE_DEVICES", "GPU-aa"}}), "error");
  EXPECT_EQ(seen_with({{"HIP_VISIBLE_DEVICES", ""}}), "error");
}

TEST(VisibleGpusTest, EachRuntimeReadsItsListInItsOwnWay) {
  EXPECT_EQ(seen_with({{"ROCR_VISIBLE_DEVICES", "0, 1,1,2"}}), "ca");
  EXPECT_EQ(seen_with({{"HIP_VISIBLE_DEVICES", "0,0,2, 1"}}), "cb");
  EXPECT_EQ(seen_with({{"CUDA_VISIBLE_DEVICES", "1, 2,-1,0"}}, three_cards(Vendor::nvidia)), "ab");
  EXPECT_EQ(seen_with({{"CUDA_VISIBLE_DEVICES", "1,1"}}, three_cards(Vendor::nvidia)), "error");
}

TEST(VisibleGpusTest, AnAmbiguousNumberIsNotGuessedAt) {
  auto unlike = three_cards(Vendor::nvidia);
  unlike[0].name = "H100";
  EXPECT_EQ(seen_with({{"CUDA_VISIBLE_DEVICES", "1"}}, unlike), "error");
  EXPECT_EQ(seen_with({{"CUDA_VISIBLE_DEVICES", "1"}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}, unlike), "a");
  unlike[0].vendor = Vendor::amd;
  EXPECT_EQ(seen_with({{"CUDA_VISIBLE_DEVICES", "0"}}, unlike), "error");
  auto partitioned = three_cards(Vendor::amd);
  partitioned[1].runtime_index = 8;
  EXPECT_EQ(seen_with({{"HIP_VISIBLE_DEVICES", "1"}}, partitioned), "error");
}

}  // namespace
}  // namespace gpuwatt::measure
