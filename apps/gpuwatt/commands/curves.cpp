#include "protocol/curves.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "protocol/wording/tuning.hpp"

namespace gpuwatt::cli {
namespace {

std::string curve_card(const Curve& curve) {
  return curve.gpu_name + (curve.simulated ? " (simulated)" : "");
}

std::string curve_program(const Curve& curve) {
  return curve.program.empty() ? "(private)" : curve.program.c_str();
}

std::string curves_view(const CurveList& list, const Output& output) {
  Table table({{"ID", Align::right},
               {"PROGRAM"},
               {"CARD"},
               {"CAPS", Align::right},
               {"SPEED AT LOWEST", Align::right},
               {"BY"},
               {"FROM", Align::left, 1},
               {"LEARNED", Align::left, 2}});
  for (const Curve& curve : list.curves) {
    if (curve.points.empty()) continue;
    const auto [low, high] = std::ranges::minmax(curve.points, {}, &CurvePoint::cap_watts);
    table.add({std::to_string(curve.id),
               {curve_program(curve), Style::bold},
               curve_card(curve),
               fmt::format("{}-{} W", low.cap_watts, high.cap_watts),
               format_percent(low.speed),
               std::string(name_of(curve.signal)),
               std::string(name_of(curve.source)),
               {format_local_time(curve.time), Style::dim}});
  }
  std::string checks;
  for (const MemoryCheck& check : list.memory_checks) {
    const auto curve = std::ranges::find(list.curves, check.model, &Curve::model);
    checks += wrap(fmt::format("On {}, memory activity {}.", curve == list.curves.end() ? check.model : curve->gpu_name,
                               check.follows ? "follows a program's speed, so tuning may go by it"
                                             : "does not follow a program's speed, so tuning never goes by it"),
                   output.columns()) +
              "\n";
  }
  return paragraphs({table.empty()
                         ? "No curves yet. A tune policy, `gpuwatt run --tune` and `gpuwatt sweep` learn them.\n"
                         : table.fit(output.columns()).render(output.color()),
                     checks});
}

std::string curve_view(Curve curve, const Output& output) {
  constexpr auto kRight = Align::right;
  Table table({{"CAP", kRight},
               {"SPEED", kRight},
               {"ERROR", kRight},
               {"POWER", kRight},
               {"CLOCK", kRight},
               {"MEMORY BUSY", kRight}});
  std::ranges::stable_sort(curve.points, std::greater(), &CurvePoint::cap_watts);
  for (const CurvePoint& point : curve.points) {
    table.add({format_quantity(point.cap_watts, "W"),
               {format_percent(point.speed), Style::bold},
               point.spread > 0 ? "±" + format_percent(point.spread) : "",
               format_quantity(point.power_watts, "W"),
               format_quantity(point.core_clock_mhz, "MHz"),
               format_quantity(point.memory_busy_percent, "%")});
  }
  return fmt::format("{} on {}\nFrom {} at {}, with the speed {} {}.\n\n{}",
                     output.paint(curve_program(curve), Style::bold), curve_card(curve), curve.source,
                     format_local_time(curve.time), curve.signal == SpeedSignal::steps ? "counted in" : "estimated by",
                     curve.signal, table.fit(output.columns()).render(output.color()));
}

Result<int> run_curves(const Arguments& arguments) {
  const std::string action = *arguments.value("ACTION");
  const auto id = parse_integer(arguments.value("ID").value_or(""));
  if (action == "list" && arguments.has("ID")) return bad_input("list takes no number; try `gpuwatt curves show ID`");
  if (action != "list" && !id)
    return bad_input(fmt::format("give the curve's number from `gpuwatt curves`, as in `gpuwatt curves {} 3`", action));
  const auto client = open_client(arguments);
  if (!client) return client.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  if (action == "delete") {
    if (auto removed = client->remove(fmt::format("/curves/{}", *id)); !removed) return removed.error();
    return finish(output->report({{"deleted", *id}, {"changed", true}}, fmt::format("Deleted the curve {}.\n", *id)));
  }
  const auto list = client->get<CurveList>("/curves");
  if (!list) return list.error();
  if (!id) return finish(output->report(list->json, curves_view(*list, *output)));
  const auto curve = std::ranges::find(list->curves, *id, &Curve::id);
  if (curve == list->curves.end()) return Error{Fault::not_found, why::no_such_curve(*id)};
  return finish(output->report(encode(*curve), curve_view(*curve, *output)));
}

const Registration curves_registration({
    .name = "curves",
    .summary = "Show what a lower cap costs each program",
    .description = "Lists what the tune policy, `run --tune` and sweeps have learned, by model of card and program. A "
                   "speed of 100% is that at the highest cap. BY says whether it was counted in steps, or estimated by "
                   "memory activity or the clock. Once a curve is deleted, the tune policy measures that program anew.",
    .options = {positional_option("ACTION", "What to do").one_of({"list", "show", "delete"}).or_default("list"),
                positional_option("ID", "The curve's number in the list")},
    .examples = {{"gpuwatt curves", "See what has been learned"},
                 {"gpuwatt curves show 3", "See one program's speed and power at each cap"},
                 {"gpuwatt curves delete 3", "Forget a curve"}},
    .run = run_curves,
});

}  // namespace
}  // namespace gpuwatt::cli
