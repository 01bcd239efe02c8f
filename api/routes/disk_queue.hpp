#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "api/http/message.hpp"
#include "common/clock.hpp"
#include "daemon/control/worker.hpp"

namespace gpuwatt {

/// Requests that wait for the disk, answered one at a time on a thread of their own.
class DiskQueue {
 public:
  using Work = std::function<HttpResponse()>;
  /// What becomes of a request whose client has left. One to be dropped still runs if it is in nobody's way, since
  /// the client may only have shut its sending side, as `nc` does.
  enum class Abandoned { run, drop };

  DiskQueue(const std::string& name, Abandoned abandoned)
      : abandoned_(abandoned), worker_(std::make_unique<Worker>(name, false)) {}

  /// For the server's thread.
  Handled submit(Work work);
  void close() { worker_.reset(); }

 private:
  struct Entry {
    Work work;
    Respond respond;
    Duration arrived{};
  };

  void add(Entry entry);
  void run_all();
  void drop_abandoned(Duration arrived_by);

  const Abandoned abandoned_;
  std::mutex mutex_;
  std::deque<Entry> waiting_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace gpuwatt
