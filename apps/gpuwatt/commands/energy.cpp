#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/energy_totals.hpp"
#include "client/gpus.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

constexpr std::string_view kNoEnergy = "No energy was measured in that range.\n";

std::string price_note(const EnergyReport& energy) {
  if (energy.total_cost) return " Energy has the price of its own time: see `gpuwatt prices`.";
  if (energy.unpriced_kwh < energy.total_kwh && energy.unpriced_kwh > 0)
    return fmt::format(" {:.3f} kWh have no price, so some costs are unknown: see `gpuwatt prices`.",
                       energy.unpriced_kwh);
  return energy.price_per_kwh
             ? ""
             : " For costs, set price_per_kwh in the daemon's configuration, or run `gpuwatt prices --rate`.";
}

/// A card that is no longer there keeps its own name, since its index may be another's now.
std::string card_title(const GpuEnergy& card, std::span<const GpuStatus> gpus) {
  return card.present ? "GPU " + gpu_index(gpus, card.gpu) : card.name;
}

std::string energy_notes(const HostEnergy& energy, std::span<const GpuStatus> gpus, const Output& output) {
  std::vector<std::string> notes;
  for (const GpuEnergy& card : energy.gpus) {
    const auto title = card_title(card, gpus);
    const char* const left_out = card.in_total ? "" : ", so totals leave it out";
    if (!card.present && !card.kwh) continue;
    if (!card.present) notes.push_back(fmt::format("{} was at {}, and is no longer there.", title, card.gpu));
    if (card.simulated) notes.push_back(fmt::format("{} is simulated{}.", title, left_out));
    if (card.integrated)
      notes.push_back(fmt::format("{} is integrated: its figure includes the CPU{}.", title, left_out));
    if (const auto asleep = format_gap(card.gaps.asleep_seconds); !asleep.empty())
      notes.push_back(fmt::format("{} was left to sleep for {}, in which nothing is counted.", title, asleep));
  }
  notes.push_back(fmt::format("Times are in {}.{}", energy.time_zone, price_note(energy)));
  std::string text = gaps_and_savings(add_up({&energy, 1}));
  for (const std::string& note : notes) text += output.paint(note, Style::dim) + "\n";
  return text;
}

std::string periods_view(const HostEnergy& energy, std::span<const GpuStatus> gpus, const Output& output) {
  std::vector<GpuEnergy> cards = energy.gpus;
  std::erase_if(cards, [](const GpuEnergy& card) { return !card.present && !card.kwh; });
  std::size_t first = energy.periods.size();
  std::vector<TableColumn> columns = {{"PERIOD"}};
  for (const GpuEnergy& card : cards) {
    columns.push_back({card_title(card, gpus), Align::right});
    const auto measured = std::ranges::find_if(card.periods, [](auto& period) { return period.kwh.has_value(); });
    first = std::min<std::size_t>(first, measured - card.periods.begin());
  }
  if (first == energy.periods.size()) return "";
  const bool priced = std::ranges::any_of(energy.periods, [](auto& period) { return period.cost.has_value(); });
  columns.insert(columns.end(), {{"ALL", Align::right}, {"COST", Align::right}, {"UNMEASURED", Align::right}});

  Table table(columns);
  const auto add = [&](const PeriodEnergy& all, Style style, const auto& kwh_of) {
    std::vector<Cell> cells = {{all.label + (all.partial ? " (part)" : ""), style}};
    for (const GpuEnergy& card : cards) cells.emplace_back(format_quantity(kwh_of(card), "kWh", 3), style);
    cells.emplace_back(cards.size() > 1 ? format_quantity(all.kwh, "kWh", 3) : "", style);
    cells.emplace_back(priced ? format_quantity(all.cost, energy.currency, 2) : "", style);
    cells.emplace_back(format_gap(all.gaps.unmeasured_seconds), Style::warning);
    table.add(std::move(cells));
  };
  for (std::size_t i = first; i < energy.periods.size(); ++i)
    add(energy.periods[i], Style::plain, [&](const GpuEnergy& card) { return card.periods.at(i).kwh; });
  add({.label = "Total", .kwh = energy.total_kwh, .cost = energy.total_cost, .gaps = energy.gaps}, Style::bold,
      std::mem_fn(&GpuEnergy::kwh));
  return table.fit(std::numeric_limits<std::size_t>::max()).render(output.color());
}

std::string groups_view(const HostEnergy& energy, const Output& output) {
  constexpr std::array kHeadings{"USER", "PROGRAM", "JOB"};
  FleetEnergy sum = add_up({&energy, 1});
  sum.groups = group_totals({&energy, 1}, energy.groups->size());
  return groups_table(kHeadings[static_cast<std::size_t>(*energy.group)], sum, output);
}

std::string energy_view(const HostEnergy& energy, std::span<const GpuStatus> gpus, const Output& output) {
  const std::string table = energy.groups ? groups_view(energy, output) : periods_view(energy, gpus, output);
  return paragraphs(
      {range_heading(energy), table.empty() ? std::string(kNoEnergy) : table, energy_notes(energy, gpus, output)});
}

