#include "daemon/control/controller.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "daemon/control/state_thread.hpp"

namespace gpuwatt {
namespace {

using Steady = std::chrono::steady_clock;

constexpr Duration kScanPeriod = 1s;
constexpr Duration kMeasuringInterval = 200ms;
constexpr Duration kFirstScanTimeout = 4s;
constexpr Duration kFirstReadTimeout = 1s;
constexpr Duration kRoundTimeout = 80ms;  // For the slowest card, before the others' samples are acted on.
constexpr Duration kRequestPoll = 100ms;
constexpr Duration kMaxSnapshotAge = 5s;
constexpr Duration kScanTimeout = 15s;
constexpr Duration kLiftTimeout = 4s;  // A sleeping card takes seconds to wake.
constexpr Duration kStopTimeout = 1s;

/// Ticks fall just after the wall clock's multiples of the period, so that each bucket of a series gets its own.
Steady::time_point next_tick(Duration period, Steady::time_point steady, WallTime wall) {
  constexpr Duration kPhase = 10ms;
  Duration delay = period - (wall.time_since_epoch() - kPhase) % period;
  if (delay < period / 4) delay += period;
  return steady + delay;
}

}  // namespace

class Controller::Loop final : public Recorder {
 public:
  Loop(const ControlSettings& settings, std::vector<std::shared_ptr<Collector>> collectors, StateFile state_file,
       History& history)
      : history_(history),
        state_(std::move(state_file), mailbox_),
        devices_(mailbox_, [this](std::size_t card, const CallResult& result) { take_result(card, result); }),
        engine_(settings, state_.load(*this), devices_, state_, *this),
        requests_(engine_) {
    state_.report_to(engine_.intents());
    publish_events();
    for (auto& collector : collectors) {
      auto worker = std::make_unique<Worker>(collector->name(), false);
      scanners_.push_back({collector->name(), std::move(collector), std::move(worker)});
    }
  }

  void start(std::vector<Policy> file_policies, Listeners listeners) {
    listeners_ = std::move(listeners);
    devices_.set_listener(listeners_.on_reading);
    engine_.intents().set_file_policies(std::move(file_policies));
    thread_ = std::thread([this] { run(); });
    started_.get_future().wait();
  }

  bool stop() {
    if (!thread_.joinable()) return true;
    mailbox_->post([this] { stopping_ = true; });
    thread_.join();
    state_.close();
    devices_.detach_all();
    scanners_.clear();
    return Worker::wait_for_all(kStopTimeout);
  }

  std::shared_ptr<const Snapshot> snapshot() const {
    const std::lock_guard lock(snapshot_mutex_);
    return since_last_step() < kMaxSnapshotAge ? snapshot_ : std::make_shared<Snapshot>(snapshot_->outdated());
  }

  void submit(Request request, RequestQueue::Reply reply) {
    mailbox_->post(
        [this, request = std::move(request), reply = std::move(reply)] { requests_.submit(request, reply); });
  }

  void reconfigure(std::vector<Policy> file_policies, const ControlSettings& settings) {
    mailbox_->post([this, file_policies = std::move(file_policies), settings] {
      engine_.intents().set_file_policies(file_policies);
      engine_.reconfigure(settings);
    });
  }

  void read_power_until(std::size_t card, Duration uptime) {
    mailbox_->post([this, card, uptime] { devices_.read_power_until(card, uptime); });
  }

  Duration since_last_step() const { return std::chrono::floor<Duration>(Steady::now() - last_step_.load()); }

  void record(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& sample, const work::CardWork& work) override {
    listeners_.on_sample(gpu, sample, work);
  }

  /// It waits for the next snapshot, so that whoever hears of an event finds the state that it speaks of.
  void announce(Event event) override { unpublished_.push_back(std::move(event)); }

  void publish(Event event) {
    spdlog::log(severity_of(event.type) == Severity::warning ? spdlog::level::warn : spdlog::level::info, "{}{}{}{}",
                event.gpu, event.gpu.empty() ? "" : ": ", event.reason,
                event.actor == "daemon" ? "" : " (" + event.actor + ")");
    const Event stored = history_.add_event(std::move(event));
    if (listeners_.on_event) listeners_.on_event(stored);
  }

