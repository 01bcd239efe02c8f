#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "daemon/control/worker.hpp"
#include "daemon/notify/formats.hpp"
#include "protocol/notify.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::notify {

/// Sends events to the targets that chose them. Every method may be called from any thread, and only configure() and
/// close() wait. Each target has a thread that sends and one that saves, so that neither holds up anything else.
class Notifier {
 public:
  Notifier(std::string state_dir, Sender sender) : state_dir_(std::move(state_dir)), sender_(std::move(sender)) {}

  /// A target that keeps its name keeps its waiting messages.
  void configure(const std::vector<Target>& targets);
  /// Gives the targets that answer a moment for what is due, and removes all. Says whether their threads have ended.
  bool close();
  void notify(const Message& message);
  /// Sends a test message to each target, or to the one named, past the queue. `done` is called on another thread.
  Status test(const std::string& name, std::function<void(const NotifyTestResults&)> done) const;
  std::vector<Problem> problems() const;

 private:
  class Delivery;
  struct Channel {
    std::shared_ptr<Delivery> delivery;
    std::unique_ptr<Worker> sending;
    std::shared_ptr<Worker> saving;

    void wake() const;
  };

  const std::string state_dir_;
  const Sender sender_;
  mutable std::mutex mutex_;
  std::map<std::string, Channel> channels_;
};

}  // namespace gpuwatt::notify
