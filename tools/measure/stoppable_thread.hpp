#pragma once

#include <future>
#include <thread>

namespace gpuwatt::measure {

/// The clock of every measurement. It is never set, and stands still through a system suspend, as jobs do.
double steady_seconds();

/// How a thread learns that it should end.
struct StopToken {
  /// Returns false, at once, if the thread should end.
  bool sleep(double seconds) const;
  bool requested() const { return !sleep(0); }

  std::future<void> request;
};

/// Like std::jthread, except that a thread which is stuck in a driver is detached after a timeout. So its body must own
/// all that it uses, and shares state with its owner through a shared_ptr.
class StoppableThread {
 public:
  StoppableThread(double join_timeout_seconds, std::invocable<const StopToken&> auto body)
      : join_timeout_seconds_(join_timeout_seconds) {
    std::promise<void> ended;
    ended_ = ended.get_future();
    thread_ =
        std::thread([body = std::move(body), stop = StopToken{stop_.get_future()}, ended = std::move(ended)]() mutable {
          body(stop);
          ended.set_value();
        });
  }
  ~StoppableThread();

 private:
  double join_timeout_seconds_;
  std::promise<void> stop_;
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace gpuwatt::measure
