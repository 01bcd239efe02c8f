#pragma once

#include <functional>

#include "collectors/energy_meter.hpp"
#include "daemon/control/alarms.hpp"
#include "daemon/control/clock_controller.hpp"
#include "daemon/control/health.hpp"
#include "daemon/control/intent_store.hpp"
#include "daemon/control/recorder.hpp"
#include "daemon/control/reservation.hpp"
#include "daemon/control/snapshot.hpp"

namespace gpuwatt {

/// None of its functions may block.
struct ControlSettings {
  Duration interval = 1s;
  bool read_only = false;
  int floor_percent = 50;
  cctz::time_zone zone;
  /// The price of a kWh at a time.
  std::function<std::optional<double>(WallTime)> price_at = [](WallTime) { return std::nullopt; };
  std::function<std::shared_ptr<const tuning::CurveSet>()> curves = [] { return nullptr; };
  std::function<void(Curve)> learn = [](const Curve&) {};
  /// What the job on a card last reported.
  std::function<std::optional<tuning::StepCount>(const Gpu&)> steps_on = [](const Gpu&) { return std::nullopt; };
};

/// One card: its latest readings, and the one call that may be under way on it. It passes each result on to the card's
/// Health and setpoints, and announces what they make of it.
class CardController {
 public:
  CardController(std::shared_ptr<const Gpu> gpu, const ControlSettings& settings, const IntentStore& intents,
                 Recorder& recorder);

  const Gpu& gpu() const { return *gpu_; }
  const CardKey& key() const { return key_; }
  const Health& health() const { return health_; }
  GpuState state() const { return health_.state(); }
  bool reachable() const { return health_.reachable(); }
  const Setpoint& cap() const { return cap_; }
  const ClockController& clock() const { return clock_; }
  ClockController& clock() { return clock_; }
  const Setpoint& setpoint(Lever lever) const { return lever == Lever::cap ? cap_ : clock_.setpoint(); }
  bool limits_clock() const { return gpu_->clock.usable() && !settings_->read_only; }
  bool busy() const { return call_.under_way.has_value(); }
  /// What to go back to after a first write: the cap as it reads, or else the default.
  std::optional<int> cap_to_restore() const {
    return caps_.latest.watts ? caps_.latest.watts : caps_.limits.default_watts;
  }
  std::optional<Range> range() const { return range_for(caps_.limits); }
  /// The decision's target or, where that is under the lowest cap, the lowest cap.
  std::optional<int> cap_target(const Decision& decision) const;
  /// Why no cap can be set; empty if one can.
  Reason refusal() const;
  Reason clock_refusal() const;
  /// Whether a setpoint needs a write, and the card can take one now.
  bool write_due(Lever lever, Instant now) const;
  CardFacts facts(const IntentStore& intents) const;
  GpuView view(const IntentStore& intents, const Decision& decision, Instant now) const;
  void add_problems(const IntentStore& intents, std::vector<Problem>& problems) const;

  void update(const DetectedGpu& found, Instant now);
  /// A new Device has taken the old one's place. The result of a call that was under way will never come.
  void rebind();
  void mark_gone(Instant now);
  void set_cap_target(const Decision& decision, Instant now);
  void set_clock_goal(const Decision& decision, const Intents& intents, Instant now);
  /// It is time for a sample. Returns whether one can be taken at once, and otherwise keeps it for later.
  bool sample_now();
  bool take_postponed_sample() { return std::exchange(call_.sample_waits, false); }
  void begin(const DeviceCall& call, const Decision& decision, Instant now);
  void finish(const CallResult& result);
  void check_timeout(Instant now);

  const std::optional<Reservation>& reservation() const { return reservation_; }
  void reserve(Reservation reservation) { reservation_ = std::move(reservation); }
  /// The request's change is saved. If it asked for watts, they are written even if the cap reads right.
  void take_effect(std::optional<int> asked_watts);
  void release();

 private:
  static constexpr Duration kCallTimeout = 3s;
  /// Waking takes seconds, and so does a power reading on some old cards.
  static constexpr Duration kMaxCallTimeout = 6s;

  struct Call {
    std::optional<DeviceCall> under_way;
    Duration began{};
    Duration last_span{};
    Decision decision;      ///< The one behind the latest write of the cap.
    CapSource last_source;  ///< What the cap before that was written for.
    bool sample_waits = false;
  };
  struct CapReadings {
    CapReading latest;
    CapReading limits;                ///< `latest`, with a limit that read blank kept from before.
    std::optional<CapReading> first;  ///< The first that gave a range.
    std::optional<Duration> read_at;
  };

  std::optional<Range> range_for(const CapReading& limits) const {
    return range_of(limits, settings_->floor_percent, limits_clock() && gpu_->clock.takes_watts());
  }
  std::optional<int> worst_case_watts() const;
  std::optional<int> fallback_watts() const {
    return caps_.limits.default_watts ? caps_.limits.default_watts : caps_.limits.max_watts;
  }
  void enter(GpuState state, const Reason& trouble, Instant now);
  void take_limits(const CapReading& reading, Instant now);
  void take_cap(const CapReading& reading, Instant now);
  void finish_sample(const Reading& reading, Instant now);
  void finish_read(Lever lever, const CallResult& result);
  std::optional<Error> finish_cap_write(int watts, const Result<CapReading>& result, Instant now);
  Event cap_event(std::optional<int> old_watts, int watts, const Setpoint::WriteResult& written, Instant now) const;
  void add_clock_to_view(GpuView& view, const Intents& intents) const;
  void announce(Instant now, EventType type, Reason reason);

  std::shared_ptr<const Gpu> gpu_;
  CardKey key_;
  const ControlSettings* settings_;
  Recorder* recorder_;
  Health health_;
  OverheatDetector heat_;
  OvershootDetector overshoot_;
  Setpoint cap_{Setpoint::kCap};
  ClockController clock_;
  std::optional<Reservation> reservation_;
  Call call_;
  CapReadings caps_;
  std::optional<int> original_watts_;
  std::optional<Instant> sampled_;
  Sample sample_;
  work::CardWork work_;
  EnergyMeter energy_;
  bool fit_announced_ = false;
};

}  // namespace gpuwatt
