#pragma once

// What goes into the history and what comes out of it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/units.hpp"
#include "daemon/history/account.hpp"
#include "protocol/events.hpp"
#include "protocol/status.hpp"

namespace gpuwatt {

/// A coarser table is always kept at least as long as a finer one.
struct Retention {
  Duration samples = 7 * 24h;
  Duration minutes = 90 * 24h;
  std::optional<Duration> hours;  ///< Empty: for ever.
  std::int64_t max_bytes = 2 * kGibibyte;
};

/// What the cap saved over one sample, against doing the same work at the card's own cap.
struct Saving {
  double joules = 0;  ///< Negative where the work took more energy.
  double lost_seconds = 0;
};

struct SampleRecord {
  WallTime time;
  Sample sample;
  std::optional<int> cap_watts;
  std::optional<double> energy_joules;  ///< Used since this GPU's previous sample; empty after a gap.
  std::optional<int> clock_limit_mhz;
  std::optional<int> clock_target_watts;  ///< A target under the lowest cap.
  std::optional<Saving> saving;           ///< Empty unless a curve is known for the program that worked.
  bool rested = false;                    ///< Whether the card was left to sleep since its previous sample.
  std::optional<int> own_watts;           ///< The cap that the card would have without gpuwatt. It is not stored.
};

/// The card of this model under one id has another from now on.
struct GpuMove {
  std::string model;
  std::string from;
  std::string to;

  GPUWATT_FIELDS(model, from, to)
};

/// A part of a list of events or reports: those with an id in (after, before) and a time in [from, to).
struct PageQuery {
  std::optional<std::int64_t> after;  ///< With it the first `limit` are taken, and without it the last.
  std::optional<std::int64_t> before;
  std::optional<WallTime> from;
  std::optional<WallTime> to;
  int limit = 100;
  std::size_t max_bytes = SIZE_MAX;  ///< A page of reports ends with the one that takes it over this size.
};

/// What is empty matches any event.
struct EventQuery {
  PageQuery page;
  std::vector<std::string> gpus;
  std::vector<EventType> types;
  std::string actor;  ///< In lower case. A whole one or its parts: "token:ci@10.0.0.5", "token:ci", "token" or "ci".
};

inline constexpr int kMaxSeriesPoints = 10'000;

struct SeriesQuery {
  std::string gpu;
  std::vector<std::string> metrics;
  WallTime from;
  WallTime to;
  std::optional<Duration> step;   ///< If empty, a step that gives about 1,000 points.
  Duration sample_interval = 1s;  ///< The least step that is chosen when none is given.
};

struct Series {
  struct Metric {
    std::string name;
    std::vector<std::optional<double>> avg, min, max;
  };

  Duration step{};              ///< As asked, or rounded up: see choose_step.
  std::vector<WallTime> time;   ///< Each bucket's start, a multiple of `step` from the epoch.
  std::vector<Metric> metrics;  ///< In the query's order, each once.
};

struct GroupUse {
  std::size_t period = 0;
  GroupKey group;
  double joules = 0;
  bool estimated = false;
};

struct SavingUse : Saving {
  double covered_joules = 0;
};

/// How much of each period a card was watched.
struct Coverage {
  std::vector<Duration> measured;
  std::vector<Duration> rested;
  WallTime first_seen = WallTime::max();  ///< In all of the history.
  WallTime last_seen;
};

struct EnergyDetail {
  std::optional<Grouping> grouping;
  bool coverage = false;
};

struct EnergyUse {
  std::string gpu;
  std::string name;
  bool integrated = false;
  bool simulated = false;
  std::vector<std::optional<double>> joules;  ///< One per period; empty where nothing was measured.
  std::string model;
  std::vector<GroupUse> groups;              ///< If asked for. Those of a period add up to its joules.
  std::map<std::size_t, SavingUse> savings;  ///< By period, where any is known.
  Coverage coverage;                         ///< If asked for.
};

GPUWATT_ENUM(ReportKind, job, sweep);

/// A measured run. The history keeps its JSON as it was given.
struct StoredReport {
  std::int64_t id = 0;
  WallTime time;
  std::string json;
};

/// Each change of the standing prices, by the time at which it was made. The history keeps its JSON as it was given.
using RateLog = std::map<WallTime, std::string>;

struct StoredPrices {
  std::vector<PriceSpan> dated;  ///< In order of time.
  RateLog rate_log;
};

}  // namespace gpuwatt
