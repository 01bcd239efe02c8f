#pragma once

#include <functional>

#include "collectors/energy_meter.hpp"
#include "daemon/control/clock_controller.hpp"
#include "daemon/control/device_call.hpp"
#include "daemon/control/health.hpp"
#include "daemon/control/intent_store.hpp"
#include "daemon/control/overheating.hpp"
#include "daemon/control/recorder.hpp"
#include "daemon/control/snapshot.hpp"

namespace gpuwatt {

struct ControlSettings {
  Duration interval = 1s;
  bool read_only = false;
  int floor_percent = 50;
  cctz::time_zone zone;
  /// The price of a kWh at a time. It must not block.
  std::function<std::optional<double>(WallTime)> price_at = [](WallTime) { return std::nullopt; };
};

/// A person's request that has reserved a card. It may wake the card, and is credited with the writes that it asks for.
struct ActiveRequest {
  std::string actor;
  bool must_read_cap = false;
  bool must_read_clock = false;
  bool saved = false;       ///< Until it is, the card is kept at its old target as usual.
  bool must_write = false;  ///< Even if the cap reads right already, since a read-back can lie.
  bool writing = false;     ///< The write that is under way is its own.
  std::optional<int> asked_watts;
  std::string policy;  ///< The one that it sets.
  std::optional<Error> failure;
};

/// One card: its latest readings, and the one call that may be under way on it. It passes each result on to the card's
/// Health and Reconciler, and announces what they make of it.
class CardController {
 public:
  CardController(std::shared_ptr<const Gpu> gpu, const ControlSettings& settings, const IntentStore& intents,
                 Recorder& recorder);

  const Gpu& gpu() const { return *gpu_; }
  const CardKey& key() const { return key_; }
  const OverheatDetector& heat() const { return heat_; }
  const Health& health() const { return health_; }
  GpuState state() const { return health_.state(); }
  bool reachable() const { return health_.reachable(); }
  const Reconciler& cap() const { return cap_; }
  const ClockController& clock() const { return clock_; }
  ClockController& clock() { return clock_; }
  bool limits_clock() const { return gpu_->clock.usable() && !settings_->read_only; }
  const std::optional<DeviceCall>& call() const { return call_; }
  /// What to go back to after a first write: the cap as it reads, or else the default.
  std::optional<int> cap_to_restore() const { return reading_.watts ? reading_.watts : limits_.default_watts; }
  std::optional<Range> range() const { return range_for(limits_); }
  /// The decision's target or, where that is under the lowest cap, the lowest cap.
  std::optional<int> cap_target(const Decision& decision) const;
  /// Why no cap can be set; empty if one can.
  std::string refusal() const;
  std::string clock_refusal() const;
  /// Whether `setpoint` needs a write, and the card can take one now.
  bool write_due(const Reconciler& setpoint, Instant now) const;
  CardFacts facts(const IntentStore& intents) const;
  GpuView view(const IntentStore& intents, const Decision& decision, Instant now) const;

  void update(const DetectedGpu& found, Instant now);
  /// A new Device has taken the old one's place. The result of a call that was under way will never come.
  void rebind();
  void mark_gone(Instant now);
  void set_target(const Decision& decision, Instant now);
  void set_clock_goal(const Decision& decision, const Intents& intents, Instant now);
  void begin(const DeviceCall& call, const Decision& decision, Instant now);
  void finish(const CallResult& result);
  void check_timeout(Instant now);

  std::optional<ActiveRequest> request;
  bool read_due = false;  ///< It was time for a sample while another call was under way.

 private:
  std::optional<Range> range_for(const CapReading& limits) const {
    return range_of(limits, settings_->floor_percent, limits_clock() && gpu_->clock.takes_watts());
  }
  std::optional<int> worst_case_watts() const;
  std::optional<int> fallback_watts() const {
    return limits_.default_watts ? limits_.default_watts : limits_.max_watts;
  }
  void enter(GpuState state, const std::string& trouble, Instant now);
  void take_limits(const CapReading& reading, Instant now);
  void finish_read(const Reading& reading, Instant now);
  void finish_cap_read(const Result<CapReading>& result, Instant now);
  void finish_write(const DeviceCall& call, const Result<CapReading>& result, Instant now);
  void credit_request(Event& event) const;
  void finish_clock_call(const DeviceCall& call, const Result<ClockReading>& result, Instant now);
  void add_clock_to_view(GpuView& view, const Intents& intents) const;
  void watch_overshoot(Instant now);
  void announce(Instant now, EventType type, Reason reason);

  std::shared_ptr<const Gpu> gpu_;
  CardKey key_;
  const ControlSettings* settings_;
  Recorder* recorder_;
  Health health_;
  OverheatDetector heat_;
  Reconciler cap_{"cap", "W"};
  ClockController clock_;

  std::optional<DeviceCall> call_;
  Decision written_for_;  ///< The decision behind the latest write.
  Duration call_began_{};
  Duration last_call_span_{};

  std::optional<Instant> sampled_;
  Sample sample_;
  work::CardWork work_;
  EnergyMeter energy_;
  CapReading reading_;
  CapReading limits_;                       ///< `reading_`, with a limit that read blank kept from before.
  std::optional<CapReading> first_limits_;  ///< The first that gave a range.
  std::optional<Duration> cap_read_at_;

  bool fit_announced_ = false;
  bool overshoot_announced_ = false;
  std::optional<Duration> over_cap_since_;
};

}  // namespace gpuwatt
