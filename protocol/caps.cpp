#include "protocol/caps.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/text.hpp"

namespace gpuwatt {

Result<WattsSpec> parse_watts(const Json& value, bool clamp) {
  constexpr double kLargestExact = 1e15;
  auto number = value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
  if (value.is_string()) {
    std::string text = to_lower(trim(value.get_ref<const std::string&>()));
    if (const auto name = enum_named<NamedWatts>(text)) return WattsSpec(*name);
    for (const std::string_view unit : {"watts", "w"}) {
      if (text.ends_with(unit)) text.resize(text.size() - unit.size());
    }
    number = parse_number(text);
  }
  const auto shown = quote(value.is_string() ? value.get<std::string>() : dump_json(value));
  if (!number) return bad_input(R"(expected whole watts, such as 210, or "min", "max" or "default"; not )" + shown);
  const double watts = clamp && *number > 0 ? std::max(std::floor(*number), 1.0) : *number;
  if (watts == 0) return bad_input("0 is not a cap: give watts above 0, or reset the cap");
  if (watts < 0) return bad_input(fmt::format("{} is negative: give watts above 0", shown));
  if (watts != std::floor(watts)) {
    return bad_input(fmt::format("{} is a fraction: the driver takes whole watts only", shown));
  }
  if (!(watts < kLargestExact)) return bad_input(fmt::format("{} is too large to be watts", shown));
  return WattsSpec(static_cast<std::int64_t>(watts));
}

Result<int> parse_whole_watts(std::string_view text) {
  constexpr int kMaxWatts = 1'000'000;
  const auto spec = parse_watts(Json(text));
  const auto* watts = spec ? std::get_if<std::int64_t>(&*spec) : nullptr;
  if (watts == nullptr)
    return bad_input(fmt::format("{} is not a positive whole number of watts, such as 210 or 210W", quote(text)));
  if (*watts > kMaxWatts) return bad_input(fmt::format("{} is too much: give watts, not microwatts", quote(text)));
  return static_cast<int>(*watts);
}

std::string CapSource::text() const {
  return kind == Kind::policy ? "policy:" + policy : std::string(name_of(kind));
}

std::optional<CapSource> CapSource::parse(std::string_view text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  const auto kind = enum_named<Kind>(text.substr(0, colon));
  if (!kind) return std::nullopt;
  return CapSource{*kind, std::string(text.substr(std::min(colon + 1, text.size())))};
}

}  // namespace gpuwatt
