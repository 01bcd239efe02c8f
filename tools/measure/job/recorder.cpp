#include "tools/measure/job/recorder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/format.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/measure/curve.hpp"
#include "tools/measure/gpu_list.hpp"
#include "tools/measure/job/log_writer.hpp"
#include "tools/measure/job/process.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kReportEverySeconds = 1;
constexpr double kReportWorkEverySeconds = 0.25;  // The tune policy times the job by these reports.
constexpr double kMinWorkingMemoryPercent = 5;    // A kernel that hangs keeps the card busy, but not its memory.
constexpr double kRecentSeconds = 30;
constexpr double kSampleTimeoutSeconds = 12;
constexpr double kRoundingRatio = 1.005;  // Samples are timed to the millisecond.
constexpr double kNotableGapSeconds = 1;
constexpr double kStalledBusyPercent = 50;
constexpr std::int64_t kMinHeldVramBytes = 2048 * kMebibyte;  // More than a desktop takes.

std::vector<Process> processes_before(const JobDescription& job) {
  std::vector<Process> processes;
  if (job.was_running) return processes;
  for (const GpuStatus& gpu : job.gpus) std::ranges::copy(gpu.processes, std::back_inserter(processes));
  return processes;
}

std::string stall_note(double seconds) {
  return fmt::format("The job stalled: it held the GPU for {} with no progress.",
                     format_duration(from_seconds(seconds)));
}

}  // namespace

JobRecorder::JobRecorder(Context& context, JobDescription job)
    : context_(context),
      job_(std::move(job)),
      logs_(context.meter->watch(gpu_ids(job_.gpus))),
      others_(processes_before(job_)) {
  // Readings from before a new cap must not be averaged into the job's first moments.
  if (!context.leases.empty() && job_.kind == JobKind::run) await_sample(steady_seconds());
  if (context.client) {
    JobRequest request{{}, job_.kind, job_.name, job_.unit, gpu_ids(job_.gpus)};
    if (job_.log && context.client->config().is_local()) request.pid = LogWriter(*job_.log).pid();
    const auto record = context.client->start_job(request);
    id_ = record ? Result<std::int64_t>(record->id) : record.error();
  }
  context.meter->reset_peak();
  started_ = reported_ = steady_seconds();
}

JobRecorder::~JobRecorder() {  // NOLINT(bugprone-exception-escape)
  if (!finished_) static_cast<void>(update({{}, JobState::failed}));
}

Status JobRecorder::update(const JobUpdate& changes) {
  if (!id_) return id_.error();
  const auto job = context_.client->update_job(*id_, changes);
  if (!job) return job.error();
  other_jobs_.insert(job->shared_with.begin(), job->shared_with.end());
  if (job->ended) recorded_cost_ = job->cost;
  return {};
}

std::optional<Measurement> JobRecorder::recent_measurement(const ProgressLog& progress, double end) const {
  const auto bar = progress.main_bar();
  if (!bar) return std::nullopt;
  const double from = end - std::max(kRecentSeconds, 3 * progress.last_interval(*bar).seconds());
  const auto intervals = progress.intervals(*bar, from, end);
  return intervals.empty() ? std::nullopt : std::optional(measure_intervals(intervals, logs_));
}

JobFigures JobRecorder::figures(const ProgressLog& progress, double end,
                                const std::optional<Measurement>& measured) const {
  JobFigures figures{.report = report_};
  if (const auto bar = progress.main_bar()) {
    const auto reached = progress.reached(*bar);
    figures.work = reached.work;
    if (reached.time >= started_) figures.work_seconds = reached.time - started_;
  }
  if (measured) {
    figures.throughput = measured->throughput;
    figures.power_watts = measured->power_watts;
    figures.throughput_per_watt = measured->throughput_per_watt();
  }
  if (const auto energy = total_energy(logs_, started_, end)) figures.energy_joules = energy->joules;
  figures.mean_watts = mean_watts(std::array{Interval{started_, end}}, logs_, 0);
  // A short job may fall between two readings, but its peak is at least its mean. A smaller excess is rounding.
  figures.peak_watts = context_.meter->peak_watts();
  for (auto* mean : {&figures.mean_watts, &figures.power_watts}) {
    if (*mean > figures.peak_watts.value_or(0) * kRoundingRatio) figures.peak_watts = *mean;
    *mean = std::min(*mean, figures.peak_watts);
  }
  if (const auto reading = logs_.front()->latest(); reading && logs_.size() == 1) {
    figures.cap_watts = whole_watts(reading->cap_watts);
  }
  return figures;
}

void JobRecorder::await_sample(double time) const {
  while (sampled_until() < time && steady_seconds() < time + kSampleTimeoutSeconds) std::this_thread::sleep_for(20ms);
}

/// Returns whether the job holds VRAM. Where no process is listed, the card's total has to do.
bool JobRecorder::observe_processes() {
  bool holds_vram = false;
  for (const GpuStatus& known : job_.gpus) {
    const GpuStatus gpu = context_.meter->gpu(known.id);
    holds_vram |=
        gpu.processes.empty() ? gpu.sample.vram_used_bytes >= kMinHeldVramBytes : others_.observe(gpu.processes);
  }
  return holds_vram;
}

