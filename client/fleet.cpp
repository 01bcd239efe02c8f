#include "client/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxHostsAtOnce = 64;

Result<Json> introduce(const Client& client, HostReport& report) {
  const auto daemon = client.daemon_info();
  if (!daemon) return daemon.error();
  auto listing = client.gpus();
  if (!listing) return listing.error();
  report.daemon = static_cast<const DaemonInfo&>(*daemon);
  report.gpus = std::move(listing->gpus);
  report.collectors = std::move(listing->collectors);
  return Json();
}

}  // namespace

Fleet::Fleet(const std::vector<ClientConfig>& daemons, bool several, std::function<void(std::string_view)> warn)
    : several_(several), warn_(std::move(warn)) {
  for (const ClientConfig& daemon : daemons) clients_.push_back(std::make_unique<Client>(daemon));
}

void Fleet::ask_again(std::vector<HostReport>& reports, const Question& question) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < reports.size(); i = next++) {
      if (reports[i].error) continue;
      auto document = question(*clients_[i], reports[i]);
      if (!document) reports[i].error = document.error();
      reports[i].document = document ? *std::move(document) : Json();
    }
  };
  std::vector<std::jthread> workers(std::min(reports.size(), kMaxHostsAtOnce) - 1);
  for (std::jthread& worker : workers) worker = std::jthread(work);
  work();
}

std::vector<HostReport> Fleet::ask_each_once(const Question& question) {
  std::vector<HostReport> all(clients_.size());
  ask_again(all, introduce);
  std::map<std::pair<std::string, WallTime>, std::string> names;
  std::vector<HostReport> reports;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (several_) all[i].host = clients_[i]->config().name;
    const auto [first, is_new] = names.try_emplace({all[i].daemon.hostname, all[i].daemon.started}, all[i].host);
    if (is_new || all[i].error) {
      reports.push_back(std::move(all[i]));
      continue;
    }
    warn_(fmt::format("{} is the same daemon as {}, and counts once", all[i].host, first->second));
    clients_[i].reset();
  }
  std::erase(clients_, nullptr);
  ask_again(reports, question);
  return reports;
}

std::vector<std::string> missing_hosts(const std::vector<HostReport>& reports) {
  std::vector<std::string> missing;
  for (const HostReport& report : reports) {
    if (report.error) missing.push_back(report.host);
  }
  return missing;
}

}  // namespace gpuwatt