  void move(std::vector<GpuMove> moves) override {
    publish_events();
    history_.move_gpus(std::move(moves));
  }

 private:
  struct Scanner {
    std::string name;
    std::shared_ptr<Collector> collector;
    std::unique_ptr<Worker> worker;
    bool busy = false;
    Steady::time_point began;
    std::string note;
  };

  void run() {
    ::pthread_setname_np(::pthread_self(), "control");
    // Indexes follow PCI order across collectors, so all of them get a chance before any card is numbered.
    start_scans();
    const auto all_scanned = [&] { return scans_.size() == scanners_.size(); };
    for (const auto limit = Steady::now() + kFirstScanTimeout; !all_scanned() && Steady::now() < limit;)
      run_tasks(limit);
    step();
    for (const auto limit = Steady::now() + kFirstReadTimeout; any_call_under_way() && Steady::now() < limit;) {
      run_tasks(limit);
      step();
    }
    started_.set_value();

    next_read_ = next_scan_ = Steady::now();
    schedule(Steady::now());
    while (!stopping_) {
      const auto now = Steady::now();
      if (now >= next_read_) {
        engine_.start_samples(Instant::now());
        round_open_ = true;
      } else if (now >= next_measurement_) {
        engine_.start_samples(Instant::now(), true);
      }
      if (now >= next_scan_) {
        start_scans();
        state_.check_file();
      }
      schedule(now);
      auto deadline = std::min({next_read_, next_scan_, next_measurement_});
      if (mailbox_->expecting()) deadline = std::min(deadline, now + kRoundTimeout);
      if (!requests_.idle()) deadline = std::min(deadline, now + kRequestPoll);
      // Waking only to start the next round decides nothing new, unless no answer came to the last one.
      if (run_tasks(deadline) || round_open_ || !requests_.idle() || since_last_step() > kScanPeriod) step();
    }
    lift_clock_limits();
  }

  void lift_clock_limits() {
    engine_.begin_shutdown();
    const auto limit = Steady::now() + kLiftTimeout;
    for (step(); !engine_.ready_to_stop(Instant::now()) && Steady::now() < limit; step())
      run_tasks(Steady::now() + kRequestPoll);
  }

  void schedule(Steady::time_point now) {
    const auto wall = Instant::now().wall;
    const Duration interval = engine_.settings().interval;
    if (now >= next_read_) next_read_ = next_tick(interval, now, wall);
    // A search needs a few dozen samples at each cap.
    if (!engine_.measuring() || interval <= kMeasuringInterval) {
      next_measurement_ = Steady::time_point::max();
    } else if (now >= next_measurement_ || next_measurement_ == Steady::time_point::max()) {
      next_measurement_ = next_tick(kMeasuringInterval, now, wall);
    }
    // A card that is gone is looked for at every sample, so that its cap is back as soon as it is.
    if (now >= next_scan_)
      next_scan_ = next_tick(any_gone() ? std::min(interval, kScanPeriod) : kScanPeriod, now, wall);
  }

  bool run_tasks(Steady::time_point deadline) {
    const auto tasks = mailbox_->take(deadline);
    for (const auto& task : tasks) task();
    return !tasks.empty();
  }

  void step() {
    const Instant now = Instant::now();
    if (!scans_.empty()) engine_.take_scans(std::exchange(scans_, {}), now);
    auto finished = requests_.step(now);
    auto snapshot = std::make_shared<Snapshot>(engine_.snapshot(now));
    if (state_.problem()) snapshot->problems.push_back(*state_.problem());
    for (const Scanner& scanner : scanners_) {
      if (scanner.busy && Steady::now() - scanner.began > kScanTimeout)
        snapshot->problems.push_back({ProblemCode::collector_stalled, why::collector_stalled(scanner.name)});
    }
    {
      const std::lock_guard lock(snapshot_mutex_);
      snapshot_ = snapshot;
    }
    last_step_ = Steady::now();
    publish_events();
    if ((std::exchange(round_open_, false) || !finished.empty()) && listeners_.on_round) listeners_.on_round(*snapshot);
    for (auto& [reply, answer] : finished) reply(std::move(answer));
  }

