#include "client/status.hpp"

#include <algorithm>
#include <cmath>

#include "client/gpus.hpp"
#include "common/format.hpp"

namespace gpuwatt {

Result<Json> read_status(const Client& client, HostReport& report, std::span<const std::string> wanted) {
  if (auto kept = keep_gpus(report.gpus, wanted); !kept) return kept.error();
  const auto health = client.health();
  if (!health) return health.error();
  report.problems = health->problems;
  const auto list = client.policies();
  if (!list) return list.error();
  for (const PolicyReply& policy : list->policies) {
    for (const TuningStatus& tuning : policy.status.tuning.value_or(std::vector<TuningStatus>())) {
      if (std::ranges::count(report.gpus, tuning.gpu, &GpuStatus::id) > 0) report.tuning.push_back(tuning);
    }
  }
  Json document = encode(GpuList{report.gpus, report.collectors});
  document["problems"] = encode(report.problems);
  document["tuning"] = encode(report.tuning);
  document["restart_needed"] = encode(report.daemon.restart_needed);
  return document;
}

Result<Json> read_activity(const Client& client, HostReport& report, std::span<const std::string> wanted,
                           std::size_t points) {
  if (auto status = read_status(client, report, wanted); !status) return status;
  Json activity = Json::object();
  // The daemon goes on without its history, and so does this. But one that has fallen silent is asked no more.
  std::optional<Error> silence;
  const auto ask = [&](const auto& question) {
    if (silence) return Json();
    auto reply = question();
    if (!reply && reply.error().document.empty()) silence = reply.error();
    return reply ? std::move(reply->json) : Json();
  };
  // Two samples to a value, so that a late one leaves no gap.
  const Duration step = from_seconds(std::ceil(2 * std::clamp(report.daemon.interval_seconds, 0.5, 3600.0)));
  const MetricsQuery recent{
      {"-" + format_duration(step * points)}, "power_watts,power_cap_watts", format_duration(step)};
  UsageQuery today{{"today"}};
  std::vector<std::string> ids;
  for (const GpuStatus& gpu : report.gpus) {
    activity["series"][gpu.id] = ask([&] { return client.series(gpu.id, recent); });
    ids.push_back(gpu.id);
  }
  if (!wanted.empty() && !names_all_gpus(wanted)) today.gpus = join(ids, ",");
  activity["running"] = ask([&] { return client.get<JobList>("/jobs?state=running"); });
  activity["today"] = ask([&] { return client.energy(today); });
  if (silence) return *silence;
  return activity;
}

PowerTotal total_power(const std::vector<HostReport>& reports) {
  const bool demo = std::ranges::all_of(reports, [](const auto& report) { return report.error || report.daemon.demo; });
  PowerTotal total;
  for (const HostReport& report : reports) {
    for (const GpuStatus& gpu : report.gpus) {
      if (!gpu.sample.power_watts || !counts_in_total(gpu, demo, false)) continue;
      total.watts += *gpu.sample.power_watts;
      ++total.cards;
    }
  }
  return total;
}

}  // namespace gpuwatt
