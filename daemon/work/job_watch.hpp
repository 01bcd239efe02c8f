#pragma once

// The starts, rests and ends of the long runs that nobody reports.

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "daemon/work/card_work.hpp"
#include "protocol/events.hpp"
#include "protocol/jobs.hpp"

namespace gpuwatt::work {

struct JobTiming {
  Duration long_job = 10min;
  Duration idle_after = 10min;
  Duration interval = 1s;
};

/// A card, as it was at its last sample.
struct CardHolders {
  const Gpu* gpu = nullptr;
  bool answers = true;
  bool may_work = false;  ///< It is fully loaded, and its other sensors cannot tell whether that is work.
  std::span<const Process> holders;
};

/// The processes of one launch that hold a card. It can be saved, to be followed further after a restart.
struct Launch {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  std::string key;
  Job job;  ///< What it would be recorded as, until `is_job`.
  bool is_job = false;
  WallTime last_seen;
  double worked_seconds = 0;  ///< In its present spell of work.
  double rested_seconds = 0;  ///< In the pauses within that spell.
  double pause_seconds = 0;   ///< Since it last worked.
  int rests_told = 0;
  bool rest_told = false;  ///< Whether the present one was.

  GPUWATT_FIELDS(key, job, is_job, last_seen, worked_seconds, rested_seconds, pause_seconds, rests_told, rest_told)
};

struct JobChange {  // NOLINT(bugprone-exception-escape)
  EventType type;   ///< job_started, job_idle, job_resumed or job_ended.
  Launch launch;
};

class JobWatch {
 public:
  using IsReported = std::function<bool(const Process& holder, const Gpu& gpu)>;

  explicit JobWatch(const JobTiming& timing, std::vector<Launch> saved = {});
  void set_timing(const JobTiming& timing) { timing_ = timing; }

  /// With each sample.
  void take_energy(const Split& split, double joules);
  /// After each round of samples.
  std::vector<JobChange> step(std::span<const CardHolders> cards, const IsReported& is_reported, Instant now);

  void for_each(const std::function<void(const Launch&)>& visit) const;

 private:
  /// A launch does what the foremost of its processes does.
  enum class Activity { absent, rests, unknown, works, reported };

  struct Entry {  // NOLINT(bugprone-exception-escape)
    Launch launch;
    Activity activity = Activity::absent;
    double absent_seconds = 0;
    bool was_saved = false;  ///< It has not been seen since the restart.
  };

  void see(const Process& holder, const CardHolders& card, bool reported, WallTime now);
  std::optional<EventType> advance(Entry& entry, double seconds, WallTime now) const;
  std::optional<EventType> add_work(Launch& launch, double seconds) const;
  std::optional<EventType> add_rest(Launch& launch, double seconds, WallTime now) const;

  JobTiming timing_;
  std::map<std::string, Entry> entries_;
  std::optional<Instant> stepped_;
};

}  // namespace gpuwatt::work
