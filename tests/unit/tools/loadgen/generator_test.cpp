// The generator and the real kernel source, through the HIP binding, on lanes that the CPU emulates.

#include "tools/loadgen/generator.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace gpuwatt::loadgen {
namespace {

using testing::HasSubstr;

class GeneratorTest : public testing::Test {
 protected:
  Result<std::unique_ptr<Generator>> start(const Generator::Request& request, const std::string& architecture,
                                           const char* fault = "", const char* free_kib = "600") {
    setenv("HIP_ON_CPU_DEVICES", ("0000:03:00.0=" + architecture).c_str(), 1);
    setenv("HIP_ON_CPU_FAULT", fault, 1);
    setenv("HIP_ON_CPU_FREE_KIB", free_kib, 1);
    auto opened = Runtime::open_hip(HIP_ON_CPU);
    if (!opened) return opened.error();
    runtime_ = *std::move(opened);
    return Generator::start(*runtime_, runtime_->devices.front(), request);
  }

  /// The first error in a few more checked rounds.
  static std::string failure_of(Generator& generator) {
    for (int round = 0; round < 5; ++round) {
      if (const auto status = generator.check_round(); !status) return status.error().message();
    }
    return "";
  }

  std::optional<Runtime> runtime_;
};

class EmulatedLanes : public GeneratorTest, public testing::WithParamInterface<std::pair<const char*, MatrixUnits>> {};

// Three stages deep. The portable kernel is cheap enough to emulate for two bands of tiles and several launches.
TEST_P(EmulatedLanes, EveryValueOfAProductIsRight) {
  const auto [architecture, units] = GetParam();
  const auto generator = start({"matrix"}, architecture);
  ASSERT_TRUE(generator) << generator.error().message();
  EXPECT_EQ((*generator)->matrix_kernel(), name_of(units));

  const unsigned rows = units == MatrixUnits::portable ? 17 * 128 : 128;
  const unsigned columns = 512;
  const unsigned depth = 96;
  const Operation product{Kernel::matrix, {0, rows * columns, 0}, {1, rows * depth, 7}, {2, columns * depth, 9}, depth};
  Executor executor(*runtime_, runtime_->devices.front());
  // The output is the first buffer, and this runtime's addresses are the host's.
  static const std::uint16_t* output = nullptr;
  static const auto allocate = runtime_->calls.allocate;
  output = nullptr;
  runtime_->calls.allocate = [](DeviceAddress* address, std::size_t bytes) {
    const int result = allocate(address, bytes);
    if (output == nullptr) output = reinterpret_cast<const std::uint16_t*>(*address);
    return result;
  };
  ASSERT_TRUE(executor.load({.buffers = {product.out, product.a, product.b}, .rounds = {{product}}}));
  ASSERT_TRUE(executor.use_units(units));
  const auto summaries = executor.run_and_summarize({product});
  ASSERT_TRUE(summaries);
  EXPECT_TRUE(Checker().check(product, summaries->front()));
  for (unsigned position = 0; position < 128 * 256; ++position) {
    const unsigned in_second_tile = position / 256 * columns + 256 + position % 256;
    const auto [value, tolerance] = reference_value(product, in_second_tile);
    ASSERT_NEAR(kernel::low_value(output[in_second_tile]), value, tolerance) << position;
  }
}

INSTANTIATE_TEST_SUITE_P(, EmulatedLanes,
                         testing::Values(std::pair{"gfx1032", MatrixUnits::portable},
                                         std::pair{"gfx1100", MatrixUnits::rdna3},
                                         std::pair{"gfx1201", MatrixUnits::rdna4}),
                         [](const auto& instance) { return instance.param.first; });

TEST_F(GeneratorTest, TrainChecksEveryKernelOfALayer) {
  const auto generator =
      start({"train", Multiplier::matrix_units, {.layers = 2, .width = 256, .hidden = 512}}, "gfx942", "", "25600");
  ASSERT_TRUE(generator) << generator.error().message();
  EXPECT_THAT((*generator)->plan().size, HasSubstr("128 tokens"));
  const auto work = (*generator)->run_batch();
  ASSERT_TRUE(work);
  EXPECT_EQ(*work, 64);
}

TEST_F(GeneratorTest, MemoryNeedsNoMatrixKernel) {
  const auto generator = start({"memory"}, "gfx1201", "compiler");
  ASSERT_TRUE(generator) << generator.error().message();
  EXPECT_EQ((*generator)->matrix_kernel(), "");
  EXPECT_EQ(failure_of(**generator), "");
  EXPECT_EQ((*generator)->rounds_checked(), 6);
}

TEST_F(GeneratorTest, FailingUnitsDoNotStart) {
  EXPECT_THAT(start({"matrix"}, "gfx1201", "units").error().message(), HasSubstr("wrong result"));
  EXPECT_THAT(start({"matrix"}, "gfx1201", "compiler").error().message(), HasSubstr("cannot compile"));
}

class BlasTest : public GeneratorTest, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Runtimes, BlasTest, testing::Values("HIP", "CUDA"));

