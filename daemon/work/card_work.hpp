#pragma once

// Who works on a card. No clock, file or thread is touched here: the same samples give the same answers.

#include <map>
#include <optional>
#include <vector>

#include "common/clock.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::work {

/// Whose a sample's energy is. The ratios add up to 1.
struct Split {
  struct Part {
    const Process* holder;  ///< Valid until the CardWork changes. One process may have two parts.
    double ratio;
  };

  std::vector<Part> parts;
  double idle_ratio = 0;     ///< Nobody held the card.
  double unknown_ratio = 0;  ///< Whoever worked could not be seen.
  bool uncertain = false;    ///< Programs that cannot be seen may have had a part.
};

struct Workers {
  enum class Count { none, one, several, unknown };

  Count count = Count::unknown;      ///< The processes of one launch count as one.
  const Process* process = nullptr;  ///< Set with `one`, and valid until the CardWork changes.
};

/// The share of the card's time that the driver says a process took.
inline double timed_ratio(const Process& holder) {
  return holder.compute_ratio.value_or(holder.engine_ratio);
}

/// What the processes of one launch have in common.
std::string launch_of(const Process& holder);

class CardWork {
 public:
  /// After each scan. With `all` false, others may use the card unseen.
  void take_holders(std::vector<Process> holders, bool all, Instant now);
  /// After each reading, and whenever the card's state changes without one.
  void take_sample(const Gpu& gpu, GpuState state, const Sample& sample, const CapReading& limits, Instant now);

  /// Empty where the signals cannot tell.
  std::optional<bool> working() const { return working_; }
  std::optional<WallTime> idle_since() const { return idle_since_; }
  /// With their `working` and `idle_since`.
  const std::vector<Process>& holders() const { return holders_; }
  Workers workers() const;
  /// Of the energy between the last two samples.
  Split split() const;

 private:
  /// What its CPU time says of a process whose work the driver does not time, from the weakest sign to the strongest.
  enum class Sign { none, faint, polling, unmeasured, active };

  /// What has been learned of a holder.
  struct Track {
    double resting_cores = 0;       ///< The most CPU that it took while the card rested, since it last slept or worked.
    Duration polled{};              ///< For how long it did so.
    Duration worked{};              ///< For how long it has now worked without a break.
    Duration polled_over_worked{};  ///< By how much it has polled longer than it has worked, in all.
    bool has_worked = false;
    std::optional<WallTime> idle_since;
    Sign sign = Sign::none;
    double weight = 0;  ///< The share of the card's time that is its own, if the card works.
  };

  /// The sum of the splits at the scans between two samples that are far apart.
  struct Tally {
    std::map<int, std::pair<Process, double>> by_pid;
    double idle = 0;
    double unknown = 0;
    int scans = 0;
  };

  void learn(const Process& holder, Track& track, Duration span, bool card_rested) const;
  Sign sign_of(const Process& holder, const Track& track) const;
  void judge(Instant now);
  void weigh();
  void credit_only_holder();
  bool stands_out(const Track& track) const;
  std::optional<bool> holder_works(const Process& holder, const Track& track) const;
  Split split_now(bool worked) const;
  void add_to_tally();

  std::vector<Process> holders_;
  std::vector<Track> tracks_;  ///< One for each holder.
  bool sees_all_ = false;
  std::optional<Duration> scanned_at_;
  bool holders_known_ = false;

  std::optional<Duration> sampled_at_;  ///< Empty while the card does not answer.
  std::optional<bool> sensed_;          ///< What the card's own sensors say.
  bool worked_before_ = false;          ///< Whether it may have worked at the sample before the last.
  std::optional<Duration> rested_at_;
  std::optional<Duration> resting_since_;
  bool loaded_ = false;
  double load_ = 1;  ///< When it last worked.

  std::optional<bool> working_;
  std::optional<WallTime> idle_since_;
  Sign best_sign_ = Sign::none;
  int suspects_ = 0;    ///< The holders that divide the time which the driver gives to nobody.
  double weights_ = 0;  ///< Their sum over all tracks.
  double timed_ = 0;    ///< The part of that which the driver timed.
  double unexplained_ = 0;
  Tally open_tally_;
  Tally tally_;
};

}  // namespace gpuwatt::work
