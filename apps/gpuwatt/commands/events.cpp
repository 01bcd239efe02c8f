#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/list_csv.hpp"
#include "apps/gpuwatt/views/totals.hpp"
#include "client/events.hpp"
#include "client/gpus.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

constexpr Duration kFollowInterval = 1s;
constexpr Duration kFollowTimeout = 3s;  ///< A silent host holds up the others.

/// Lines that come later cannot widen the columns of those before, so a followed table has no heading and is padded.
std::string events_view(const std::vector<HostReport>& reports, const Output& output, bool following) {
  const auto title = [&](const char* text) { return following ? "" : text; };
  const auto padded = [&](std::string text, std::size_t width) {
    if (following && text.size() < width) text.resize(width, ' ');
    return text;
  };
  std::size_t host_width = 0;
  for (const HostReport& report : reports) host_width = std::max(host_width, report.host.size());
  Table table({{title("TIME")}, {title("HOST")}, {title("GPU")}, {title("TYPE")}, {title("BY")}, {title("WHAT")}});
  for (const HostEvent& event : merged_events(reports)) {
    table.add({{format_local_time(event.time), Style::dim},
               padded(event.report->host, host_width),
               event.gpu.empty() ? std::string(kUnknown) : gpu_index(event.report->gpus, event.gpu),
               {padded(std::string(name_of(event.type)), 16), Style::accent},
               padded(event.actor, 15),
               event.reason.sentence()});
  }
  if (table.empty()) return following ? "" : "No such events.\n";
  return table.fit(output.columns()).render(output.color());
}

std::string more_events_note(const HostReport& report, bool after, const Output& output) {
  const auto list = decode<EventList>(report.document);
  if (!list.more || list.events.empty()) return "";
  const auto next = after ? fmt::format("later ones: --after {}", list.events.back().id)
                          : fmt::format("earlier ones: --before {}", list.events.front().id);
  return output.paint("There are " + next + (report.host.empty() ? "" : " --host " + report.host), Style::dim) + "\n";
}

Status show_new_events(const std::vector<HostReport>& reports, Output& output) {
  if (!output.json()) return output.write(events_view(reports, output, true));
  std::string lines;
  for (const HostEvent& event : merged_events(reports)) lines += dump_json(event.json) + "\n";
  return lines.empty() ? Status() : output.write(lines);
}

Result<int> follow_events(Hosts& hosts, const Fleet::Question& read, std::vector<HostReport> reports, Output& output) {
  std::set<std::string> away;
  while (true) {
    if (auto shown = show_new_events(reports, output); !shown) return shown.error();
    bool more = false;
    for (const HostReport& report : reports) {
      const auto host = report.host.empty() ? "" : report.host + ": ";
      if (report.error && away.insert(host).second)
        tell(fmt::format("{}{}; still trying", host, split(report.error->message(), '\n').front()));
      if (!report.error && away.erase(host) > 0) tell(host + "the daemon answers again");
      more = more || decode<EventList>(report.document).more;
    }
    if (!more) std::this_thread::sleep_for(kFollowInterval);
    reports = hosts.ask_each_once(read);
  }
}

Result<EventsQuery> read_events_query(const Arguments& arguments) {
  for (const std::string end : {"--to", "--before", "--csv"}) {
    if (arguments.has("--follow") && arguments.has(end)) return bad_input("give --follow or " + end + ", not both");
  }
  const auto range = read_range(arguments);
  if (!range) return range.error();
  EventsQuery query{{*range, arguments.value("--before"), arguments.value("--limit")}};
  if (arguments.has("--type")) query.types = join(arguments.values("--type"), ",");
  query.actor = arguments.value("--actor");
  query.after = arguments.value("--after");
  return query;
}

Result<EventsQuery> query_for_host(EventsQuery query, const Arguments& arguments, const HostReport& report) {
  const auto wanted = arguments.list("--gpu");
  if (wanted.empty()) return query;
  const auto ids = select_gpu_ids(report.gpus, wanted);
  if (!ids) return ids.error();
  query.gpu = *ids;
  return query;
}

CsvList events_csv(const EventsQuery& query, const Arguments& arguments) {
  return {"events",
          {"id", "time", "type", "gpu", "actor", "message", "old_watts", "new_watts"},
          [&](const Client& client, const HostReport& report, const ListQuery& page) {
            const auto own = query_for_host({page, {}, query.types, query.actor}, arguments, report);
            return own ? json_of(client.events(*own)) : own.error();
          }};
}

Result<int> run_events(const Arguments& arguments) {
  const auto query = read_events_query(arguments);
  if (!query) return query.error();
  const bool follows = arguments.has("--follow");
  auto hosts = Hosts::open(arguments, follows ? kFollowTimeout : ClientConfig().timeout);
  if (!hosts) return hosts.error();
  if (hosts->clients().size() > 1 && (query->before || query->after))
    return bad_input("each host numbers its own events, so --before and --after need one host; use --from and --to");
  auto output = Output::open(arguments);
  if (!output) return output.error();
  if (arguments.has("--csv")) return export_list(events_csv(*query, arguments), arguments, *hosts, *output);

  std::map<const Client*, EventReader> readers;
  for (const auto& client : hosts->clients()) readers[client.get()].follows = follows;
  const auto read = [&](const Client& client, const HostReport& report) -> Result<Json> {
    EventReader& reader = readers.at(&client);
    const auto own = reader.started ? reader.query : query_for_host(*query, arguments, report);
    if (!own) return own.error();
    reader.query = *own;
    return reader.read(client);
  };
  const auto reports = hosts->ask_each_once(read);
  if (follows && missing_hosts(reports).size() < reports.size()) return follow_events(*hosts, read, reports, *output);
  auto text = events_view(reports, *output, false);
  for (const HostReport& report : reports) text += more_events_note(report, query->after.has_value(), *output);
  const auto count = merged_events(reports).size();
  return report_totals(*hosts, reports, text, {{{"events", count}}, counted(count, "event", "events")}, *output);
}

const Registration events_registration({
    .name = "events",
    .summary = "Show what happened, and who did it",
    .description = "Lists cap changes, policy changes, resets and faults, oldest first.",
    .options = with_range_options(
        {gpus_option("without it, events of no card show too"),
         repeated_option("--type", "TYPES", "Only these types, such as cap_set,cap_reapplied"),
         value_option("--actor", "WHO", "Only by this actor, such as alice, policy:quiet or daemon"),
         value_option("--limit", "COUNT", "How many of the latest to show, up to 1000").or_default("30"),
         value_option("--after", "ID", "Show those that follow this event instead of the latest"),
         value_option("--before", "ID", "Show those that precede this event"),
         flag_option("--csv", "Report in CSV; without --limit, all that match"),
         flag_option("--follow", "Go on showing new events; with --json, one line each")}),
    .examples = {{"gpuwatt events --last 12h", "Find out who changed the cap overnight"},
                 {"gpuwatt events --type cap_failed,gpu_gone --hosts-file boxes.txt", "Look for faults on every box"},
                 {"gpuwatt events --follow --from now --json", "Feed new events to a script"}},
    .run = run_events,
});

}  // namespace
}  // namespace gpuwatt::cli