  void publish_events() {
    for (Event& event : std::exchange(unpublished_, {})) publish(std::move(event));
  }

  void take_result(std::size_t card, const CallResult& result) {
    const bool was_gone = engine_.card(card).state() == GpuState::gone;
    engine_.take_result(card, result);
    if (!was_gone && engine_.card(card).state() == GpuState::gone) next_scan_ = Steady::now();
  }

  void start_scans() {
    for (Scanner& scanner : scanners_) {
      if (std::exchange(scanner.busy, true)) continue;
      scanner.began = Steady::now();
      mailbox_->expect_routine();
      // `this` and `scanner` are used only by the inner task, on the control thread.
      scanner.worker->post([this, &scanner, mailbox = mailbox_, collector = scanner.collector] {
        ScanResult scan = collector->scan(Instant::now());
        mailbox->post_routine(
            [this, &scanner, scan = std::move(scan)]() mutable { take_scan(scanner, std::move(scan)); });
      });
    }
  }

  void take_scan(Scanner& scanner, ScanResult scan) {
    scanner.busy = false;
    if (std::exchange(scanner.note, scan.note) != scan.note && !scan.note.empty()) {
      spdlog::info("{}: {}", scanner.name, scan.note);
    }
    scans_[scanner.name] = std::move(scan);
  }

  template <typename Test>
  bool any_card(const Test& test) {
    for (std::size_t index = 0; index < engine_.size(); ++index) {
      if (test(engine_.card(index))) return true;
    }
    return false;
  }
  bool any_gone() {
    return any_card([](const CardController& card) { return card.state() == GpuState::gone; });
  }
  bool any_call_under_way() {
    return any_card([](const CardController& card) { return card.busy(); });
  }

  History& history_;
  Listeners listeners_;
  std::vector<Event> unpublished_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  StateThread state_;
  DeviceThreads devices_;
  Engine engine_;
  RequestQueue requests_;
  std::vector<Scanner> scanners_;
  std::map<std::string, ScanResult> scans_;  ///< Those that have come in since the last step.
  Steady::time_point next_read_;
  Steady::time_point next_scan_;
  Steady::time_point next_measurement_ = Steady::time_point::max();
  bool round_open_ = false;
  bool stopping_ = false;
  std::promise<void> started_;
  std::thread thread_;

  mutable std::mutex snapshot_mutex_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<Snapshot>();
  std::atomic<Steady::time_point> last_step_ = Steady::now();
};

Controller::Controller(const ControlSettings& settings, std::vector<std::shared_ptr<Collector>> collectors,
                       StateFile state_file, History& history)
    : loop_(std::make_unique<Loop>(settings, std::move(collectors), std::move(state_file), history)) {}

Controller::~Controller() {
  stop();
}

void Controller::start(std::vector<Policy> file_policies, Listeners listeners) {
  loop_->start(std::move(file_policies), std::move(listeners));
}

bool Controller::stop() {
  return loop_->stop();
}

std::shared_ptr<const Snapshot> Controller::snapshot() const {
  return loop_->snapshot();
}

void Controller::submit(Request request, RequestQueue::Reply reply) {
  loop_->submit(std::move(request), std::move(reply));
}

void Controller::reconfigure(std::vector<Policy> file_policies, const ControlSettings& settings) {
  loop_->reconfigure(std::move(file_policies), settings);
}

void Controller::read_power_until(std::size_t card, Duration uptime) {
  loop_->read_power_until(card, uptime);
}

void Controller::announce(Event event) {
  loop_->publish(std::move(event));
}

Duration Controller::since_last_step() const {
  return loop_->since_last_step();
}

}  // namespace gpuwatt
