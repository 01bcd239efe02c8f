#include <gtest/gtest.h>

#include "apps/gpuwatt/command_line/command.hpp"

namespace gpuwatt::cli {
namespace {

using Strings = std::vector<std::string>;

Result<Invocation> parse(const Strings& words) {
  static const std::vector<Command> known = {
      {.name = "nap",
       .options = {positional_option("DEPTH", ""), value_option("--for", "DURATION", "").or_default("1m"),
                   repeated_option("--gpu", "GPU", ""), value_option("--mode", "MODE", "").one_of({"light", "deep"})}},
      {.name = "wrap", .options = {trailing_option("COMMAND", "")}},
      {.name = "raw", .raw = true},
  };
  return parse_command_line(known, words);
}

TEST(CommandLine, TakesGlobalOptionsOnEitherSideOfTheCommand) {
  const auto parsed = parse({"--host", "nap", "--json", "nap", "--host=b", "7", "--gpu", "0,1", "--gpu", "3"});
  ASSERT_TRUE(parsed);
  EXPECT_EQ(parsed->command->name, "nap");
  EXPECT_EQ(parsed->arguments.values("--host"), (Strings{"nap", "b"}));
  EXPECT_EQ(parsed->arguments.list("--gpu"), (Strings{"0", "1", "3"}));
  EXPECT_EQ(parsed->arguments.value("DEPTH"), "7");
  EXPECT_TRUE(parsed->arguments.has("--json"));
  EXPECT_FALSE(parsed->arguments.has("--for"));
  EXPECT_EQ(*parsed->arguments.duration("--for"), 1min);
}

TEST(CommandLine, TakesAValueThatStartsWithADash) {
  EXPECT_EQ(parse({"nap", "--for", "-90m"})->arguments.value("--for"), "-90m");
}

TEST(CommandLine, LeavesAWrappedOrRawCommandAlone) {
  const auto wrapped = parse({"wrap", "--", "python", "--json", "--", ""});
  EXPECT_EQ(wrapped->arguments.trailing(), (Strings{"python", "--json", "--", ""}));
  EXPECT_FALSE(wrapped->arguments.has("--json"));
  EXPECT_EQ(parse({"--json", "raw", "-lms", "--help"})->arguments.trailing(), (Strings{"-lms", "--help"}));
}

TEST(CommandLine, NamesEachMistake) {
  const std::vector<std::pair<Strings, std::string>> cases = {
      {{"napp"}, "did you mean 'nap'"},
      {{"nap", "--mod=deep"}, "did you mean '--mode'"},
      {{"nap", "--mode", "deap"}, "did you mean 'deep'"},
      {{"nap", "--for"}, "needs a value: --for DURATION"},
      {{"nap", "--for", "1s", "--for", "2s"}, "more than once"},
      {{"nap", "1", "2"}, "did not expect '2'"},
      {{"nap", "--", "x"}, "nothing after --"},
      {{"nap", "--json=false"}, "json"},
      {{"wrap", "python"}, "put -- before"},
      {{"--host"}, "--host"},
  };
  for (const auto& [words, expected] : cases) {
    const auto parsed = parse(words);
    ASSERT_FALSE(parsed) << expected;
    EXPECT_NE(parsed.error().message().find(expected), std::string::npos) << parsed.error().message();
  }
}

TEST(Watts, AreWholeAndPositiveWithOrWithoutTheUnit) {
  for (const char* text : {"210", "210W", "210 w"}) EXPECT_EQ(*parse_whole_watts(text), 210);
  for (const char* text : {"", "W", "0", "-5", "210.5", "2kW", "210WW", "210000000"})
    EXPECT_FALSE(parse_cap(text)) << text;
}

}  // namespace
}  // namespace gpuwatt::cli
