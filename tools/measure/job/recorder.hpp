#pragma once

#include <set>

#include "protocol/codec.hpp"
#include "protocol/curves.hpp"
#include "protocol/jobs.hpp"
#include "protocol/sweeps.hpp"
#include "tools/measure/context.hpp"
#include "tools/measure/measurement.hpp"
#include "tools/measure/power/other_processes.hpp"

namespace gpuwatt::measure {

std::string not_saved_note(std::string_view path, const Error& error);

struct JobDescription {
  JobKind kind = JobKind::run;
  std::string name;
  std::string unit;                      ///< Empty if no work is counted.
  std::vector<GpuStatus> gpus;           ///< As they were before the job started.
  bool was_running = false;              ///< Whether its processes were on them already.
  double stall_seconds = 0;              ///< How long it may hold a GPU without progress; 0 for no limit.
  std::vector<std::string> command;      ///< Empty unless it is started from here.
  std::optional<std::string> log;        ///< By which it is followed.
  bool stalls_only_in_training = false;  ///< Nobody said that it shows progress, so silence alone is no stall.
};

/// Watches a job from now on: adds up its energy, notices stalls and neighbours, and keeps the daemon's record of it
/// under /jobs. Where there is no daemon, or no right to write, it does all but the last.
class JobRecorder {
 public:
  /// `context` must outlive the recorder.
  JobRecorder(Context& context, JobDescription job);
  JobRecorder(const JobRecorder&) = delete;
  JobRecorder& operator=(const JobRecorder&) = delete;
  /// A job that was not finished is recorded as failed.
  ~JobRecorder();  // NOLINT(bugprone-exception-escape): the client's JSON calls are those that do not throw

  const JobDescription& job() const { return job_; }
  const std::vector<GpuStatus>& gpus() const { return job_.gpus; }
  const PowerLogs& logs() const { return logs_; }
  double started() const { return started_; }
  double sampled_until() const { return context_.meter->sampled_until(logs_); }

  /// Waits until the cards have been read after `time`, unless that takes too long.
  void await_sample(double time) const;

  /// Looks at the job and tells the daemon how it is going, when that is due. Call it often.
  void watch(const ProgressLog& progress);

  /// What the daemon's record has as its `report` from now on.
  void set_report(Json report) { report_ = std::move(report); }

  /// Sentences on stalls, on who shared the cards, and on cards that are missing from a sum.
  std::vector<std::string> notes();

  /// Gives the daemon the job's curve, unless it shared a card. The points ran at their caps.
  void save_curve(CurveSource source, std::span<const SweepPoint> points);

  /// The totals up to `end`, with the throughput of `measured`.
  JobFigures figures(const ProgressLog& progress, double end, const std::optional<Measurement>& measured) const;

  /// Ends the record, and returns the job's id. If the daemon is away, the context sends the end later.
  Result<std::int64_t> finish(bool succeeded, const JobFigures& figures);

  /// What the daemon says the job cost, once its record has ended.
  std::optional<double> recorded_cost() const { return recorded_cost_; }

  /// Ends the record, and keeps `report` with it. The report gets the job's id, or a note on why it was not saved.
  void finish_with_report(bool succeeded, JobFigures figures, auto& report) {
    figures.report = encode(report);
    figures.report.erase("job_id");
    figures.report.erase("measured");
    const auto id = finish(succeeded, figures);
    if (id) report.job_id = *id;
    if (!id) report.notes.push_back(not_saved_note("/jobs", id.error()));
  }

 private:
  std::optional<Measurement> recent_measurement(const ProgressLog& progress, double end) const;
  bool is_stalled(const ProgressLog& progress, bool holds_vram) const;
  bool observe_processes();
  void find_other_jobs();
  Status update(const JobUpdate& changes);

  Context& context_;
  JobDescription job_;
  PowerLogs logs_;
  OtherProcesses others_;
  std::set<std::int64_t> other_jobs_;
  Json report_ = Json::object();
  bool stalled_ = false;
  bool ever_stalled_ = false;
  Result<std::int64_t> id_ = Error{Fault::unavailable, "no daemon is running"};
  std::optional<double> recorded_cost_;
  bool finished_ = false;
  double started_ = 0;
  double reported_ = 0;
  std::optional<double> reported_change_;
};

}  // namespace gpuwatt::measure
