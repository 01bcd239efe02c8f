#include "tools/measure/job/recorder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/format.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/measure/gpu_list.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kReportEverySeconds = 1;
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
    const auto record = context.client->start_job({{}, job_.kind, job_.name, job_.unit, gpu_ids(job_.gpus)});
    id_ = record ? Result<std::int64_t>(record->id) : record.error();
    recorded_since_ = record ? record->started : Instant::now().wall;
    find_other_jobs();
  }
  context.meter->reset_peak();
  started_ = reported_ = steady_seconds();
}

JobRecorder::~JobRecorder() {  // NOLINT(bugprone-exception-escape)
  if (!finished_) static_cast<void>(update({}, JobState::failed));
}

Status JobRecorder::update(const JobFigures& figures, JobState state) {
  if (!id_) return id_.error();
  const auto job = context_.client->update_job(*id_, {figures, state});
  if (!job) return job.error();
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
  if (const auto bar = progress.main_bar()) figures.work = progress.work(*bar);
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
  return holds_vram || std::ranges::any_of(logs_, [&](const PowerLog* log) {
           return log->mean(&PowerReading::busy_percent, since, now) >= kStalledBusyPercent;
         });
}

void JobRecorder::watch(const ProgressLog& progress) {
  if (steady_seconds() < reported_ + kReportEverySeconds) return;
  const bool was_stalled = std::exchange(stalled_, is_stalled(progress, observe_processes()));
  if (stalled_ && !was_stalled) context_.tell(stall_note(job_.stall_seconds));
  ever_stalled_ |= stalled_;
  if (id_) {
    const double end = std::max(started_, sampled_until());
    auto so_far = figures(progress, end, stalled_ ? std::nullopt : recent_measurement(progress, end));
    so_far.stalled = stalled_;
    // If this update fails, the next makes up for it.
    static_cast<void>(update(so_far, JobState::running));
  }
  reported_ = steady_seconds();
}

/// Called at the start as well as the end, since the latest jobs by then may not reach back to an old one.
void JobRecorder::find_other_jobs() {
  if (!context_.client) return;
  const auto list = context_.client->jobs({});
  if (!list) return;
  const auto ids = gpu_ids(job_.gpus);
  for (const Job& other : list->jobs) {
    const bool overlaps = other.state == JobState::running || other.ended > recorded_since_;
    const bool same_card = std::ranges::find_first_of(other.gpus, ids) != other.gpus.end();
    if (overlaps && same_card && (!id_ || other.id != *id_)) other_jobs_.insert(other.id);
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

Result<std::int64_t> JobRecorder::finish(bool succeeded, const JobFigures& figures) {
  finished_ = true;
  const auto saved = update(figures, succeeded ? JobState::finished : JobState::failed);
  return saved ? id_ : saved.error();
}

std::string not_saved_note(std::string_view path, const Error& error) {
  return fmt::format("Not saved under {}: {}", path, split(error.message(), '\n').front());
}

}  // namespace gpuwatt::measure
