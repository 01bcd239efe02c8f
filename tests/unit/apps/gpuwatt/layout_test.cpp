#include <gtest/gtest.h>

#include "apps/gpuwatt/views/chart.hpp"
#include "common/format.hpp"
#include "common/table.hpp"

namespace gpuwatt::cli {
namespace {

TEST(Format, ShowsTheUnknownAsADashAndNeverAsZero) {
  EXPECT_EQ(format_quantity(std::nullopt, "W"), "-");
  EXPECT_EQ(format_quantity(0, "W"), "0 W");
  EXPECT_EQ(format_quantity(96.6, "%"), "97%");
  EXPECT_EQ(format_bytes(19481526272.0), "18.1 GiB");
}

TEST(Format, ClipsByWhatTheTerminalShowsAndKeepsTheColourCodes) {
  EXPECT_EQ(clip("train.py", 8), "train.py");
  EXPECT_EQ(clip("訓練中.py", 6), "訓練…");
  EXPECT_EQ(clip("\x1b[1mtrain.py\x1b[0m", 4), "\x1b[1mtra\x1b[0m…");
}

TEST(Table, AlignsByWhatTheTerminalShows) {
  Table table({{"NAME"}, {"TEMP", Align::right}});
  table.add({"訓練中", "70 °C"});
  table.add({{"py", Style::bold}, "-"});
  EXPECT_EQ(table.render(false), "NAME     TEMP\n訓練中  70 °C\npy          -\n");
  EXPECT_NE(table.render(true).find("\x1b[1mpy\x1b[0m          -\n"), std::string::npos);
}

TEST(Table, PassesNoControlCharacterOn) {
  Table table({TableColumn{}});
  table.add({"a\x1b[2J\nb"});
  const auto text = table.render(false);
  EXPECT_EQ(text.find_first_of("\x1b\n"), text.size() - 1);
}

TEST(Table, FitsByDroppingColumnsAndThenWrapping) {
  Table table({{"HOST"}, {"GPU"}, {"FAN", Align::left, 2}, {"CLOCK", Align::left, 1}, {"WHY"}});
  table.add({"", "0", "900", "2688", "office hours, until six in the evening"});
  EXPECT_EQ(table.fit(50).render(false), "GPU  CLOCK  WHY\n0    2688   office hours, until six in the evening\n");
  EXPECT_EQ(table.fit(30).render(false), "GPU  WHY\n0    office hours, until six\n     in the evening\n");
}

TEST(Chart, LeavesGapsBlankAndStaysInItsScale) {
  const std::vector<std::optional<double>> values = {-5, std::nullopt, 60, 500};
  EXPECT_EQ(sparkline(values, 0, 100, 4), "▁ ▅█");
  EXPECT_EQ(sparkline(values, 0, 0, 2), "▁▁");
  EXPECT_EQ(meter(0.5, 4), "■■··");
  EXPECT_EQ(meter(3, 2), "■■");
}

}  // namespace
}  // namespace gpuwatt::cli