bool JobRecorder::is_stalled(const ProgressLog& progress, bool holds_vram) const {
  const double now = steady_seconds();
  const double since = now - job_.stall_seconds;
  if (job_.stall_seconds == 0 || progress.last_change().value_or(started_) > since) return false;
  if (job_.stalls_only_in_training) {
    const auto evaluates = [&](const PowerLog* log) {
      return log->mean(&PowerReading::memory_busy_percent, since, now) >= kMinWorkingMemoryPercent;
    };
    if (progress.expects_steps_since().value_or(now) > since || std::ranges::any_of(logs_, evaluates)) return false;
  }
  return holds_vram || std::ranges::any_of(logs_, [&](const PowerLog* log) {
           return log->mean(&PowerReading::busy_percent, since, now) >= kStalledBusyPercent;
         });
}

void JobRecorder::watch(const ProgressLog& progress) {
  const auto change = progress.last_change();
  if (steady_seconds() < reported_ + (change == reported_change_ ? kReportEverySeconds : kReportWorkEverySeconds))
    return;
  reported_change_ = change;
  const bool was_stalled = std::exchange(stalled_, is_stalled(progress, observe_processes()));
  if (stalled_ && !was_stalled) context_.tell(stall_note(job_.stall_seconds));
  ever_stalled_ |= stalled_;
  if (id_) {
    const double end = std::max(started_, sampled_until());
    auto so_far = figures(progress, end, stalled_ ? std::nullopt : recent_measurement(progress, end));
    so_far.stalled = stalled_;
    // If this update fails, the next makes up for it.
    static_cast<void>(update({so_far}));
  }
  reported_ = steady_seconds();
}

/// The daemon keeps them with a job's record. For a job that has none, those that run now have to do.
void JobRecorder::find_other_jobs() {
  if (!context_.client) return;
  if (id_) {
    const auto job = context_.client->get<Job>(fmt::format("/jobs/{}", *id_));
    if (job) other_jobs_.insert(job->shared_with.begin(), job->shared_with.end());
  } else if (const auto running = context_.client->get<JobList>("/jobs?state=running")) {
    for (const Job& other : running->jobs) {
      const bool same_card =
          std::ranges::find_first_of(other.gpus, job_.gpus, {}, {}, &GpuStatus::id) != other.gpus.end();
      if (same_card && other.kind != JobKind::observed) other_jobs_.insert(other.id);
    }
  }
}

std::vector<std::string> JobRecorder::notes() {
  std::vector<std::string> notes;
  if (ever_stalled_) notes.push_back(stall_note(job_.stall_seconds));
  find_other_jobs();
  if (!other_jobs_.empty()) {
    notes.push_back(fmt::format("This job shared the card with job{} {}, and the energy is that of all together.",
                                other_jobs_.size() > 1 ? "s" : "", fmt::join(other_jobs_, ", ")));
  }
  observe_processes();
  if (const auto note = others_.note()) notes.push_back(*note);
  const double end = sampled_until();
  for (std::size_t card = 0; logs_.size() > 1 && card < logs_.size(); ++card) {
    const EnergyTotals energy = logs_[card]->energy(started_, end);
    const double unread_seconds = end - started_ - energy.metered_seconds;
    if (unread_seconds <= kNotableGapSeconds && energy.metered_seconds > 0) continue;
    notes.push_back(fmt::format(
        "The watts and the energy leave out {:.0f} s of {}, in which {}.", unread_seconds, gpu_label(job_.gpus[card]),
        energy.resting_seconds > unread_seconds / 2 ? "it was idle or asleep" : "its power could not be read"));
  }
  return notes;
}

void JobRecorder::save_curve(CurveSource source, std::span<const SweepPoint> points) {
  find_other_jobs();
  if (!other_jobs_.empty() || others_.note()) return;
  // The generator has no curve of its own, and only shows how the card's sensors follow its work.
  std::string program = job_.was_running || !job_.command.empty() ? others_.program() : "";
  if (program.empty() && !job_.command.empty()) program = job_name(job_.command);
  save_curves(context_, gpu_ids(job_.gpus), program, source, points);
}

Result<std::int64_t> JobRecorder::finish(bool succeeded, const JobFigures& figures) {
  finished_ = true;
  const int signal = context_.signals.received();
  JobUpdate last{figures, succeeded ? JobState::finished : JobState::failed};
  // Of a job that was only watched, nobody knows how it ended, and a signal ends only the watching.
  if (job_.was_running && (job_.kind == JobKind::run || signal != 0)) last.state = JobState::ended;
  last.interrupted = signal == SIGINT || (job_.was_running && signal != 0);
  const auto saved = update(last);
  if (saved || !id_ || saved.error().fault != Fault::unavailable) return saved ? id_ : saved.error();
  context_.send_later = [client = *context_.client, id = *id_, last, ended = steady_seconds()]() mutable {
    last.ended_seconds_ago = steady_seconds() - ended;
    const auto sent = client.update_job(id, last);
    return sent || sent.error().fault != Fault::unavailable;
  };
  return Error{Fault::unavailable, fmt::format("the daemon is away; it will be if that is back within {}",
                                               format_duration(kSendLaterSpan))};
}

std::string not_saved_note(std::string_view path, const Error& error) {
  return fmt::format("Not saved under {}: {}", path, split(error.message(), '\n').front());
}

}  // namespace gpuwatt::measure
