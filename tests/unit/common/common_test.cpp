#include <gmock/gmock.h>

#include <array>

#include "common/clock.hpp"
#include "common/files.hpp"
#include "common/shared_library.hpp"
#include "common/text.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr WallTime kChristmasMorning{1'798'189'200s};

TEST(Duration, ReadsEveryUnitAndSums) {
  EXPECT_EQ(*parse_duration("100ms"), 100ms);
  EXPECT_EQ(*parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(*parse_duration("1h30m"), 90min);
  EXPECT_EQ(*parse_duration(" 2 h 5 min "), 125min);
  EXPECT_EQ(*parse_duration("1y"), 365 * 24h);
  EXPECT_EQ(format_duration(26h + 90s + 5ms), "1d2h1m30s5ms");
}

TEST(Duration, ReadsWordsInAnyCase) {
  for (const char* text :
       {"90 minutes", "90M", "1.5 Hours", "1H30M", "1 hr, 30 mins", "1 hour and 30 min", "5400 secs"}) {
    EXPECT_EQ(*parse_duration(text), 90min) << text;
  }
  for (const char* text : {"6M", "2 months"}) EXPECT_THAT(parse_duration(text).error().message(), HasSubstr("months"));
}

TEST(Duration, RefusesWhatIsAmbiguous) {
  for (const char* text : {"", "5", "5 ss", "2 hours and", "s", "-5s", "1,5s", "1.2.3s", "5 parsecs", "1h30", "101y"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Time, ReadsEveryForm) {
  for (const char* text : {"2026-12-25T09:00:00Z", "2026-12-25T10:00:00+01:00", "2026-12-25T10:00:00 01:00",
                           "2026-12-25 09:00:00.000Z", "1798189200", "-90m"}) {
    EXPECT_EQ(*parse_time(text, kChristmasMorning + 90min), kChristmasMorning) << text;
  }
  EXPECT_EQ(format_time(kChristmasMorning + 7ms), "2026-12-25T09:00:00.007Z");
}

TEST(Time, NamesTheMistake) {
  EXPECT_THAT(parse_time("1798189200000", {}).error().message(), HasSubstr("milliseconds"));
  EXPECT_THAT(parse_time("2026-12-25T09:00:00", {}).error().message(), HasSubstr("RFC 3339"));
  EXPECT_FALSE(parse_time("2026-02-30T09:00:00Z", {}));
  EXPECT_FALSE(parse_time("99999999999-01-01T00:00:00Z", {}));
}

TEST(Text, NumbersAreWholeOrNothing) {
  EXPECT_EQ(parse_integer(std::string_view("42\n\0\0", 5)), 42);
  EXPECT_EQ(parse_integer("0x1002\n", 16), 0x1002);
  EXPECT_EQ(parse_integer("\n"), std::nullopt);
  EXPECT_EQ(parse_integer("42 W"), std::nullopt);
  EXPECT_EQ(parse_number("nan"), std::nullopt);
}

TEST(Text, ATypedCommaIsDecimalUnlessItCouldSeparateThousands) {
  EXPECT_EQ(parse_typed_number("0,25"), 0.25);
  EXPECT_EQ(parse_typed_number("-0,125"), -0.125);
  EXPECT_EQ(parse_typed_number("12,5"), 12.5);
  EXPECT_EQ(parse_typed_number("12.5"), 12.5);
  for (const char* text : {"1,250", "1,2,3", "1.250,5", ","}) EXPECT_EQ(parse_typed_number(text), std::nullopt) << text;
}

TEST(Text, PrintableKeepsUnicodeAndDropsControls) {
  EXPECT_EQ(printable("80 °C 訓練"), "80 °C 訓練");
  EXPECT_EQ(printable("a\x1b[2J\n\xff\xc2\x9b"), "a?[2J????");
}

TEST(Text, SuggestsNearMissesOnly) {
  const std::array<std::string_view, 2> keys{"watts", "for"};
  EXPECT_EQ(suggest("wats", keys), "did you mean 'watts'?");
  EXPECT_EQ(suggest("limit", keys), "expected one of: watts, for");
}

TEST(Files, ReplacesAndMovesAsideWithoutLoss) {
  const TempFolder folder;
  for (const char* content : {"first", "second"}) {
    ASSERT_TRUE(replace_file(folder / "state", content, 0600));
    EXPECT_EQ(*read_file(*move_aside(folder / "state")), content);
  }
  EXPECT_THAT(list_folder(folder.path()), ElementsAre(HasSubstr("damaged"), HasSubstr("damaged")));
  EXPECT_EQ(read_file(folder / "state").error().fault, Fault::not_found);
}

TEST(SharedLibrary, TellsAbsentFromBroken) {
  const TempFolder folder;
  folder.write("broken.so", "not a library");
  EXPECT_EQ(SharedLibrary::open({folder / "absent.so"}).error().fault, Fault::not_found);
  EXPECT_EQ(SharedLibrary::open({folder / "broken.so"}).error().fault, Fault::system);

  double (*cosine)(double) = nullptr;
  ASSERT_TRUE(SharedLibrary::open({folder / "absent.so", "libm.so.6"})->bind("cos", cosine));
  EXPECT_EQ(cosine(0), 1);
}

}  // namespace
}  // namespace gpuwatt
