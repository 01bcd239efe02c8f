#include "tools/measure/stoppable_thread.hpp"

#include <unistd.h>

#include <cstdlib>

namespace gpuwatt::measure {

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool StopToken::sleep(double seconds) const {
  return request.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::timeout;
}

StoppableThread::~StoppableThread() {
  stop_.set_value();
  if (ended_.wait_for(std::chrono::duration<double>(join_timeout_seconds_)) == std::future_status::ready) {
    thread_.join();
    return;
  }
  thread_.detach();
  // A GPU runtime's exit handlers would wait for that thread, so skip them. The handler that is added last runs first.
  ::on_exit([](int status, void*) { ::_exit(status); }, nullptr);
}

}  // namespace gpuwatt::measure
