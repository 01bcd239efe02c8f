#pragma once

// What goes into the history and what comes out of it.

#include <cstdint>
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
};

/// A part of a list of events or reports: those with an id in (after, before) and a time in [from, to).
struct PageQuery {
  std::optional<std::int64_t> after;  ///< With it the first `limit` are taken, and without it the last.
  std::optional<std::int64_t> before;
  std::optional<WallTime> from;
  std::optional<WallTime> to;
  int limit = 100;
};

/// What is empty matches any event.
struct EventQuery {
  PageQuery page;
  std::string gpu;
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

struct EnergyUse {
  std::string gpu;
  std::string name;
  bool integrated = false;
  bool simulated = false;
  std::vector<std::optional<double>> joules;  ///< One per period; empty where nothing was measured.
  std::string model;
  std::vector<GroupUse> groups;  ///< If asked for. Those of a period add up to its joules.
};

GPUWATT_ENUM(ReportKind, job, sweep);

/// A measured run. The history keeps its JSON as it was given.
struct StoredReport {
  std::int64_t id = 0;
  WallTime time;
  std::string json;
};
using Report = StoredReport;

}  // namespace gpuwatt
