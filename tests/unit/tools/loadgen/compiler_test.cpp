// Every kernel through the real hipRTC, which needs no GPU, and a look at the machine code.
// GPUWATT_TEST_ROCM names a folder with lib/libamdhip64.so.6 and lib/libhiprtc.so.6.

#include "tools/loadgen/compiler.hpp"

#include <elf.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>

#include "tools/loadgen/kernel_source.hpp"

namespace gpuwatt::loadgen {
namespace {

template <typename T>
T read_at(std::string_view bytes, std::size_t offset) {
  T value{};
  std::memcpy(&value, bytes.substr(offset, sizeof value).data(), sizeof value);
  return value;
}

std::string_view instructions_of(std::string_view code) {
  const auto header = read_at<Elf64_Ehdr>(code, 0);
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(code, header.e_shoff + i * sizeof(Elf64_Shdr));
    if ((section.sh_flags & SHF_EXECINSTR) != 0) return code.substr(section.sh_offset, section.sh_size);
  }
  return {};
}

/// V_WMMA_F32_16X16X16_BF16 is opcode 65 of the VOP3P encoding, 0xcc, on RDNA3 and RDNA4.
int count_wmma(std::string_view code) {
  const auto text = instructions_of(code);
  int count = 0;
  for (std::size_t at = 0; at + 4 <= text.size(); at += 4) count += read_at<unsigned>(text, at) >> 16 == 0xcc41 ? 1 : 0;
  return count;
}

/// For each kernel, the first byte of a value in its MessagePack metadata. Numbers under 128 are that byte.
std::vector<int> metadata_of(std::string_view code, std::string_view key) {
  std::vector<int> values;
  for (auto at = code.find(key); at != std::string_view::npos; at = code.find(key, at + 1)) {
    values.push_back(read_at<unsigned char>(code, at + key.size()));
  }
  return values;
}

void expect_no_spills(const Result<std::string>& code, std::size_t kernels) {
  ASSERT_TRUE(code) << code.error().message();
  for (const char* key : {".vgpr_spill_count", ".sgpr_spill_count", ".private_segment_fixed_size"}) {
    EXPECT_EQ(metadata_of(*code, key), std::vector<int>(kernels, 0)) << key;
  }
}

class RealHiprtc : public testing::TestWithParam<std::pair<const char*, MatrixUnits>> {};

TEST_P(RealHiprtc, CompilesEveryKernelWithoutSpills) {
  const char* const rocm = std::getenv("GPUWATT_TEST_ROCM");
  if (rocm == nullptr) GTEST_SKIP() << "needs hipRTC: set GPUWATT_TEST_ROCM";
  const auto runtime = std::string(rocm) + "/lib/libamdhip64.so.6";
  Compiler::load_comgr(runtime);
  const auto compiler = Compiler::open_hiprtc(runtime);
  ASSERT_TRUE(compiler) << compiler.error().message();
  const auto [architecture, units] = GetParam();
  ASSERT_EQ(best_units(architecture), units);

  expect_no_spills(compiler->compile(stream_source(), architecture), 4);
  const auto portable = compiler->compile(matrix_source(MatrixUnits::portable, 2), architecture);
  ASSERT_NO_FATAL_FAILURE(expect_no_spills(portable, 1));
  EXPECT_EQ(count_wmma(*portable), 0);
  EXPECT_NE(compiler->compile("int x = y;", architecture).error().message().find("undeclared"), std::string::npos);
  if (units == MatrixUnits::portable) return;

  const auto fast = compiler->compile(matrix_source(units, ring_stages(units, 65536)), architecture);
  ASSERT_NO_FATAL_FAILURE(expect_no_spills(fast, 1));
  EXPECT_EQ(count_wmma(*fast), 16) << "a wave's 4 x 4 fragments";
  EXPECT_EQ(metadata_of(*fast, ".wavefront_size"), std::vector{32});
}

INSTANTIATE_TEST_SUITE_P(
    , RealHiprtc,
    testing::Values(std::pair{"gfx1032", MatrixUnits::portable}, std::pair{"gfx1100", MatrixUnits::rdna3},
                    std::pair{"gfx1101", MatrixUnits::rdna3}, std::pair{"gfx1201", MatrixUnits::rdna4},
                    std::pair{"gfx942:sramecc+:xnack-", MatrixUnits::portable}),
    [](const auto& instance) { return std::string(instance.param.first, std::strcspn(instance.param.first, ":")); });

TEST(RealNvrtc, CompilesEveryKernel) {
  const auto compiler = Compiler::open_nvrtc({}, 13);
  if (!compiler) GTEST_SKIP() << "needs NVRTC: " << compiler.error().message();
  for (const auto& source :
       {stream_source(), matrix_source(MatrixUnits::portable, 2), matrix_source(MatrixUnits::mma, 4)}) {
    const auto code = compiler->compile(source, "sm_80");
    ASSERT_TRUE(code) << code.error().message();
    EXPECT_FALSE(instructions_of(*code).empty());
  }
}

}  // namespace
}  // namespace gpuwatt::loadgen
