#pragma once

#include <deque>

#include "daemon/control/budget_guard.hpp"
#include "daemon/control/card_controller.hpp"

namespace gpuwatt {

/// Carries calls to the cards, by index. Results come back through Engine::take_result.
class Devices {
 public:
  virtual ~Devices() = default;
  /// After either of these, no result of an earlier call on that card may be delivered.
  virtual void attach(std::size_t card, const DetectedGpu& found) = 0;
  virtual void detach(std::size_t card) = 0;
  virtual void call(std::size_t card, const DeviceCall& call) = 0;
};

/// Keeps every card at the cap that wins. This is the only code that decides to write one. It has no thread or clock of
/// its own and never waits, so that tests can drive it through any order of faults.
class Engine {
 public:
  Engine(ControlSettings settings, SavedState state, Devices& devices, StateStore& store, Recorder& recorder);

  /// Cards that are first seen in one call get their indexes in order of id.
  void take_scans(const std::map<std::string, ScanResult>& by_collector, Instant now);
  void take_result(std::size_t card, const CallResult& result) { cards_[card].finish(result); }
  /// Starts a sample on each card that has no call under way, or only on those that a policy measures.
  void start_samples(Instant now, bool only_measured = false);
  bool measuring() const { return std::ranges::any_of(plan_.decisions, &Decision::measuring); }
  /// Ends what has expired, decides, and starts the writes that are due.
  void step(Instant now);

  /// From now on it lifts every clock limit, since none can be watched once the daemon has stopped.
  void begin_shutdown();
  bool ready_to_stop(Instant now) const;

  Snapshot snapshot(Instant now) const { return snapshot_of(intents_, plan_, now); }
  /// What would be decided with other intents. The cards in `woken` count as awake, as a request would make them.
  Snapshot preview(const IntentStore& intents, std::span<const std::size_t> woken, Instant now) const;
  Facts facts(const IntentStore& intents, std::span<const std::size_t> woken, Instant now) const;
  /// As of the last step.
  const Decision& decision(std::size_t index) const { return plan_.decisions[index]; }
  const ControlSettings& settings() const { return settings_; }
  void reconfigure(const ControlSettings& settings) { settings_ = settings; }
  IntentStore& intents() { return intents_; }
  Recorder& recorder() { return *recorder_; }
  /// Announces an event about a policy, with the cards that it covers.
  void announce(const Policy& policy, EventType type, Reason reason, Instant now, std::string actor = "daemon");
  std::size_t size() const { return cards_.size(); }
  CardController& card(std::size_t index) { return cards_[index]; }

 private:
  struct Owner {
    std::string collector;
    std::optional<std::string> binding;  ///< Empty while the card is gone.
  };

  /// The index of the card, unless another collector owns it.
  std::optional<std::size_t> add_or_update(const std::string& collector, const DetectedGpu& found, Instant now);
  void start_call(std::size_t index, const DeviceCall& call, Instant now);
  void follow_moves(std::span<const Gpu* const> present, Instant now);
  void follow_wall_time(Instant now);
  void end_expired(const CardKey& card, Instant now);
  void end_expired_policies(Instant now);
  void announce_reachability(Instant now);
  void set_targets(std::size_t index, Instant now);
  std::optional<DeviceCall> next_call(std::size_t index, Instant now);
  /// Empty until it may be made.
  std::optional<DeviceCall> prepare_write(std::size_t index, Lever lever, Instant now);
  Snapshot snapshot_of(const IntentStore& intents, const Plan& plan, Instant now) const;
  void announce(Instant now, EventType type, const std::string& gpu, Reason reason);

  ControlSettings settings_;
  Devices* devices_;
  Recorder* recorder_;
  IntentStore intents_;
  BudgetGuard guard_;
  std::deque<CardController> cards_;
  std::vector<Owner> owners_;                 ///< By card.
  std::map<std::string, std::string> notes_;  ///< By collector.
  PolicyMemory memory_;
  Plan plan_;
  std::set<std::string> unreachable_;  ///< The policies that were last announced as such.
  std::vector<Problem> doubts_;        ///< Of which card is which.
  std::optional<Instant> last_step_;
  bool shutting_down_ = false;
  std::optional<std::pair<Duration, Problem>> time_problem_;  ///< With the uptime at which it is dropped.
};

}  // namespace gpuwatt
