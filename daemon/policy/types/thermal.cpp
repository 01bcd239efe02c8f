// "thermal": a thermostat on each card moves its ceiling to hold a sensor at a target.

#include <fmt/ranges.h>

#include <tuple>

#include "common/text.hpp"
#include "daemon/policy/policy_type.hpp"
#include "daemon/policy/thermostat.hpp"

namespace gpuwatt {
namespace {

/// A policy's name, sensor and target, and a card's id and model. What was learnt for one means nothing for another.
using ThermostatKey = std::tuple<std::string, ThermalSensor, double, std::string, std::string>;
using Thermostats = std::map<ThermostatKey, Thermostat>;

std::optional<FieldError> read_thermal(const Json& object, PolicySpec& spec) {
  Fields fields(object, {"type", "sensor", "target_celsius"});
  fields.require({"target_celsius"});
  spec.sensor = spec.sensor.value_or(ThermalSensor::junction);
  return fields.error();
}

std::string summarize_thermal(const PolicySpec& spec) {
  return fmt::format("{} at {:g} °C", *spec.sensor, *spec.target_celsius);
}

std::optional<Refusal> check_thermal(const Policy& policy, std::span<const CardFacts> cards) {
  if (auto refusal = check_listed_cards(policy, cards)) return refusal;
  for (const CardFacts& card : cards) {
    const Gpu& gpu = *card.gpu;
    if (!policy.covers(gpu) || !card.refusal.empty() || gpu.has_sensor[*policy.spec.sensor]) continue;
    std::vector<std::string_view> present;
    for (const ThermalSensor sensor : kThermalSensors) {
      if (gpu.has_sensor[sensor]) present.push_back(name_of(sensor));
    }
    if (present.empty()) present.emplace_back("none");
    return Refusal{{Fault::not_supported, why::sensor_refused(gpu.name, gpu.id, *policy.spec.sensor,
                                                              fmt::format("{}", fmt::join(present, ", ")))}};
  }
  return std::nullopt;
}

void run_thermostat(Thermostat& thermostat, const ActivePolicy& active, std::size_t index, Draft& draft) {
  const PolicySpec& spec = active.policy.spec;
  const CardFacts& card = draft.facts.cards[index];
  const int top = draft.wanted_watts(index);
  const int floor = card.range->floor_watts;
  // A clock limit rarely gets a working card under half of its lowest cap.
  const int least = card.range->lowest_cap_watts ? floor / 2 : floor;
  int limit = card.cap_watts.value_or(top);
  if (limit == card.range->lowest_cap_watts) limit = std::min({limit, top, thermostat.ceiling_watts().value_or(limit)});
  if (card.state == GpuState::active) {
    const bool one_step = least < floor && card.gpu->clock.lever == ClockLever::game_clock;
    thermostat.observe({card.sampled_at, card.sample.temperature_celsius[*spec.sensor], card.sample.power_watts,
                        *spec.target_celsius, limit, least, top, one_step ? floor : 0});
  }
  const std::string& id = card.gpu->id;
  const ThermalSensor sensor = *spec.sensor;
  const double celsius = *spec.target_celsius;
  active.state.active = true;
  if (active.state.reachable) active.state.reason = why::holding_temperature_or_under(sensor, celsius);
  draft.keep_managed(index);
  if (thermostat.sensor_failed()) {
    draft.impose(active, index, floor, why::stays_at_floor(why::sensor_silent(sensor, id)));
    draft.report_unreachable(active, index, why::sensor_silent(sensor, id));
  } else if (const auto ceiling = thermostat.ceiling_watts()) {
    draft.impose(active, index, std::max(*ceiling, least), why::holding_temperature(sensor, celsius));
  }
  if (!thermostat.out_of_reach() || card.state != GpuState::active) return;
  Reason cause = why::too_hot_at_floor(id, sensor, celsius, floor);
  if (least < floor)
    cause = card.clock_shortfall.empty() ? why::too_hot_at(id, sensor, celsius, least)
                                         : why::and_also(cause, card.clock_shortfall);
  draft.report_unreachable(active, index, cause);
}

void apply_thermal(std::span<const ActivePolicy> policies, Draft& draft, std::any& memory) {
  auto& thermostats = memory_as<Thermostats>(memory);
  Thermostats previous = std::exchange(thermostats, {});  // Those that are not used again are dropped.
  for (const ActivePolicy& active : policies) {
    for (const std::size_t index : active.cards) {
      const Gpu& gpu = *draft.facts.cards[index].gpu;
      const PolicySpec& spec = active.policy.spec;
      const ThermostatKey key(active.policy.name, *spec.sensor, *spec.target_celsius, gpu.id, gpu.model);
      // A sensor that was there and has vanished counts as a failed one.
      if (gpu.has_sensor[*spec.sensor] || previous.contains(key)) {
        run_thermostat(thermostats[key] = previous[key], active, index, draft);
      } else {
        active.state.reachable = false;
        active.state.reason = why::sensor_missing(gpu.id, *spec.sensor);
      }
    }
  }
}

}  // namespace

extern const PolicyHandler kThermalHandler{read_thermal, summarize_thermal, check_thermal, apply_thermal};

}  // namespace gpuwatt