Result<UsageQuery> read_usage_query(const Arguments& arguments) {
  if (arguments.has("--csv") && arguments.has("--json")) return bad_input("give --csv or --json, not both");
  const auto range = read_range(arguments);
  if (!range) return range.error();
  UsageQuery query{*range, arguments.value("--by"), arguments.value("--group"), arguments.value("--name"),
                   arguments.value("--limit")};
  if (!query.group && (query.name || query.limit)) return bad_input("--name and --limit need --group");
  const auto cards = arguments.list("--gpu");
  if (!cards.empty() && std::ranges::count(cards, "all", to_lower) == 0) query.gpus = join(cards, ",");
  const bool for_people = !arguments.has("--csv") && !arguments.has("--json");
  if (query.group && for_people && !query.limit) query.limit = "30";
  if (query.group && arguments.has("--by")) query.periods = "true";
  // A total needs no more periods than that, and so may span years.
  if (query.group && range->from && !arguments.has("--by")) query.by = "month";
  return query;
}

Result<int> report_energy_of_hosts(Hosts& hosts, UsageQuery query, bool csv, Output& output) {
  EnergyChoice choice{query.group.has_value(), query.periods.has_value(), query.name.has_value()};
  if (query.limit) {
    const auto limit = parse_integer(*query.limit);
    if (!limit || *limit < 1) return bad_input("--limit must be a whole number from 1, not " + quote(*query.limit));
    choice.limit = static_cast<std::size_t>(*limit);
  }
  // Who is among the largest shows only in the sum.
  if (query.group) query.limit = std::to_string(kMaxGroupsOfHost);
  const auto reports = hosts.ask_each_once([&](const Client& client, const HostReport& /*report*/) -> Result<Json> {
    const auto energy = client.energy(query);
    return energy ? Result<Json>(energy->json) : energy.error();
  });
  for (const std::string& warning : energy_warnings(reports)) tell(warning);
  if (!csv) {
    const auto text = output.json() ? "" : energy_totals_view(reports, choice, output);
    return report_totals(hosts, reports, text, energy_totals(reports, choice), output);
  }
  for (const HostReport& report : reports) {
    if (report.error) tell(fmt::format("{} is missing: {}", report.host, report.error->message()));
  }
  if (missing_hosts(reports).size() == reports.size()) return exit_status(reports);
  return finish(output.write(energy_totals_csv(reports, choice)), exit_status(reports));
}

Result<int> run_energy(const Arguments& arguments) {
  const auto query = read_usage_query(arguments);
  if (!query) return query.error();
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  if (hosts->several()) return report_energy_of_hosts(*hosts, *query, arguments.has("--csv"), *output);
  const auto& client = hosts->clients().front();
  if (arguments.has("--csv")) {
    const auto csv = client->energy_csv(*query);
    return csv ? finish(output->write(*csv)) : csv.error();
  }
  const auto energy = client->energy(*query);
  if (!energy) return energy.error();
  if (output->json()) return finish(output->write_json(energy->json));
  const auto listing = client->gpus();
  if (!listing) return listing.error();
  const EnergyReport& report = *energy;
  return finish(output->write(energy_view({report}, listing->gpus, *output)));
}

const Registration energy_registration({
    .name = "energy",
    .summary = "Show kWh and cost by period, user, program or job",
    .description =
        "Adds up what the cards drew, by default over the last seven days, or by month the last twelve "
        "months, of the daemon's time zone. A period that is cut short or not over is marked (part). It "
        "counts the cards alone, and only while they were measured: the time that was not is shown as unmeasured. With "
        "--group, (idle) is "
        "energy without a holder, (unknown) that of holders that could not be seen, and a shared card's split is "
        "marked estimated.",
    .options = with_range_options(
        {value_option("--by", "PERIOD", "The span of each row; with --group, each group's")
             .one_of({"hour", "day", "month"})
             .or_default("day"),
         value_option("--group", "KIND", "Show who used the energy").one_of({"user", "program", "job"}),
         value_option("--name", "NAME", "Only the groups of this name or glob; the rest is (other)"),
         value_option("--limit", "COUNT", "How many of the largest groups to show; 30 in a table"),
         gpus_option("by default all, with the discrete ones in the total"), flag_option("--csv", "Report in CSV")}),
    .examples = {{"gpuwatt energy", "See the week, day by day"},
                 {"gpuwatt energy --from today --by hour", "See today, hour by hour"},
                 {"gpuwatt energy --by month", "See the year, month by month"},
                 {"gpuwatt energy --group user --from 2026-11 --to 2026-12 --csv", "Export a month's bill"},
                 {"gpuwatt energy --group user --hosts-file boxes.txt", "Add up each user over every box"},
                 {"gpuwatt energy --group job --name slurm:4242", "Find what one job cost"}},
    .run = run_energy,
});

}  // namespace
}  // namespace gpuwatt::cli
