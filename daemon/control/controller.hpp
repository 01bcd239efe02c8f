#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/control/device_threads.hpp"
#include "daemon/control/request_queue.hpp"
#include "daemon/history/history.hpp"

namespace gpuwatt {

/// Gives the Engine its threads and its clock: one thread for itself, one for each collector and one for each card.
/// Every method may be called from any thread.
class Controller {
 public:
  /// Each is called on the thread where the thing happened, and must not block.
  struct Listeners {
    std::function<void(const Snapshot&)> on_round;
    std::function<void(const Event&)> on_event;
    ReadingListener on_reading;
    std::function<void(const std::shared_ptr<const Gpu>&, const SampleRecord&, const work::CardWork&)> on_sample;
  };

  Controller(const ControlSettings& settings, std::vector<std::shared_ptr<Collector>> collectors, StateFile state_file,
             History& history);
  ~Controller();

  /// Returns once the cards have been found and read, or have had a few seconds for it.
  void start(std::vector<Policy> file_policies, Listeners listeners);
  /// Caps stay as they are. Returns false if a thread is stuck in a driver.
  bool stop();

  std::shared_ptr<const Snapshot> snapshot() const;
  /// `reply` is called on the control thread, once snapshot() shows the outcome.
  void submit(Request request, RequestQueue::Reply reply);
  void reconfigure(std::vector<Policy> file_policies, const ControlSettings& settings);
  /// Has the card's power read often until that uptime, for `on_reading` alone.
  void read_power_until(std::size_t card, Duration uptime);
  /// Logs, stores and streams an event.
  void announce(Event event);
  /// How long ago the control thread last ran the engine. A hung card does not hold it up.
  Duration since_last_step() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace gpuwatt
