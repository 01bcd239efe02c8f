#pragma once

// The search for the lowest cap within an allowed slowdown. Nothing here waits or reads a card.

#include <optional>
#include <span>
#include <vector>

namespace gpuwatt {

inline constexpr std::size_t kMaxTrials = 6;
inline constexpr std::size_t kLastingMeasurements = 3;  ///< A change that shows in so many in a row is for good.

/// One measurement of the job.
struct Trial {
  int cap_watts = 0;
  double throughput = 0;
  double spread = 0;                 ///< The relative standard error of `throughput`.
  std::optional<double> draw_watts;  ///< Of the card that drew most.
};

struct SearchLimits {
  int floor_watts = 0;
  int top_watts = 0;
  double max_slowdown = 0;
};

/// What the trials say of the job's speed at any cap, against its speed at the highest one tried.
///
/// A job is unaffected down to some cap, its knee, and slows at some slope below it. Each of a grid of such curves is
/// weighted by how well it explains all the trials, so no single noisy one decides, as it would in a bisection.
class SpeedCurve {
 public:
  struct Estimate {
    double slowdown = 0;
    double error = 0;  ///< Its standard deviation.
  };

  /// There is at least one trial.
  SpeedCurve(std::span<const Trial> trials, int floor_watts);

  Estimate at(int cap_watts) const;
  double throughput_at(int cap_watts) const { return top_throughput_ * (1 - at(cap_watts).slowdown); }
  /// The slowdown against `baseline_watts`, in place of the highest cap tried.
  double slowdown(int cap_watts, int baseline_watts) const {
    return 1 - throughput_at(cap_watts) / throughput_at(baseline_watts);
  }
  const Trial& top() const { return top_; }

 private:
  struct Candidate {
    double knee_watts;
    double slope;
    double bend;
    double weight = 0;

    /// The logarithm of the factor by which a step takes longer.
    double log_delay(double cap_watts) const;
  };

  Trial top_;
  double top_throughput_ = 0;
  std::vector<Candidate> candidates_;
};

/// The lowest cap that is surely within the limit. The curve may reach above `limits.top_watts`.
int safe_cap(const SpeedCurve& curve, const SearchLimits& limits);

struct SearchStep {
  enum class Action {
    measure,
    hold,
    restart,  ///< The job itself changed meanwhile, so the trials cannot be compared.
  };

  Action action;
  int cap_watts;
};

/// What to do after these trials. The first and the last are at the top, and there are at most kMaxTrials.
SearchStep next_step(std::span<const Trial> trials, const SearchLimits& limits);

/// Whether the last few of these measurements at the held cap all differ, the same way, from `expected` in speed or
/// draw.
bool has_shifted(std::span<const Trial> held, const Trial& expected);

}  // namespace gpuwatt
