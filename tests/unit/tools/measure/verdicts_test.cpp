#include <gmock/gmock.h>

#include "common/format.hpp"
#include "tools/measure/job/process.hpp"
#include "tools/measure/load/load.hpp"
#include "tools/measure/sweep/analysis.hpp"
#include "tools/measure/sweep/caps.hpp"

namespace gpuwatt::measure {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

SweepPoint point_at(int watts, double throughput, double spread = 0.001) {
  return make_sweep_point(watts, {.throughput = throughput, .spread = spread, .power_watts = watts}, {});
}

std::vector<SweepPoint> r9700_points(double repeat = 111) {
  return {point_at(300, 111), point_at(250, 105.2), point_at(210, 100), point_at(300, repeat)};
}

TEST(SweepTest, RecommendsTheLowestCapWithinTheLimit) {
  for (const auto& [limit, watts] : {std::pair{0.12, 210}, {0.07, 250}, {0.0, 300}}) {
    const auto result = analyse_sweep(r9700_points(), true, limit);
    EXPECT_EQ(result.recommended_watts, watts);
    EXPECT_EQ(result.most_efficient_watts, 210);
    EXPECT_NEAR(result.points[0].slowdown, 0.0991, 1e-4);
    EXPECT_THAT(result.notes, ElementsAre());
  }
  EXPECT_THAT(analyse_sweep(r9700_points(), true, 0.12).summary,
              HasSubstr("9.9% slower than 300 W, on 22.3% less energy"));
}

TEST(SweepTest, SaysWhenItCannotTell) {
  const auto noisy =
      analyse_sweep({point_at(300, 101, 0.02), point_at(210, 100, 0.02), point_at(300, 101, 0.02)}, true, 0.1);
  EXPECT_EQ(noisy.within_noise, true);
  EXPECT_THAT(analyse_sweep(r9700_points(), true, 0.1).notes,
              Contains(HasSubstr("210 W is within noise of the limit")));
  EXPECT_THAT(analyse_sweep(r9700_points(107), true, 0.3).notes, Contains(HasSubstr("3.6% slower when repeated")));
}

TEST(SweepTest, AWidePointDecidesNothing) {
  auto points = r9700_points();
  points[2] = point_at(210, 130, 0.2);
  auto result = analyse_sweep(points, true, 0.07);
  EXPECT_EQ(result.recommended_watts, 250);
  EXPECT_EQ(result.points[2].slowdown, 0);
  EXPECT_THAT(result.notes, Contains(HasSubstr("At 210 W, the spread stayed wide")));

  points = r9700_points();
  points.front() = point_at(300, 80, 0.2);
  EXPECT_EQ(analyse_sweep(points, true, 0.07).recommended_watts, 250) << "the repeat stands in";
  points.back() = points.front();
  result = analyse_sweep(points, true, 0.07);
  EXPECT_FALSE(result.recommended_watts);
  EXPECT_THAT(result.summary, HasSubstr("300 W may be the fastest"));
}

TEST(SweepTest, ComparesOnlyCapsThatRan) {
  auto points = r9700_points();
  points.front().held_watts = points.back().held_watts = 250;
  EXPECT_THAT(analyse_sweep(points, true, 0.07).summary, HasSubstr("4.9% slower than 250 W"));
  points[1].limited_by = "policy:office";
  EXPECT_THAT(analyse_sweep(points, true, 0.07).summary, HasSubstr("fewer than two caps"));
}

TEST(SweepTest, AJobThatChangedByMoreThanTheLimitGetsNoRecommendation) {
  EXPECT_FALSE(analyse_sweep(r9700_points(90), true, 0.1).recommended_watts);
}

TEST(SweepTest, OneCutShortRecommendsNothing) {
  const auto result = analyse_sweep({point_at(300, 111), point_at(250, 105)}, false, 0.1);
  EXPECT_EQ(result.points.size(), 2);
  EXPECT_FALSE(result.recommended_watts);
}

TEST(SweepTest, DefaultCapsStopShortOfAnOverclock) {
  const auto caps = [](int floor, int usual, int most, int present) {
    return choose_caps({.max_watts = most, .default_watts = usual, .floor_watts = floor, .last_read_watts = present},
                       {});
  };
  EXPECT_THAT(*caps(210, 300, 300, 210), ElementsAre(300, 280, 255, 235, 210));
  EXPECT_EQ(caps(261, 290, 333, 290)->front(), 290);
  EXPECT_EQ(caps(261, 290, 333, 333)->front(), 333);
  EXPECT_THAT(*caps(93, 95, 95, 95), ElementsAre(95, 93));
  EXPECT_THAT(caps(95, 95, 95, 95).error().message(), HasSubstr("nothing to sweep"));
}

LoadReport load_report(double per_watt, double spread = 0.001) {
  return {{.unit = "TFLOP"}, "matrix", {}, 30, 300 * per_watt, spread, 300, per_watt, 310, 300};
}

std::size_t failures_of(LoadReport report, const Expectations& expectations, const Json& change = Json::object()) {
  report = decode(change, report);
  validate_load(report, expectations);
  return report.failures.size();
}

TEST(ValidationTest, OnlyAClearFallFailsTheBaseline) {
  const Expectations expectations{.baseline = load_report(1), .tolerance = 0.05};
  EXPECT_EQ(failures_of(load_report(0.96), expectations), 0);
  EXPECT_EQ(failures_of(load_report(0.94), expectations), 1);
  EXPECT_EQ(failures_of(load_report(0.94, 0.03), expectations), 0);
  EXPECT_EQ(failures_of(load_report(1), expectations, {{"throughput_per_watt", nullptr}}), 1);
  EXPECT_EQ(failures_of(load_report(1), expectations, {{"unit", "simulated Mcycles"}}), 1);
}

TEST(ValidationTest, NotesHowTheBaselineDiffers) {
  auto report = load_report(1);
  const auto baseline = decode(Json{{"cap_watts", 250.0}, {"size", "2 x 1 MiB"}}, report);
  validate_load(report, {.baseline = baseline});
  EXPECT_THAT(report.notes, ElementsAre("The baseline's cap_watts was 250, not 300.",
                                        R"(The baseline's size was "2 x 1 MiB", not null.)"));
}

TEST(ValidationTest, PowerMustBeHeldOverTheCapToFail) {
  EXPECT_EQ(failures_of(load_report(1), {}, {{"peak_watts", 400}}), 0);
  EXPECT_EQ(failures_of(load_report(1), {}, {{"power_watts", 320}}), 0);
  EXPECT_EQ(failures_of(load_report(1), {}, {{"cap_watts", 210}}), 1);
}

TEST(ReportTextTest, FiguresKeepFourDigits) {
  EXPECT_EQ(format_figure(0.061834), "0.06183");
  EXPECT_EQ(format_figure(432.51), "432.5");
  EXPECT_EQ(format_figure(1'203'800.4), "1,203,800");
  EXPECT_EQ(format_figure(0), "0");
}

TEST(JobNameTest, NeverHoldsAnArgument) {
  EXPECT_EQ(job_name({"/venv/bin/python", "-u", "src/train.py", "--key=secret"}), "train.py");
  EXPECT_EQ(job_name({"sh", "-c", "KEY=secret python train.py"}), "sh");
  EXPECT_EQ(job_name({"./trainer", "--config", "private.py"}), "trainer");
  EXPECT_LE(job_name({std::string(300, 'x')}).size(), 64);
}

}  // namespace
}  // namespace gpuwatt::measure
