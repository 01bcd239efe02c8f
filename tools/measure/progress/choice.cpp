#include "tools/measure/progress/choice.hpp"

#include <algorithm>
#include <compare>

namespace gpuwatt::measure {
namespace {

constexpr double kBriefFactor = 100;
constexpr double kOutlastFactor = 10;

/// The evidence that a bar is the job's work, strongest first. Time decides only between equals.
struct Evidence {
  bool counts = false;
  bool lasts = false;
  bool not_auxiliary = false;
  bool has_own_steps = false;
  bool outermost = false;
  Role role = Role::unknown;

  auto operator<=>(const Evidence&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>.
};

double seconds_of(const BarRecord& bar) {
  return bar.timeline().seconds();
}

bool is_count(const BarRecord& bar) {
  return !bar.falls && bar.timeline().size() > 0;
}

/// A count of steps may have an evaluation after each of its lines.
bool has_own_steps(const BarRecord& bar) {
  return bar.runs_alone() || (bar.encloses && bar.counts_steps);
}

Evidence evidence_for(const Bars& bars, const BarRecord& bar) {
  Evidence evidence{is_count(bar), true, !is_auxiliary(bar.role), has_own_steps(bar), true, bar.role};
  for (const auto& [id, other] : bars) {
    if (!is_count(other)) continue;
    if (bar.runs_inside.contains(id) && other.role >= Role::unknown && has_own_steps(other)) evidence.outermost = false;
    if (!bar.unfinished && !bar.encloses && other.alone.seconds() > kBriefFactor * seconds_of(bar))
      evidence.lasts = false;
  }
  return evidence;
}

/// Whether `bar` looks like the first evaluation of another, which is longer, and waits short of its total.
bool interrupts_any(const Bars& bars, const BarRecord& bar) {
  return std::ranges::any_of(bars, [&](const auto& entry) {
    const BarRecord& other = entry.second;
    return other.unfinished && other.runs_alone() && other.role >= bar.role && !bar.requested && bar.total > 0 &&
           bar.total < other.total && bar.alone.seconds() < kOutlastFactor * seconds_of(other);
  });
}

/// Whether `other` is likelier, unless it has ended and `bar` has gone on for far longer.
bool outranks(const Bars& bars, const BarRecord& other, const BarRecord& bar) {
  const bool outlasted =
      !other.unfinished && !is_auxiliary(bar.role) && bar.alone.seconds() > kOutlastFactor * seconds_of(other);
  return !outlasted && evidence_for(bars, other) > evidence_for(bars, bar);
}

}  // namespace

std::optional<BarId> choose_main_bar(const Bars& bars, std::size_t min_intervals) {
  std::optional<BarId> main;
  std::pair<Evidence, double> best;
  for (const auto& [id, bar] : bars) {
    if (!is_count(bar) || bar.timeline().size() < min_intervals) continue;
    const std::pair rank{evidence_for(bars, bar), seconds_of(bar)};
    if (rank <= best) continue;
    best = rank;
    main = id;
  }
  return main;
}

bool is_outranked(const Bars& bars, const BarRecord& bar) {
  return std::ranges::any_of(bars, [&](const auto& other) { return outranks(bars, other.second, bar); });
}

std::optional<BarId> choose_current_bar(const Bars& bars) {
  std::optional<BarId> current;
  std::size_t moved_at = 0;
  for (const auto& entry : bars) {
    const BarRecord& bar = entry.second;
    if (!is_count(bar) || bar.moved_at < moved_at || (is_auxiliary(bar.role) && !bar.requested)) continue;
    if (interrupts_any(bars, bar) || is_outranked(bars, bar)) continue;
    current = entry.first;
    moved_at = bar.moved_at;
  }
  return current;
}

std::string_view why_passed_over(const Bars& bars, BarId id, std::optional<BarId> chosen) {
  const BarRecord& bar = bars.at(id);
  const Evidence evidence = evidence_for(bars, bar);
  if (bar.falls) return "its value keeps falling, so it is no count; a rate needs --rate";
  if (!evidence.not_auxiliary && bar.unlabelled) return "nothing says that it counts steps";
  if (!evidence.not_auxiliary) return "it looks like evaluation, sampling or preparation";
  if (!evidence.counts) return "it did not grow over time";
  if (!chosen && interrupts_any(bars, bar)) return "it runs while a longer bar waits";
  if (!chosen) return "it did not keep a steady rate for long enough";
  if (bar.role == Role::epochs) return "it counts epochs";
  if (!evidence.has_own_steps) return "another count moves between its ticks";
  if (!evidence.outermost) return "it runs between the steps or epochs of another";
  if (evidence.lasts && bar.role < bars.at(*chosen).role) return "nothing marks it as training";
  return "it had less of the time";
}

std::vector<std::string> doubts_about(const Bars& bars, BarId id) {
  const BarRecord& bar = bars.at(id);
  std::vector<std::string> doubts;
  if (bar.unlabelled) {
    doubts.emplace_back(
        "Nothing in the output says that what was counted is steps. If it is, name it with --progress.");
  } else if (is_auxiliary(bar.role)) {
    doubts.emplace_back("What was counted looks like evaluation, sampling or preparation, not like training.");
  }
  if (bar.role == Role::epochs && !bar.requested) doubts.emplace_back("What was counted is epochs, not steps.");
  if (!bar.runs_alone()) doubts.emplace_back("The throughput includes other loops, which ran between all its ticks.");
  const auto is_rival = [&](const auto& entry) {
    const BarRecord& other = entry.second;
    if (entry.first == id || !is_count(other) || other.role < bar.role) return false;
    // Evaluations that repeat inside the chosen bar are explained; bars that only take turns with it are not.
    if (other.runs_inside.contains(id) && bar.encloses) return false;
    return (other.runs_alone() || other.encloses) && kOutlastFactor * seconds_of(other) > seconds_of(bar);
  };
  if (std::ranges::any_of(bars, is_rival)) {
    doubts.emplace_back("Another of the job's bars could be its work. If so, name it with --progress.");
  }
  return doubts;
}

}  // namespace gpuwatt::measure
