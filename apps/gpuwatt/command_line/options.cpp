#include "apps/gpuwatt/command_line/options.hpp"

namespace gpuwatt::cli {

Option gpu_option() {
  return value_option("--gpu", "GPU", "The card, by index or id; needed only where several fit");
}

Option gpus_option(std::string_view otherwise) {
  return repeated_option("--gpu", "GPUS", "Cards by index or id, such as 0,1, or all; " + std::string(otherwise));
}

std::vector<Option> with_range_options(std::vector<Option> others) {
  others.insert(others.begin(),
                {value_option("--last", "DURATION", "The span up to now, such as 15m, 12h or 30d"),
                 value_option("--from", "TIME",
                              "The start: yesterday, a date and time, unix seconds, or a span back such as -90m"),
                 value_option("--to", "TIME", "The end, in the same forms")});
  return others;
}

Result<RangeQuery> read_range(const Arguments& arguments) {
  if (!arguments.has("--last")) return RangeQuery{arguments.value("--from"), arguments.value("--to")};
  if (arguments.has("--from") || arguments.has("--to")) return bad_input("give --last, or --from and --to, not both");
  const auto span = arguments.duration("--last");
  if (!span) return span.error();
  return RangeQuery{.from = "-" + format_duration(*span)};
}

}  // namespace gpuwatt::cli
