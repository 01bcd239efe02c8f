#include "apps/gpuwatt/command_line/hosts.hpp"

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/views/output.hpp"

namespace gpuwatt::cli {
namespace {

Json host_json(const HostReport& report, Json document) {
  if (report.document.is_object()) document.update(report.document);
  if (report.error) {
    document["error"] = problem_document(*report.error);
    document["error"].erase("results");
    document["error"]["exit_status"] = exit_status(report.error->fault);
  }
  return document;
}

}  // namespace

Result<Client> open_client(const Arguments& arguments) {
  const auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  if (hosts->clients().size() > 1)
    return bad_input(
        "this command asks one daemon; status, top, cap, policy, energy, events and jobs take several hosts");
  return *hosts->clients().front();
}

Result<Hosts> Hosts::open(const Arguments& arguments, Duration timeout) {
  auto daemons = find_daemons({.hosts = arguments.values("--host"),
                               .hosts_file = arguments.value("--hosts-file"),
                               .socket = arguments.value("--socket"),
                               .token = arguments.value("--token"),
                               .token_file = arguments.value("--token-file"),
                               .ca_file = arguments.value("--ca-file")});
  if (!daemons) return daemons.error();
  const auto wait = arguments.has("--request-timeout") ? arguments.duration("--request-timeout") : timeout;
  if (!wait) return wait.error();
  if (*wait <= 0ms) return bad_input("--request-timeout must be more than 0");
  for (ClientConfig& daemon : *daemons) daemon.timeout = *wait;
  return Hosts{Fleet(*daemons, daemons->size() > 1 || arguments.has("--hosts-file"), tell)};
}

Json Hosts::to_json(const std::vector<HostReport>& reports) const {
  if (!several()) return host_json(reports.front(), Json::object());
  Json all{{"hosts", Json::array()}};
  for (const HostReport& report : reports) {
    all["hosts"].push_back(host_json(report, {{"host", report.host}, {"ok", !report.error}}));
    if (report.document.contains("changed")) all["changed"] = all.value("changed", false) || report.changed();
  }
  return all;
}

int exit_status(const std::vector<HostReport>& reports) {
  int status = kExitOk;
  for (const HostReport& report : reports) {
    if (!report.error) continue;
    const int own = exit_status(report.error->fault);
    status = status == kExitOk || status == own ? own : kExitFailed;
  }
  return status;
}

}  // namespace gpuwatt::cli
