#pragma once

#include <future>
#include <optional>
#include <thread>

#include "common/clock.hpp"

namespace gpuwatt::doctor {

inline constexpr Duration kCardTimeout = 10s;

/// Nothing if the card does not answer. The call's thread may then be stuck for good, so it must own all that it uses.
template <typename Call>
auto ask_card(Call call) -> std::optional<decltype(call())> {
  std::packaged_task<decltype(call())()> task(std::move(call));
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  if (answer.wait_for(kCardTimeout) != std::future_status::ready) return std::nullopt;
  return answer.get();
}

}  // namespace gpuwatt::doctor
