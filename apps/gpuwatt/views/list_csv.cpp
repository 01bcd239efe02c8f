#include "apps/gpuwatt/views/list_csv.hpp"

#include <fmt/format.h>

#include "apps/gpuwatt/command_line/options.hpp"
#include "client/pages.hpp"
#include "common/csv.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

std::string csv_cell(const Json& value) {
  if (value.is_number() || value.is_boolean()) return dump_json(value);
  return csv_text(value.is_array() ? join(decode<std::vector<std::string>>(value), " ") : decode<std::string>(value));
}

std::string csv_rows(const CsvList& list, const std::vector<Json>& items, const HostReport& report) {
  std::string text;
  for (Json item : items) {
    if (list.complete != nullptr) list.complete(item, report);
    text += csv_text(report.host.empty() ? report.daemon.hostname : report.host);
    for (const std::string& column : list.columns) text += "," + csv_cell(item[column]);
    text += "\n";
  }
  return text;
}

Result<ListPart> read_list_part(const Arguments& arguments) {
  ListPart part;
  for (const auto& [name, number, least] :
       {std::tuple("--after", &part.after, 0), std::tuple("--before", &part.before, 0),
        std::tuple("--limit", &part.limit, 1)}) {
    if (!arguments.has(name)) continue;
    *number = parse_integer(*arguments.value(name));
    if (!*number || **number < least)
      return bad_input(
          fmt::format("{} takes a whole number from {}, not {}", name, least, quote(*arguments.value(name))));
  }
  return part;
}

}  // namespace

Result<int> export_list(const CsvList& list, const Arguments& arguments, Hosts& hosts, Output& output) {
  const auto part = read_list_part(arguments);
  if (!part) return part.error();
  const auto range = read_range(arguments);
  if (!range) return range.error();
  auto reports = hosts.ask_each_once([](const Client& /*client*/, const HostReport& /*report*/) { return Json(); });
  std::string heading = "host," + join(list.columns, ",") + "\n";
  for (std::size_t i = 0; i < reports.size(); ++i) {
    HostReport& report = reports[i];
    Status written;
    const auto page = [&](std::int64_t before, std::int64_t limit) {
      return list.page(*hosts.clients()[i], report, {*range, std::to_string(before), std::to_string(limit)});
    };
    const auto write = [&](const std::vector<Json>& items) {
      return written = output.write(std::exchange(heading, "") + csv_rows(list, items, report));
    };
    const Status read = report.error ? Status(*report.error) : read_pages(page, list.key, *part, write);
    if (read) continue;
    if (!written || !hosts.several()) return read.error();
    report.error = read.error();
    tell(fmt::format("{} is missing, or cut short: {}", report.host, read.error().message()));
  }
  return exit_status(reports);
}

}  // namespace gpuwatt::cli
