#include "client/jobs.hpp"

#include <algorithm>

#include "client/gpus.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt {

Result<Json> read_jobs(const Client& client, const HostReport& report, ListQuery query,
                       std::span<const std::string> wanted) {
  auto page = client.jobs(query);
  if (wanted.empty() || names_all_gpus(wanted)) return json_of(std::move(page));
  const auto cards = select_gpus(report.gpus, wanted);
  if (!cards) return cards.error();
  const auto is_wanted = [&](const std::string& id) { return std::ranges::count(*cards, id, &GpuStatus::id) > 0; };
  // The daemon does not choose by card, so this goes back until it has as many as were asked for.
  const std::int64_t limit = parse_integer(query.limit.value_or("")).value_or(INT64_MAX);
  JobList found;
  for (; page; page = client.jobs(query)) {
    for (const Job& job : page->jobs) {
      if (std::ranges::none_of(job.gpus, is_wanted)) continue;
      found.more = std::ssize(found.jobs) == limit;
      if (found.more) break;
      found.jobs.push_back(job);
    }
    if (found.more || !page->more || page->jobs.empty()) return encode(found);
    query.before = std::to_string(page->jobs.back().id);
    query.limit = "1000";
  }
  return page.error();
}

std::optional<Duration> job_length(const Job& job, WallTime now) {
  const auto end = job.state == JobState::running ? now : job.ended;
  return end >= job.started ? std::optional(*end - job.started) : std::nullopt;
}

std::optional<double> job_kwh(const Job& job) {
  return job.energy_joules ? std::optional(*job.energy_joules / kJoulesPerKilowattHour) : std::nullopt;
}

JobTotals add_up_jobs(const std::vector<HostReport>& reports) {
  JobTotals sum;
  for (const HostReport& report : reports) {
    const auto list = decode<JobList>(report.document);
    sum.jobs += list.jobs.size();
    sum.more = sum.more || list.more;
    for (const Job& job : list.jobs) {
      sum.add(job_kwh(job), job.cost, report.daemon.currency, job.simulated);
      if (!job.energy_joules) ++sum.unmeasured_jobs;
    }
  }
  return sum;
}

}  // namespace gpuwatt
