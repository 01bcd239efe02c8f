#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "apps/gpuwatt/views/status.hpp"
#include "common/format.hpp"
#include "common/time_input.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt::cli {
namespace {

std::string price_text(std::optional<double> per_kwh, const PriceList& list) {
  return format_quantity(per_kwh, list.currency, 4);
}

std::string rates_table(const PriceList& list, const Output& output) {
  Table table({{"STANDING RATE FROM"}, {"A KWH", Align::right}});
  for (const auto& [from, per_kwh] : list.rates)
    table.add({from ? format_in_zone(*from, list.time_zone) : "the beginning", price_text(per_kwh, list)});
  return table.empty() ? "" : table.render(output.color());
}

std::string steps_table(const PriceList& list, const Output& output) {
  Table table({{"FROM"}, {"TO"}, {"A KWH", Align::right}, {"SOURCE"}});
  for (const PriceStep& step : list.effective) {
    table.add({format_in_zone(step.from, list.time_zone), format_in_zone(step.to, list.time_zone),
               price_text(step.per_kwh, list),
               step.source == PriceSource::price_per_kwh ? "standing rate" : std::string(name_of(step.source))});
  }
  return (table.empty() ? "" : table.render(output.color())) + (list.more ? "Earlier prices are left out.\n" : "");
}

/// The answer to a GET has no reason.
std::string prices_view(const HostReport& report, const Output& output) {
  const auto list = decode<PriceChange>(report.document);
  std::string lines;
  if (!list.reason.empty()) lines = fmt::format("{}: {}.\n", list.changed ? "Saved" : "Unchanged", list.reason);
  lines += list.now_per_kwh ? fmt::format("A kWh costs {} now.\n", price_text(list.now_per_kwh, list))
                            : "No price is known for now: set one with --rate.\n";
  if (!report.host.empty() && !list.reason.empty()) return output.paint(report.host, Style::bold) + "\n" + lines;
  return paragraphs({report.host.empty() ? "" : output.paint(report.host, Style::bold) + "\n",
                     steps_table(list, output), rates_table(list, output), lines});
}

/// The body of the PUT, or null if nothing is to change.
Result<Json> read_price_change(const Arguments& arguments, const RangeQuery& range) {
  constexpr std::array kChanges{"--rate", "--tariffs", "--set", "--remove"};
  const auto changes = std::ranges::count_if(kChanges, [&](const char* option) { return arguments.has(option); });
  if (changes > 1) return bad_input("give one of --rate, --tariffs, --set and --remove");
  const bool is_rate = arguments.has("--rate");
  const bool has_price = is_rate || arguments.has("--set");
  if (arguments.has("--replace") && !has_price) return bad_input("--replace needs --set or --rate");
  if (changes == 0) return Json();
  if (arguments.has("--tariffs")) {
    if (!range.from || range.to) return bad_input("--tariffs needs --from, and no --to");
    return Json{{"tariffs_from", *range.from}};
  }
  Json price{{"from", encode(range.from)}, {"to", encode(range.to)}, {"per_kwh", nullptr}};
  if (has_price) {
    const auto per_kwh = arguments.number(is_rate ? "--rate" : "--set");
    if (!per_kwh) return per_kwh.error();
    price["per_kwh"] = *per_kwh;
  }
  if (is_rate) return Json{{"rate", price}, {"replace", arguments.has("--replace")}};
  if (!range.from) return bad_input("a dated price needs its time: give --from, and --to unless it ends now");
  price["to"] = range.to.value_or("now");
  return Json{{"prices", Json::array({price})}, {"replace", arguments.has("--replace")}};
}

Result<Json> send_price_change(const Client& client, const Json& change) {
  const auto answer = client.put<PriceChange>("/prices", change);
  if (answer) return answer->json;
  Error error = answer.error();
  if (error.reason.is(why::prices_in_the_way)) error.reason.keep_sentence(error.message() + " (--replace, or --rate)");
  return error;
}

Result<int> run_prices(const Arguments& arguments) {
  const auto range = read_range(arguments);
  if (!range) return range.error();
  const auto change = read_price_change(arguments, *range);
  if (!change) return change.error();
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto reports = hosts->ask_each_once([&](const Client& client, const HostReport& /*report*/) -> Result<Json> {
    if (!change->is_null()) return send_price_change(client, *change);
    const auto list = client.prices(*range);
    return list ? Result<Json>(list->json) : list.error();
  });
  if (!hosts->several() && reports.front().error) return *reports.front().error;
  std::vector<std::string> views;
  std::vector<HostReport> failed;
  for (const HostReport& report : reports) {
    if (report.error) failed.push_back(report);
    if (!report.error) views.push_back(prices_view(report, *output));
  }
  return finish(output->report(hosts->to_json(reports), paragraphs(views) + troubles_view(failed, *output)),
                exit_status(reports));
}

const Registration prices_registration({
    .name = "prices",
    .summary = "Show or set the price of energy over time",
    .description =
        "Shows the price in effect, by default from a day ago to two days ahead, and every standing rate. The price of "
        "a "
        "moment is the first of: a dated price, a [[tariff]] of the daemon's configuration, and the standing rate, "
        "which "
        "is price_per_kwh or --rate, whichever was set last.\n\nDates are in the daemon's time zone. In a change, a "
        "weekday or a date without its year is the coming one.",
    .options = with_range_options(
        {value_option("--rate", "PRICE",
                      "Set the standing rate for a kWh, from --from or now until --to or the next rate"),
         flag_option("--tariffs", "Apply the configuration's tariffs from an earlier date, --from"),
         value_option("--set", "PRICE", "Give that time this dated price for a kWh"),
         flag_option("--remove", "Remove the dated prices of that time"),
         flag_option("--replace", "Let --set overwrite other dated prices, or --rate end all later rates")}),
    .examples = {{"gpuwatt prices", "See what a kWh costs, and when that changes"},
                 {"gpuwatt prices --rate 0.35 --from 2026-11-15",
                  "Enter a new rate, and leave earlier bills as they are"},
                 {"gpuwatt prices --rate 0.35 --hosts-file boxes.txt", "Change the rate on every box, from now on"},
                 {"gpuwatt prices --from saturday --to monday --set 0.12", "Price the coming weekend"}},
    .run = run_prices,
});

}  // namespace
}  // namespace gpuwatt::cli
