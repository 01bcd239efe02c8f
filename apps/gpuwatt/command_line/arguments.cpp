#include "apps/gpuwatt/command_line/arguments.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "common/text.hpp"

namespace gpuwatt::cli {

std::vector<std::string> Arguments::values(std::string_view name) const {
  for (const Values* source : {&given_, &defaults_}) {
    if (const auto found = source->find(name); found != source->end()) return found->second;
  }
  return {};
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  const auto all = values(name);
  if (all.empty()) return std::nullopt;
  return all.back();
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const std::string& text : values(name)) {
    for (const auto item : split(text, ',')) items.emplace_back(trim(item));
  }
  return items;
}

Result<Duration> Arguments::duration(std::string_view name) const {
  const auto text = value(name);
  if (!text) return bad_input(fmt::format("{} is needed", name));
  const auto span = parse_duration(*text);
  if (!span) return bad_input(fmt::format("{}: {}", name, span.error().message()));
  return *span;
}

Result<double> Arguments::number(std::string_view name) const {
  const auto text = value(name);
  if (!text) return bad_input(fmt::format("{} is needed", name));
  const auto parsed = parse_typed_number(*text);
  if (!parsed) return bad_input(fmt::format("{}: {} is not a number such as 0.25 or 1250", name, quote(*text)));
  return *parsed;
}

Result<WattsSpec> parse_cap(std::string_view text, bool clamp) {
  auto cap = parse_watts(Json(text), clamp);
  if (clamp || (cap && std::holds_alternative<NamedWatts>(*cap))) return cap;
  const auto watts = parse_whole_watts(text);
  if (!watts) return bad_input(watts.error().message() + "; min, max and default also work");
  return cap;
}

}  // namespace gpuwatt::cli
