#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tools/measure/measurement.hpp"
#include "tools/measure/progress/reader.hpp"

namespace gpuwatt::measure {
namespace {

class ProgressTest : public testing::Test {
 protected:
  void use(const std::string& pattern) { reader_ = *ProgressReader::make(pattern); }

  void print(const std::string& bytes, double after_seconds = 1) { reader_.feed(bytes, now_ += after_seconds, log_); }

  void tqdm(int first, int last, int total, double step_seconds) {
    for (int n = first; n <= last; ++n) print(fmt::format("\r 7%|# | {}/{} [00:01<00:09]", n, total), step_seconds);
  }

  void steps(int first, int last, double step_seconds) {
    for (int n = first; n <= last; ++n) print(fmt::format("step {}\n", n), step_seconds);
  }

  Measurement overall() { return measure_intervals(log_.intervals(log_.main_bar().value(), 0, now_), {}); }

  ProgressReader reader_ = *ProgressReader::make(R"((?:step |\| )(\d+))");
  ProgressLog log_;
  double now_ = 0;
};

TEST_F(ProgressTest, RefusesPatternsWithoutOneGroup) {
  for (const char* pattern : {R"(\d+)", R"((\d+)/(\d+))", "(["}) {
    EXPECT_EQ(ProgressReader::make(pattern).error().fault, Fault::bad_input) << pattern;
  }
}

TEST_F(ProgressTest, ABarCountsBeforeItsLineEnds) {
  tqdm(0, 4, 100, 3);
  EXPECT_EQ(log_.last_change(), 15);
  EXPECT_DOUBLE_EQ(overall().throughput, 1.0 / 3);
}

TEST_F(ProgressTest, ANumberCutInTwoIsNotTakenForAnother) {
  steps(120, 123, 1);
  print("step 1");
  print("24\n", 0);
  EXPECT_EQ(overall().ticks, 4);
  EXPECT_DOUBLE_EQ(overall().throughput, 1);
}

TEST_F(ProgressTest, ANumberThatEndsItsLineKeepsItsTime) {
  for (int n = 1; n <= 5; ++n) print(fmt::format("\rstep {}", n), n);
  EXPECT_EQ(log_.last_change(), 1 + 2 + 3 + 4);
}

TEST_F(ProgressTest, ReadsColoursSeparatorsAndSuffixes) {
  use(R"(tokens: ([\d,.]+[kM]?))");
  for (const char* count : {"500,000", "750k", "1.0M", "1,250,000"}) {
    print(fmt::format("\x1b[1;32mtokens:\x1b[0m \x1b[36m{}\x1b[0m\r\n", count));
  }
  EXPECT_DOUBLE_EQ(overall().throughput, 250'000);
}

TEST_F(ProgressTest, SurvivesEndlessAndBinaryLines) {
  use(R"(.*step (\d+))");
  print(std::string(1 << 20, '\xff') + "\x1b[");
  print("\n");
  steps(1, 4, 1);
  EXPECT_DOUBLE_EQ(overall().throughput, 1);
}

TEST_F(ProgressTest, ReadsEcmaScriptPatterns) {
  for (const char* pattern : {R"((\d+)(?=\/9))", R"(^(?!eval)\S+ (\d+))", R"(\u0070[^](\d+))", R"(\b([[:digit:]]+)\/)",
                              R"(\i?step.*?(\d{1,3}))", R"(p (\d+)(?:[]|/)9$)"}) {
    ProgressLog log;
    auto reader = ProgressReader::make(pattern);
    ASSERT_TRUE(reader) << reader.error().message();
    reader->feed("step 3/9\n", 1, log);
    reader->feed("step 4/9\n", 2, log);
    log.close();
    EXPECT_EQ(log.reached(log.main_bar().value()).work, 1) << pattern;
  }
}

TEST_F(ProgressTest, ALineThatBacktracksWithoutEndIsPassedOver) {
  use(R"(^(?:\w+\s?)+: (\d+))");
  print(std::string(100, 'a') + "! : 7\n");
  EXPECT_FALSE(log_.last_change());
  print("step: 1\n");
  EXPECT_EQ(log_.last_change(), 2);
}

TEST_F(ProgressTest, AGroupThatTakesNoPartIsNoCount) {
  use(R"(done|step (\d+))");
  print("done\n");
  EXPECT_FALSE(log_.last_change());
}

TEST_F(ProgressTest, ARefreshIsNoTick) {
  for (int n = 0; n < 12; ++n) print(fmt::format("\rstep {} loss {}", n / 3, n));
  EXPECT_DOUBLE_EQ(overall().throughput, 1.0 / 3);
}

TEST_F(ProgressTest, BufferedOutputIsTimedFromFlushToFlush) {
  for (int flush = 0; flush < 6; ++flush) {
    std::string lines;
    for (int n = 0; n < 500; ++n) lines += fmt::format("step {}\n", flush * 500 + n);
    print(lines.substr(0, 1000), 9.999);
    print(lines.substr(1000), 0.001);
  }
  EXPECT_NEAR(overall().throughput, 50, 1e-9);
  EXPECT_EQ(overall().ticks, 5);
}

TEST_F(ProgressTest, EarlierBarsAreNotTheJob) {
  tqdm(0, 4, 4, 0.2);
  tqdm(0, 50, 50, 0.1);
  const auto mapping = log_.steady_bar(2);
  ASSERT_TRUE(mapping);
  EXPECT_FALSE(log_.unfinished(*mapping));
  tqdm(0, 10, 1000, 3);
  ASSERT_NE(log_.steady_bar(2).value(), *mapping);
  EXPECT_TRUE(log_.unfinished(*log_.main_bar()));
  EXPECT_DOUBLE_EQ(overall().throughput, 1.0 / 3);
  EXPECT_EQ(log_.reached(*log_.main_bar()).work, 10);
}

TEST_F(ProgressTest, BarsWithoutTotalsDifferByRate) {
  steps(1, 40, 0.1);
  steps(1, 10, 3);
  EXPECT_DOUBLE_EQ(overall().throughput, 1.0 / 3);
}

TEST_F(ProgressTest, ASlowFirstStepIsNotSteady) {
  tqdm(0, 0, 100, 1);
  tqdm(1, 1, 100, 30);
  tqdm(2, 4, 100, 1);
  EXPECT_FALSE(log_.steady_bar(2));
  tqdm(5, 5, 100, 1);
  EXPECT_TRUE(log_.steady_bar(2));
}

TEST_F(ProgressTest, EpochsAreOneBarWithoutTheTimeBetween) {
  for (int epoch = 0; epoch < 3; ++epoch) {
    now_ += 100;
    steps(1, 10, 2);
  }
  EXPECT_DOUBLE_EQ(overall().throughput, 0.5);
  EXPECT_EQ(log_.reached(*log_.main_bar()).work, 30);
}

TEST_F(ProgressTest, AnEvaluationIsLeftOut) {
  tqdm(480, 500, 9000, 1);
  tqdm(0, 50, 50, 0.1);
  tqdm(501, 510, 9000, 1);
  EXPECT_DOUBLE_EQ(overall().throughput, 1);
}

TEST_F(ProgressTest, ComingBackFromAnEvaluationIsNoLeapInWork) {
  steps(480, 500, 1);
  steps(1, 5, 1);
  steps(501, 510, 1);
  EXPECT_DOUBLE_EQ(overall().throughput, 1);
}

TEST_F(ProgressTest, CatchingUpAfterAHiccupIsNoLeap) {
  for (int n = 0; n <= 5; ++n) print(fmt::format("step {}\n", n * 1000), 0.1);
  print("step 5001\n", 0.2);
  print("step 7000\n", 0.001);
  EXPECT_EQ(log_.reached(*log_.main_bar()).work, 7000);
}

TEST_F(ProgressTest, AnOuterBarDoesNotBreakTheInnerOne) {
  for (int n = 0; n <= 10; ++n) print(fmt::format("\r| {}/100 [\n\r| 2/30 [\x1b[A", n), 0.5);
  EXPECT_DOUBLE_EQ(overall().throughput, 2);
  EXPECT_EQ(overall().ticks, 10);
}

TEST_F(ProgressTest, AResumedJobIsNotCreditedWithItsPast) {
  steps(5000, 5010, 1);
  EXPECT_EQ(log_.reached(*log_.main_bar()).work, 10);
}

TEST_F(ProgressTest, AShortJobStillHasItsWork) {
  steps(1, 2, 1);
  log_.close();
  EXPECT_EQ(log_.reached(log_.main_bar().value()).work, 2);
}

TEST_F(ProgressTest, ALongJobLosesDetailButNoWork) {
  for (int n = 0; n <= 100'000; ++n) log_.add(now_ = n, 3 * n);
  EXPECT_LT(overall().ticks, 33'000);
  EXPECT_DOUBLE_EQ(overall().throughput, 3);
  EXPECT_EQ(overall().seconds, 100'000);
}

}  // namespace
}  // namespace gpuwatt::measure
