#pragma once

// The Engine and the RequestQueue on simulated cards and simulated time. Calls come back late and out of order.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "daemon/control/request_queue.hpp"
#include "tests/unit/daemon/control/model_clocks.hpp"

namespace gpuwatt {

struct ModelCard {
  int min_watts = 210, default_watts = 300, max_watts = 300;
  bool forgets_asleep = false;
  int cap_watts = default_watts;
  bool busy = false, hung = false, resetting = false, asleep = false, plugged = true;
  bool rejects_writes = false, ignores_writes = false, reads_blank = false;
  int binding = 0;
  int wakeups = 0;
  std::vector<int> writes;
  ModelClocks clocks;
  bool in_clock_limits = true;
  std::string program;  ///< It holds the card, and works while the card is busy.

  std::shared_ptr<const Gpu> gpu;
  std::optional<DeviceCall> pending;
  CapReading told;           ///< What the Engine was last given.
  bool moved_unseen = true;  ///< Something else changed the cap, and the Engine cannot know yet.

  void move(int watts) {
    cap_watts = watts;
    moved_unseen = true;
  }
  void wake() {
    if (!std::exchange(asleep, false)) return;
    if (forgets_asleep) move(default_watts);
    clocks.resume();
  }
  /// Under load, power follows the clock up to the cap.
  double mhz() const {
    return std::min<double>(clocks.limit_mhz(), 1.0 * ModelClocks::kStockMhz * cap_watts / max_watts);
  }
  double watts() const {
    return busy ? std::min<double>(cap_watts, 1.0 * max_watts * clocks.limit_mhz() / ModelClocks::kStockMhz) : 15;
  }
};

class World : public Devices, public StateStore, public Recorder {
 public:
  World(std::initializer_list<ModelCard> its_cards) : World(std::vector(its_cards), 1) {}
  World(std::vector<ModelCard> its_cards, unsigned seed) : cards(std::move(its_cards)), random(seed) {
    for (std::size_t i = 0; i < cards.size(); ++i) {
      cards[i].gpu = std::make_shared<Gpu>(Gpu{.id = "gpu" + std::to_string(i),
                                               .model = "model" + std::to_string(i),
                                               .has_sensor = {{true, true, true}},
                                               .clock = {cards[i].clocks.lever, cards[i].in_clock_limits}});
    }
    restart();
  }

  /// As after kill -9: only what was saved is left.
  void restart() {
    requests_.reset();
    saving_.reset();
    const auto learn = [this](const Curve& curve) {
      auto changed = std::make_shared<tuning::CurveSet>(*curves);
      changed->learn(curve);
      curves = changed;
    };
    engine_.emplace(ControlSettings{.curves = [this] { return curves; }, .learn = learn}, saved, *this, *this, *this);
    engine_->intents().set_file_policies(file_policies);
    requests_.emplace(*engine_);
    for (ModelCard& card : cards) {
      card.pending.reset();
      card.moved_unseen = true;
    }
    engine_->take_scans({{"amdgpu", scan(true)}}, now);
    run(1s);
  }

  /// As on SIGTERM.
  void stop() {
    engine_->begin_shutdown();
    step();
    for (const Duration end = now.uptime + 4s; !engine_->ready_to_stop(now) && now.uptime < end;) step();
  }

  void run(Duration span) {
    for (const Duration end = now.uptime + span; now.uptime < end;) step();
  }

  void submit(decltype(Request::change) change, RequestQueue::Reply reply, bool dry_run = false) {
    requests_->submit({actor, std::move(change), dry_run}, std::move(reply));
  }

  Answer ask(decltype(Request::change) change, bool dry_run = false) {
    const auto answer = std::make_shared<std::optional<Answer>>();
    submit(
        std::move(change), [answer](Answer given) { *answer = std::move(given); }, dry_run);
    for (const Duration end = now.uptime + 1min; !*answer && now.uptime < end;) step();
    return answer->value();
  }

  static SetPolicy policy(const std::string& name, const std::string& json) {
    return {*parse_policy(name, Json::parse(json))};
  }

  Snapshot snapshot() const { return engine_->snapshot(now); }
  const std::vector<Policy>& policies() { return engine_->intents().policies(); }
  std::vector<int> caps() const {
    std::vector<int> watts;
    watts.reserve(cards.size());
    for (const ModelCard& card : cards) watts.push_back(card.cap_watts);
    return watts;
  }
  std::ptrdiff_t count(const std::string& type) const {
    return std::count_if(events.begin(), events.end(), [&](const Event& event) { return name_of(event.type) == type; });
  }

  void attach(std::size_t card, const DetectedGpu& /*found*/) override { detach(card); }
  void detach(std::size_t card) override { cards[card].pending.reset(); }
  void call(std::size_t card, const DeviceCall& call) override {
    EXPECT_FALSE(cards[card].pending) << "two calls at once";
    if (call.kind == DeviceCall::Kind::write && on_write) on_write(card, call);
    cards[card].pending = call;
  }
  void start_save(const SavedState& state) override {
    EXPECT_FALSE(saving_) << "two saves at once";
    saving_ = state;
  }
  void record(const std::shared_ptr<const Gpu>& /*gpu*/, const SampleRecord& /*sample*/,
              const work::CardWork& /*work*/) override {}
  void announce(Event event) override { events.push_back(std::move(event)); }
  void move(std::vector<GpuMove> more) override { moves.insert(moves.end(), more.begin(), more.end()); }

