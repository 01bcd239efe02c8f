#include "daemon/accounting/job_events.hpp"

#include <algorithm>

#include "common/format.hpp"
#include "common/units.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/jobs.hpp"

namespace gpuwatt {
namespace {

Reason named(const Job& job) {
  const auto with = [&](const auto& name) {
    return job.id == 0 ? why::job_unnumbered(name) : why::job_named(job.id, name);
  };
  return job.folder.empty() ? with(job.name) : with(why::program_in_folder(job.name, job.folder));
}

Reason so_far(const Job& job, WallTime now) {
  const std::string length = format_elapsed(std::max(job.ended.value_or(now) - job.started, Duration()));
  if (!job.energy_joules) return why::job_length(length);
  const double exact = *job.energy_joules / kJoulesPerKilowattHour;
  const double kwh = rounded(exact, exact < 0.1 ? 4 : 2).value_or(0);
  const bool in_doubt = job.estimated || job.unmeasured_seconds > 0;
  return in_doubt ? why::job_length_and_estimate(length, kwh) : why::job_length_and_energy(length, kwh);
}

Reason reason_for(EventType type, const Job& job, WallTime now) {
  const Reason name = named(job);
  const Reason figures = so_far(job, now);
  switch (type) {
    case EventType::job_started:
      return job.kind == JobKind::observed ? why::job_observed(name, figures) : why::job_started(name);
    case EventType::job_idle:
      return why::job_idle(name, format_elapsed(now - job.idle_since.value_or(now)), figures);
    case EventType::job_resumed:
      return why::job_resumed(name);
    case EventType::job_lost:
      return why::job_lost(name, figures);
    case EventType::stalled:
      return why::job_stalled(name, figures);
    default:
      return job.state == JobState::failed && job.exit_status ? why::job_exited(name, *job.exit_status, figures)
                                                              : why::job_ended(name, job.state, figures);
  }
}

}  // namespace

Event job_event(EventType type, const Job& job, WallTime now, std::string actor) {
  // A job has no number while the history cannot be written.
  const std::int64_t subject = job.id != 0 ? job.id : job.started.time_since_epoch().count();
  Event event{.time = now,
              .type = type,
              .gpu = job.gpus.size() == 1 ? job.gpus[0] : "",
              .actor = std::move(actor),
              .reason = reason_for(type, job, now).about(std::to_string(subject))};
  if (job.gpus.size() > 1) event.gpus = job.gpus;
  return event;
}

}  // namespace gpuwatt
