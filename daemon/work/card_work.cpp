#include "daemon/work/card_work.hpp"

#include <algorithm>
#include <utility>

#include "daemon/work/card_signals.hpp"

namespace gpuwatt::work {
namespace {

constexpr Duration kMaxScanAge = 10s;
constexpr Duration kMaxSampleAge = 1500ms;
/// Work that has just begun shows in the card's sensors before any scan has covered it.
constexpr Duration kScanLag = 2500ms;

/// HIP and CUDA spin while they wait for the card, so a worker usually takes a whole core.
constexpr double kActiveCores = 0.2;
constexpr double kFaintCores = 0.03;
constexpr double kPollingMargin = 1.5;
constexpr Duration kMinPollingSpan = 2s;
constexpr int kPollingSpanFactor = 4;
constexpr Duration kProofOfWorkSpan = 3s;
constexpr Duration kHabitSpan = 10min;

constexpr double kMinComputeRatio = 0.01;
/// A compositor takes a few percent of the card all day.
constexpr double kMinGraphicsRatio = 0.1;
/// The load and the processes' times are read at different moments, and differ by less than this without a cause.
constexpr double kMaxTimingError = 0.3;
/// A light load that is more than this many times what the driver timed is no error of timing.
constexpr double kMaxTimingFactor = 3;
/// What holding the memory counts for while the card works.
constexpr double kWorkingMemoryRatio = 0.01;

double held_bytes(const Process& holder) {
  return std::max(static_cast<double>(holder.memory_bytes().value_or(0)), 1.0);
}

}  // namespace

std::string launch_of(const Process& holder) {
  return holder.origin.launch.empty() ? std::to_string(holder.pid) : holder.origin.launch;
}

void CardWork::take_holders(std::vector<Process> holders, bool all, Instant now) {
  const auto same = [](const Process& a, const Process& b) {
    return a.pid == b.pid && a.origin.launch == b.origin.launch;
  };
  if (!std::ranges::equal(holders, holders_, same)) {
    std::map<int, std::size_t> known;
    for (std::size_t index = 0; index < holders_.size(); ++index) known[holders_[index].pid] = index;
    std::vector<Track> tracks;
    for (const Process& holder : holders) {
      const auto found = known.find(holder.pid);
      const bool stays = found != known.end() && same(holder, holders_[found->second]);
      tracks.push_back(stays ? tracks_[found->second] : Track());
    }
    tracks_ = std::move(tracks);
  }
  holders_ = std::move(holders);
  sees_all_ = all;

  const Duration began = std::exchange(scanned_at_, now.uptime).value_or(now.uptime);
  const bool between_samples = sampled_at_ && now.uptime - *sampled_at_ > kMaxSampleAge;
  const bool card_rested = resting_since_ && *resting_since_ <= began && !between_samples;
  judge(now);
  for (std::size_t index = 0; index < holders_.size(); ++index)
    learn(holders_[index], tracks_[index], now.uptime - began, card_rested);
  if (between_samples) add_to_tally();
}

void CardWork::take_sample(const Gpu& gpu, GpuState state, const Sample& sample, const CapReading& limits,
                           Instant now) {
  worked_before_ = sampled_at_ && sensed_ != false;
  const bool answers = state != GpuState::unresponsive && state != GpuState::gone;
  sampled_at_ = answers ? std::optional(now.uptime) : std::nullopt;
  sensed_ = sensors_show_work(gpu, state, sample, limits);
  const double load_percent = sample.busy_percent.value_or(100);
  loaded_ = sensed_ != false && load_percent >= kMinLoadPercent;
  if (loaded_) load_ = load_percent / 100;
  if (sensed_ == false) {
    rested_at_ = now.uptime;
    resting_since_ = resting_since_.value_or(now.uptime);
  } else {
    resting_since_.reset();
  }
  tally_ = std::exchange(open_tally_, {});
  judge(now);
}

void CardWork::learn(const Process& holder, Track& track, Duration span, bool card_rested) const {
  const bool works = holder.working == true || (working_ == true && stands_out(track));
  track.worked = works && holders_known_ ? track.worked + span : Duration();
  const bool proven = track.worked >= kProofOfWorkSpan;
  track.has_worked |= proven;
  if (works) track.polled_over_worked -= span;
  if (holder.cpu_cores < kActiveCores) track.polled_over_worked = std::min(track.polled_over_worked, Duration());
  // A server that polls all day is still one after each of its bursts.
  if ((proven && track.polled_over_worked < kHabitSpan) || holder.cpu_cores < kActiveCores) {
    track.resting_cores = 0;
    track.polled = {};
  } else if (card_rested) {
    track.resting_cores = std::max(track.resting_cores, *holder.cpu_cores);
    track.polled += span;
    track.polled_over_worked += span;
  }
}

CardWork::Sign CardWork::sign_of(const Process& holder, const Track& track) const {
  if (!holder.computes || holder.compute_ratio) return Sign::none;
  if (!holder.cpu_cores) return Sign::unmeasured;
  const double cores = *holder.cpu_cores;
  if (cores < kActiveCores) return sees_all_ && cores >= kFaintCores ? Sign::faint : Sign::none;
  const bool polls = track.polled >= kMinPollingSpan && cores <= kPollingMargin * track.resting_cores;
  return polls ? Sign::polling : Sign::active;
}

void CardWork::judge(Instant now) {
  holders_known_ = scanned_at_ && now.uptime - *scanned_at_ <= kMaxScanAge;
  weigh();
  if (sensed_ == true && weights_ == 0 && rested_at_ && now.uptime - *rested_at_ < kScanLag) credit_only_holder();

  // Where the sensors leave it open, a card whose programs all sleep does not work.
  const bool all_sleep = sampled_at_ && holders_known_ && sees_all_ && weights_ < kMinGraphicsRatio &&
                         std::ranges::any_of(holders_, &Process::computes);
  working_ = !sensed_ && all_sleep ? std::optional(false) : sensed_;
  idle_since_ = working_ == false ? std::optional(idle_since_.value_or(now.wall)) : std::nullopt;
  for (std::size_t index = 0; index < holders_.size(); ++index) {
    Process& holder = holders_[index];
    Track& track = tracks_[index];
    holder.working = holder_works(holder, track);
    track.idle_since = holder.working == false ? std::optional(track.idle_since.value_or(now.wall)) : std::nullopt;
    holder.idle_since = track.idle_since;
  }
}

/// Each holder gets the time that the driver gives it. The rest of the load goes to those with the strongest sign.
void CardWork::weigh() {
  best_sign_ = Sign::none;
  weights_ = 0;
  Duration least_polled = Duration::max();
  for (std::size_t index = 0; index < holders_.size(); ++index) {
    Track& track = tracks_[index];
    track.sign = sign_of(holders_[index], track);
    weights_ += track.weight = timed_ratio(holders_[index]);
    best_sign_ = std::max(best_sign_, track.sign);
    if (track.sign == Sign::polling) least_polled = std::min(least_polled, track.polled);
  }
  // A trainer also takes CPU time while the card rests, as when it saves a checkpoint, but not for as long as a poller.
  const auto claim_of = [&](std::size_t index) {
    const Track& track = tracks_[index];
    if (track.sign == Sign::none || track.sign != best_sign_) return 0.0;
    if (track.sign == Sign::polling && track.polled > kPollingSpanFactor * least_polled) return 0.0;
    return std::min(holders_[index].cpu_cores.value_or(1), 1.0);
  };
  double claims = 0;
  suspects_ = 0;
  for (std::size_t index = 0; index < holders_.size(); ++index) {
    claims += claim_of(index);
    suspects_ += claim_of(index) > 0 ? 1 : 0;
  }
  timed_ = weights_;
  const double untimed = std::max(load_ - timed_, 0.0);
  const double timing_error = std::max(std::min(kMaxTimingError, kMaxTimingFactor * timed_), timed_);
  unexplained_ = loaded_ && suspects_ == 0 && untimed > timing_error ? untimed : 0;
  if (suspects_ == 0) return;
  for (std::size_t index = 0; index < holders_.size(); ++index)
    tracks_[index].weight += untimed * claim_of(index) / claims;
  weights_ += untimed;
}

void CardWork::credit_only_holder() {
  if (!sees_all_ || std::ranges::count_if(holders_, &Process::computes) != 1) return;
  tracks_[std::ranges::find_if(holders_, &Process::computes) - holders_.begin()].weight = weights_ = load_;
  unexplained_ = 0;
}

/// Whether a suspect's part is more than what the timing of the others' work may be off by.
bool CardWork::stands_out(const Track& track) const {
  return track.sign != Sign::none && track.weight >= std::clamp(timed_, kMinComputeRatio, kMaxTimingError);
}

std::optional<bool> CardWork::holder_works(const Process& holder, const Track& track) const {
  if (working_ == false) return false;
  if (!holders_known_ || !sampled_at_) return std::nullopt;
  const double least = holder.computes ? kMinComputeRatio : kMinGraphicsRatio;
  if (timed_ratio(holder) >= least) return working_;
  if (track.weight >= least) {
    // A desktop's load has spikes that its engine time does not show, so beside one a weak sign must last.
    const bool lasts = track.sign == Sign::active || timed_ < kMinComputeRatio || track.worked >= kProofOfWorkSpan;
    const bool only_choice = track.sign != Sign::unmeasured || (suspects_ == 1 && sees_all_);
    return stands_out(track) && lasts && only_choice ? working_ : std::nullopt;
  }
  // One that polls between its spells of work looks the same during them.
  const bool open = track.sign == Sign::unmeasured || (track.sign == Sign::polling && track.has_worked);
  return open ? std::nullopt : std::optional(false);
}

Workers CardWork::workers() const {
  if (working_ == false) return {Workers::Count::none};
  if (!working_ || !holders_known_ || unexplained_ > 0) return {};
  const Process* first = nullptr;
  for (const Process& holder : holders_) {
    if (holder.working != true) continue;
    if (first == nullptr) first = &holder;
    if (launch_of(holder) != launch_of(*first)) return {Workers::Count::several};
  }
  return first != nullptr ? Workers{Workers::Count::one, first} : Workers();
}

Split CardWork::split_now(bool worked) const {
  if (!holders_known_ || (worked && weights_ == 0) || (holders_.empty() && !sees_all_)) return {.unknown_ratio = 1};
  if (holders_.empty()) return {.idle_ratio = 1};
  double all_bytes = 0;
  for (const Process& holder : holders_) all_bytes += held_bytes(holder);
  const double by_memory = worked ? kWorkingMemoryRatio : 1;
  const double per_weight = worked ? (1 - by_memory) / (weights_ + unexplained_) : 0;
  Split split{.unknown_ratio = per_weight * unexplained_, .uncertain = worked && !sees_all_};
  split.parts.reserve(holders_.size());
  for (std::size_t index = 0; index < holders_.size(); ++index) {
    const Process& holder = holders_[index];
    split.parts.push_back({&holder, per_weight * tracks_[index].weight + by_memory * held_bytes(holder) / all_bytes});
  }
  return split;
}

/// The last sample is too old to say that the card rests, so the holders' own signs count.
void CardWork::add_to_tally() {
  const bool at_work = best_sign_ == Sign::active || (suspects_ == 0 && weights_ >= kMinGraphicsRatio);
  const Split now = split_now(at_work || working_ != false);
  for (const auto& [holder, ratio] : now.parts)
    open_tally_.by_pid.try_emplace(holder->pid, *holder, 0).first->second.second += ratio;
  open_tally_.idle += now.idle_ratio;
  open_tally_.unknown += now.unknown_ratio;
  ++open_tally_.scans;
}

Split CardWork::split() const {
  // The energy is that since the sample before, so the end of a spell of work is still the worker's.
  Split split = split_now(working_ != false || (worked_before_ && weights_ >= kMinGraphicsRatio));
  if (tally_.scans == 0) return split;
  for (const auto& [pid, entry] : tally_.by_pid) split.parts.push_back({&entry.first, entry.second});
  const double scans = tally_.scans + 1;
  for (Split::Part& part : split.parts) part.ratio /= scans;
  split.idle_ratio = (split.idle_ratio + tally_.idle) / scans;
  split.unknown_ratio = (split.unknown_ratio + tally_.unknown) / scans;
  return split;
}

}  // namespace gpuwatt::work
