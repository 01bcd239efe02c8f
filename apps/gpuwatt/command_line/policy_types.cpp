#include "apps/gpuwatt/command_line/policy_types.hpp"

#include <fmt/format.h>

#include "apps/gpuwatt/command_line/measuring.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

constexpr auto kSensorNames = names_of(ThermalSensor());

std::string describe_watts(const PolicySpec& policy) {
  if (!policy.watts) return "";
  const auto* name = std::get_if<NamedWatts>(&*policy.watts);
  return name != nullptr ? std::string(name_of(*name)) : fmt::format("{} W", std::get<std::int64_t>(*policy.watts));
}

Result<PolicySpec> read_cap_policy(const Arguments& arguments) {
  const auto watts = parse_cap(*arguments.value("--cap"));
  if (!watts) return watts.error();
  return PolicySpec{.watts = *watts};
}

Result<PolicySpec> read_thermal_policy(const Arguments& arguments) {
  const std::string text = *arguments.value("--temperature");
  std::string_view digits = text;
  for (const std::string_view unit : {"C", "c", "°"}) {
    if (digits.ends_with(unit)) digits.remove_suffix(unit.size());
  }
  const auto celsius = parse_typed_number(digits);
  if (!celsius) return bad_input(fmt::format("{} is not a temperature, such as 80 or 80C", quote(text)));
  return PolicySpec{.sensor = enum_named<ThermalSensor>(arguments.value("--sensor").value_or("")),
                    .target_celsius = celsius};
}

std::string describe_thermal_policy(const PolicySpec& policy) {
  return fmt::format("{} at {:g} °C", policy.sensor ? name_of(*policy.sensor) : kUnknown,
                     policy.target_celsius.value_or(0));
}

Result<PolicySpec> read_budget_policy(const Arguments& arguments) {
  const auto watts = parse_whole_watts(*arguments.value("--budget"));
  if (!watts) return watts.error();
  return PolicySpec{.watts = WattsSpec(*watts)};
}

std::string describe_budget_policy(const PolicySpec& policy) {
  return describe_watts(policy) + " between the cards";
}

Result<PolicySpec> read_tune_policy(const Arguments& arguments) {
  OptionReader read(arguments);
  PolicySpec policy{.max_slowdown = read.percent("--tune")};
  if (arguments.has("--settle")) policy.settle = read.accept(arguments.duration("--settle"));
  if (arguments.has("--measure")) policy.measure = read.accept(arguments.duration("--measure"));
  return read.result(policy);
}

std::string describe_tune_policy(const PolicySpec& policy) {
  return fmt::format("at most {:g}% slower", 100 * policy.max_slowdown.value_or(0));
}

}  // namespace

const std::vector<PolicySyntax>& policy_syntaxes() {
  static const std::vector<PolicySyntax> syntaxes = {
      {"cap",
       {value_option("--cap", "WATTS", "A ceiling: whole watts, or min, max or default")},
       read_cap_policy,
       describe_watts},
      {"thermal",
       {value_option("--temperature", "CELSIUS", "Hold a sensor at this temperature by moving the cap"),
        value_option("--sensor", "SENSOR", "With --temperature: the sensor, if not junction")
            .one_of({kSensorNames.begin(), kSensorNames.end()})},
       read_thermal_policy,
       describe_thermal_policy},
      {"budget",
       {value_option("--budget", "WATTS", "Keep the sum of the cards' caps within this")},
       read_budget_policy,
       describe_budget_policy},
      {"tune",
       {value_option("--tune", "PERCENT",
                     "Give each program the lowest cap that slows it by this much at most, such as 5%"),
        value_option("--settle", "DURATION", "With --tune: how long to wait after each change of cap"),
        value_option("--measure", "DURATION", "With --tune: how long to measure at each cap")},
       read_tune_policy,
       describe_tune_policy},
  };
  return syntaxes;
}

}  // namespace gpuwatt::cli
