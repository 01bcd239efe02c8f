#include "apps/gpuwatt/command_line/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/views/output.hpp"

namespace gpuwatt::cli {
namespace {

constexpr std::size_t kMaxHostsAtOnce = 64;

void for_each_host(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) task(i);
  };
  std::vector<std::thread> workers(std::min(count, kMaxHostsAtOnce) - 1);
  for (std::thread& worker : workers) worker = std::thread(work);
  work();
  for (std::thread& worker : workers) worker.join();
}

Json host_json(const HostReport& report, Json document) {
  if (report.document.is_object()) document.update(report.document);
  if (report.error) {
    document["error"] = {{"detail", report.error->message()}, {"exit_status", exit_status(report.error->fault)}};
  }
  return document;
}

Result<std::vector<Client>> open_clients(const Arguments& arguments, std::optional<Duration> default_timeout) {
  auto daemons = find_daemons({.hosts = arguments.values("--host"),
                               .hosts_file = arguments.value("--hosts-file"),
                               .socket = arguments.value("--socket"),
                               .token = arguments.value("--token"),
                               .token_file = arguments.value("--token-file"),
                               .ca_file = arguments.value("--ca-file")});
  if (!daemons) return daemons.error();
  const auto timeout = arguments.has("--request-timeout") ? arguments.duration("--request-timeout")
                                                          : default_timeout.value_or(ClientConfig().timeout);
  if (!timeout) return timeout.error();
  if (*timeout <= 0ms) return bad_input("--request-timeout must be more than 0");
  for (ClientConfig& daemon : *daemons) daemon.timeout = *timeout;
  return std::vector<Client>(daemons->begin(), daemons->end());
}

}  // namespace

Result<Client> open_client(const Arguments& arguments) {
  auto clients = open_clients(arguments, std::nullopt);
  if (!clients) return clients.error();
  if (clients->size() > 1)
    return bad_input("this command asks one daemon; status, cap, policy, energy, events and jobs take several hosts");
  return std::move(clients->front());
}

Result<Hosts> Hosts::open(const Arguments& arguments, std::optional<Duration> timeout) {
  auto clients = open_clients(arguments, timeout);
  if (!clients) return clients.error();
  Hosts hosts;
  hosts.several_ = clients->size() > 1 || arguments.has("--hosts-file");
  for (Client& client : *clients) hosts.clients_.push_back(std::make_unique<Client>(std::move(client)));
  return hosts;
}

std::vector<HostReport> Hosts::ask(const Question& question) const {
  std::vector<HostReport> reports(clients_.size());
  for_each_host(reports.size(), [&](std::size_t i) {
    auto report = question(*clients_[i]);
    reports[i] = report ? *std::move(report) : HostReport{.error = report.error()};
    if (several_) reports[i].host = clients_[i]->config().name;
  });
  return reports;
}

std::vector<HostReport> Hosts::ask_each_once(
    const std::function<Result<Json>(const Client&, const HostReport&)>& question) {
  auto all = ask([](const Client& client) -> Result<HostReport> {
    const auto daemon = client.daemon_info();
    if (!daemon) return daemon.error();
    const auto listing = client.gpus();
    if (!listing) return listing.error();
    return HostReport{.gpus = listing->gpus, .daemon = static_cast<const DaemonInfo&>(*daemon)};
  });
  std::map<std::pair<std::string, WallTime>, std::string> names;
  std::vector<HostReport> reports;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [first, is_new] = names.try_emplace({all[i].daemon.hostname, all[i].daemon.started}, all[i].host);
    if (!is_new && !all[i].daemon.hostname.empty()) {
      tell(fmt::format("{} is the same daemon as {}, and counts once", all[i].host, first->second));
      clients_[i].reset();
    } else {
      reports.push_back(std::move(all[i]));
    }
  }
  std::erase(clients_, nullptr);
  for_each_host(reports.size(), [&](std::size_t i) {
    if (reports[i].error) return;
    auto document = question(*clients_[i], reports[i]);
    if (document) {
      reports[i].document = *std::move(document);
    } else {
      reports[i].error = document.error();
    }
  });
  return reports;
}

Json Hosts::to_json(const std::vector<HostReport>& reports) const {
  if (!several_) return host_json(reports.front(), Json::object());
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