// With one processor, as here, the product takes two calls of different heights.
TEST_P(BlasTest, GivesAnOblongProductInSeveralCalls) {
  ASSERT_TRUE(start({"memory"}, "gfx1201"));
  runtime_->name = GetParam();
  const auto folder = std::filesystem::path(ROCBLAS_ON_CPU).parent_path() / "rocblas/library";
  create_directories(folder);
  ASSERT_TRUE(std::ofstream(folder / "TensileLibrary_lazy_gfx1201.dat"));
  runtime_->blas_candidates = {ROCBLAS_ON_CPU};
  const auto blas = Blas::open(*runtime_);
  ASSERT_TRUE(blas) << blas.error().message();

  const unsigned rows = 3072;
  const unsigned columns = 768;
  const unsigned depth = 32;
  const Operation product{Kernel::matrix, {0, rows * columns, 0}, {1, rows * depth, 7}, {2, columns * depth, 9}, depth};
  std::vector<int> heights;
  Executor executor(*runtime_, runtime_->devices.front());
  executor.use_blas({.queue = [&](const Product& part) {
    heights.push_back(part.rows);
    return blas->queue(part);
  }});
  ASSERT_TRUE(executor.load({.buffers = {product.out, product.a, product.b}, .rounds = {{product}}}));
  const auto summaries = executor.run_and_summarize({product});
  ASSERT_TRUE(summaries) << summaries.error().message();
  EXPECT_TRUE(Checker().check(product, summaries->front()));
  EXPECT_THAT(heights, testing::ElementsAre(2048, 1024));
}

TEST_F(GeneratorTest, OneWrongBitUnderLoadIsAnError) {
  const auto generator = start({"matrix", Multiplier::portable}, "gfx1201", "bit");
  ASSERT_TRUE(generator) << generator.error().message();
  EXPECT_THAT(failure_of(**generator), HasSubstr("differs from what the same inputs gave before"));
}

TEST_F(GeneratorTest, AnEarlierRightResultCannotStandInForALostOne) {
  const auto generator = start({"memory"}, "gfx1201", "lost");
  ASSERT_TRUE(generator) << generator.error().message();
  EXPECT_THAT(failure_of(**generator), HasSubstr("unwritten"));
}

TEST(RuntimeTest, SaysWhyThereIsNoDevice) {
  setenv("HIP_ON_CPU_DEVICES", "", 1);
  EXPECT_THAT(Runtime::open_hip(HIP_ON_CPU).error().message(), HasSubstr("hipErrorNoDevice"));
  EXPECT_EQ(Runtime::open_hip("/nowhere/libamdhip64.so").error().fault, Fault::not_found);
  EXPECT_THAT(Runtime::open_hip("libm.so.6").error().message(), HasSubstr("has no hipInit"));
}

TEST(RuntimeTest, MatchesByAddressWhateverTheOrder) {
  setenv("HIP_ON_CPU_DEVICES", "0000:C3:00.0=gfx1100,0000:03:00.0=gfx1201", 1);
  const auto runtime = Runtime::open_hip(HIP_ON_CPU);
  ASSERT_TRUE(runtime);
  EXPECT_EQ(*match_device(runtime->devices, "0000:03:00.0", false), 1);
  EXPECT_EQ(*match_device(runtime->devices, "00000000:c3:00.0", false), 0);
  EXPECT_THAT(match_device(runtime->devices, "0000:07:00.0", true).error().message(), HasSubstr("0000:c3:00.0"));
}

TEST(RuntimeTest, GuessesOnlyWhereThereIsNoChoice) {
  setenv("HIP_ON_CPU_DEVICES", "0000:00:00.0=gfx1201", 1);
  const auto runtime = Runtime::open_hip(HIP_ON_CPU);
  ASSERT_TRUE(runtime);
  EXPECT_TRUE(match_device(runtime->devices, "", true));
  EXPECT_TRUE(match_device(runtime->devices, "0000:03:00.0", true));
  EXPECT_FALSE(match_device(runtime->devices, "", false));
  EXPECT_FALSE(match_device({{.pci_address = "0000:07:00.0"}}, "0000:03:00.0", true));
}

}  // namespace
}  // namespace gpuwatt::loadgen