  std::vector<ModelCard> cards;
  std::mt19937 random;
  Instant now{WallTime(1'798'189'200s), 1h};
  std::string actor = "test";
  SavedState saved;
  bool disk_fails = false, disk_hangs = false;
  std::vector<Event> events;
  std::vector<GpuMove> moves;
  std::vector<Policy> file_policies;
  std::shared_ptr<const tuning::CurveSet> curves = std::make_shared<tuning::CurveSet>();
  std::function<void(std::size_t card, const DeviceCall& call)> on_write;
  std::function<void()> on_crash;

 private:
  static constexpr Duration kStep = 125ms;

  ScanResult scan(bool everything = false) const {
    ScanResult found;
    for (const ModelCard& card : cards) {
      if (!card.plugged && !everything) continue;
      auto& processes = found.gpus.emplace_back(DetectedGpu{card.gpu, std::to_string(card.binding)}).processes;
      if (card.program.empty()) continue;
      processes.push_back({.pid = static_cast<int>(100 + found.gpus.size()),
                           .name = card.program,
                           .vram_bytes = kGibibyte,
                           .computes = true,
                           .cpu_cores = card.busy ? 1.0 : 0.0});
    }
    return found;
  }

  void step() {
    now = now + kStep;
    if (now.uptime % 1s == 0s) {
      engine_->take_scans({{"amdgpu", scan()}}, now);
      engine_->start_samples(now);
      if (std::exchange(save_failed_, false)) engine_->intents().save_again();
    }
    if (now.uptime % 1s != 0s && now.uptime % 250ms == 0s) engine_->start_samples(now, true);
    if (saving_ && !disk_hangs) finish_save();
    for (std::size_t index = 0; index < cards.size(); ++index) {
      ModelCard& card = cards[index];
      if (!card.pending || card.hung || random() % 8 == 0) continue;
      const DeviceCall call = *std::exchange(card.pending, std::nullopt);
      CallResult result{now};
      if (call.kind == DeviceCall::Kind::sample) {
        result.value = read(card);
      } else if (call.lever == Lever::cap) {
        result.value = touch(card, call);
      } else {
        result.value = touch_clock(card, call);
      }
      if (card.clocks.commands_until_crash.value_or(0) < 0) return crash_in_write(card);
      engine_->take_result(index, result);
    }
    for (auto& [reply, answer] : requests_->step(now)) reply(std::move(answer));
  }

  void crash_in_write(ModelCard& card) {
    card.clocks.commands_until_crash.reset();
    if (on_crash) on_crash();
    restart();
  }

  void finish_save() {
    save_failed_ = disk_fails;
    if (!disk_fails) saved = *saving_;
    saving_.reset();
    engine_->intents().finish_save(disk_fails ? Error{Fault::storage, "the disk fails"} : Status());
  }

  static CapReading tell(ModelCard& card) {
    card.moved_unseen = false;
    return card.told = {card.reads_blank ? std::nullopt : std::optional(card.cap_watts), card.min_watts, card.max_watts,
                        card.default_watts, !card.forgets_asleep};
  }

  static Reading read(ModelCard& card) {
    if (!card.plugged) return {GpuState::gone};
    if (card.resetting) return {GpuState::unresponsive};
    if (card.asleep) return {GpuState::asleep};
    const double watts = card.watts();
    Sample sample{
        .busy_percent = card.busy ? 100 : 0, .power_watts = watts, .core_clock_mhz = card.busy ? card.mhz() : 0};
    sample.temperature_celsius[ThermalSensor::junction] = 25 + watts / 4;
    Reading reading{GpuState::active, sample, tell(card)};
    amdgpu::ReadOutcome outcome;
    if (card.gpu->clock.usable()) reading.clock = card.clocks.files().read(outcome);
    return reading;
  }

  static bool reach(ModelCard& card, const DeviceCall& call) {
    if (!card.plugged || card.resetting || (card.asleep && call.wake == Wake::no)) return false;
    card.wakeups += card.asleep ? 1 : 0;
    card.wake();
    return true;
  }

  static Result<ClockReading> touch_clock(ModelCard& card, const DeviceCall& call) {
    EXPECT_TRUE(card.in_clock_limits) << "touched the clock of a card that is not named";
    if (!reach(card, call)) return Error{Fault::unavailable, "away"};
    amdgpu::ReadOutcome outcome;
    auto files = card.clocks.files();
    auto live = files.read(outcome);
    if (!live || call.kind == DeviceCall::Kind::read) return live;
    const auto written = files.write(call.clock, *live, outcome);
    return written ? files.read(outcome) : written.error();
  }

  static Result<CapReading> touch(ModelCard& card, const DeviceCall& call) {
    if (!reach(card, call)) return Error{Fault::unavailable, "away"};
    if (call.kind == DeviceCall::Kind::read) return tell(card);
    if (call.watts < card.min_watts || call.watts > card.max_watts) return Error{Fault::out_of_range, "out of range"};
    if (card.rejects_writes) return Error{Fault::driver, "input/output error"};
    card.writes.push_back(call.watts);
    if (!card.ignores_writes) card.cap_watts = call.watts;
    return tell(card);
  }

  std::optional<SavedState> saving_;
  bool save_failed_ = false;
  std::optional<Engine> engine_;
  std::optional<RequestQueue> requests_;
};

}  // namespace gpuwatt
