#pragma once

#include <future>
#include <thread>

namespace gpuwatt {

/// For work that may hang for good, and so must own all that it uses. Unlike std::async's, the future can be dropped.
template <typename Work>
auto run_detached(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

}  // namespace gpuwatt
