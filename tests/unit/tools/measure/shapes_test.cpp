#include "tools/measure/progress/shapes.hpp"

#include <gmock/gmock.h>

#include "tools/measure/progress/counter.hpp"
#include "tools/measure/progress/reader.hpp"

namespace gpuwatt::measure {
namespace {

struct Shape {
  const char* line;
  double value;
  double total;
  Role role;
};

const std::vector<Shape> kShapes{
    {" 12%|█▏        | 120/1000 [00:31<03:50,  3.8it/s]", 120, 1000, Role::unknown},
    {"Epoch 3:  12%|#2  | 3/25 [00:31<03:50,  3.8it/s, v_num=0, val_loss=0.3]", 3, 25, Role::training},
    {"1|12|Loss: 1.25:   5%|▌ | 12/240 [00:31<03:50,  3.8it/s]", 12, 240, Role::training},
    {"Epochs:  10%|# | 1/10 [00:31<03:50, 31.0s/it]", 1, 10, Role::epochs},
    {"Epoch 1/3 [val]:  50%|## | 4/8 [00:01<00:01]", 4, 8, Role::auxiliary},
    {"sample_lora:  1%| | 20/2000 [00:31<03:50, lr: 1.0e-04 loss: 3.4e-01]", 20, 2000, Role::training},
    {"Generating Images:  50%|## | 1/2 [00:31<00:31]", 1, 2, Role::sampling},
    {"model.safetensors:  25%|## | 1.25G/5.00G [00:31<01:30, 41MB/s]", 1.25e9, 5e9, Role::auxiliary},
    {"37it [00:12,  3.01it/s]", 37, 0, Role::unknown},
    {"Epoch 0/2  ━━━━━━━━━━━━╸━━━ 12/40 0:00:01 • 0:00:03 9.85it/s", 12, 40, Role::training},
    {" 12/469 [>.............................] - ETA: 4s - loss: 0.31", 12, 469, Role::training},
    {"step    12/1000 | loss 3.9 | 531.2 ms", 12, 1000, Role::training},
    {"Step: 1,200  Loss: 3.9", 1200, 0, Role::training},
    {"{'global_step': 12, 'loss': 0.3}", 12, 0, Role::training},
    {" iteration       12/    1000 | consumed samples: 3072", 12, 1000, Role::training},
    {"Epoch 1 | iter 16 step 2 | loss train: 1.2, val: n/a", 16, 0, Role::training},
    {"Epoch: [3][ 120/5005]\tTime 0.31", 120, 5005, Role::training},
    {"Train Epoch: 1 [640/60000 (1%)]\tLoss: 0.31", 640, 60000, Role::training},
    {"mmengine - INFO - Epoch(train) [1][ 50/500]  lr: 1e-3", 50, 500, Role::training},
    {"Test: [ 10/196]\tTime 0.31", 10, 196, Role::auxiliary},
    {"eval step 3/20", 3, 20, Role::auxiliary},
    {"Epoch 3/10", 3, 10, Role::epochs},
};

TEST(ShapeTest, FindsTheCountAndWhatItCounts) {
  for (const Shape& shape : kShapes) {
    const Count count = recognise_count(shape.line).value_or(Count{.value = -1});
    EXPECT_EQ(std::tie(count.value, count.total, count.role), std::tie(shape.value, shape.total, shape.role))
        << shape.line;
  }
}

TEST(ShapeTest, TheReportedPatternFindsTheSameCount) {
  for (const Shape& shape : kShapes) {
    const auto groups = Regex::compile(recognise_count(shape.line).value().pattern)->search(shape.line);
    EXPECT_EQ(parse_count(groups.empty() ? "" : groups[1]), shape.value) << shape.line;
  }
}

TEST(ShapeTest, OtherNumbersAreNoCount) {
  for (const char* line :
       {"max_steps = 200", "time per step: 31 ms", "step 0.25", "2026/01/05 10:00:00 started", "batch size 8",
        "GET /v1/models HTTP/1.1 200", "{'eval_steps_per_second': 9.1}", "step 12ms"}) {
    EXPECT_FALSE(recognise_count(line)) << line;
  }
}

/// Each text comes a second after the one before.
void feed_each(auto reader, std::initializer_list<std::string_view> texts, ProgressLog& log) {
  double time = 0;
  for (const auto text : texts) reader.feed(text, ++time, log);
  log.close();
}

TEST(ReaderTest, AValueThatMostlyFallsIsNoCount) {
  ProgressLog log;
  feed_each(*ProgressReader::make(R"(loss ([\d.]+))"),
            {"loss 9\n", "loss 8\n", "loss 8.5\n", "loss 7\n", "loss 6\n", "loss 6.5\n", "loss 5\n"}, log);
  EXPECT_FALSE(log.main_bar());
  EXPECT_THAT(log.why_not_steady(), testing::HasSubstr("keeps falling"));
}

TEST(ReaderTest, ABarOfTwoStepsCounts) {
  ProgressLog log;
  feed_each(ProgressReader(),
            {"\r  0%| | 0/2 [", "\r 50%| | 1/2 [", "\r100%| | 2/2 [", "\r  0%| | 0/2 [", "\r 50%| | 1/2 [",
             "\r100%| | 2/2 ["},
            log);
  EXPECT_EQ(log.reached(log.main_bar().value()).work, 4);
}

TEST(ReaderTest, ABarThatIsCutShortIsNotCreditedWithItsLastStep) {
  ProgressLog log;
  feed_each(ProgressReader(), {"\r  0%| | 0/3 [", "\r 33%| | 1/3 [loss=1", "\r 67%| | 2/3 [loss=1"}, log);
  EXPECT_EQ(log.reached(log.main_bar().value()).work, 2);
}

TEST(ReaderTest, AnIdleServersSilenceIsNoWork) {
  ProgressLog log;
  auto reader = *ProgressReader::for_rate(R"(([\d.]+) tokens/s)");
  for (const double time : {10, 20, 30, 1000, 1010}) reader.feed("50.0 tokens/s\n", time, log);
  EXPECT_EQ(log.reached(ProgressLog::kOnlyBar).work, 4 * 10 * 50);
}

TEST(ReaderTest, SaysWhenThePatternMatchesSeveralRates) {
  for (const char* text : {"prompt: 900 tokens/s, generation: 50 tokens/s\n", "900 tokens/s\n50 tokens/s\n"}) {
    ProgressLog log;
    feed_each(*ProgressReader::for_rate(R"((\d+) tokens/s)"), {text, text}, log);
    EXPECT_THAT(log.notes(log.main_bar()), testing::ElementsAre(testing::HasSubstr("several rates")));
  }
}

TEST(CounterTest, AddsUpTheSeriesThatMatch) {
  ProgressLog log;
  feed_each(*CounterReader::make(R"(vllm:tokens_total{model="a}"})"),
            {"vllm:tokens_total{engine=\"0\",model=\"a}\"} 1e+03\r\nvllm:tokens_total{model=\"b\"} 5\r\n",
             "vllm:tokens_total{engine=\"0\",model=\"a}\"} 1010.0 1700000000\nvllm:tokens_total{model=\"b\"} 99\n"
             "vllm:tokens_total{engine=\"1\",model=\"a}\"} 7\nvllm:tokens_total_created{model=\"a}\"} 1.7e9\n"},
            log);
  EXPECT_EQ(log.reached(ProgressLog::kOnlyBar).work, 17);
}

TEST(CounterTest, SaysWhyThereIsNothingToCount) {
  for (const auto& [page, cause] :
       {std::pair{"# TYPE tokens gauge\ntokens 5\n", "gauge"}, {"other 5\n", "no series"}}) {
    ProgressLog log;
    feed_each(*CounterReader::make("tokens"), {page}, log);
    EXPECT_THAT(log.why_not_steady(), testing::HasSubstr(cause));
  }
  EXPECT_FALSE(CounterReader::make("tokens{model=a}"));
}

}  // namespace
}  // namespace gpuwatt::measure
