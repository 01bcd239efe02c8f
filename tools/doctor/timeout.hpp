#pragma once

#include <optional>

#include "collectors/detached.hpp"
#include "common/clock.hpp"

namespace gpuwatt::doctor {

inline constexpr Duration kCardTimeout = 10s;

/// Nothing if the card does not answer. The call's thread may then be stuck for good, so it must own all that it uses.
template <typename Call>
auto ask_card(Call call) -> std::optional<decltype(call())> {
  auto answer = run_detached(std::move(call));
  if (answer.wait_for(kCardTimeout) != std::future_status::ready) return std::nullopt;
  return answer.get();
}

}  // namespace gpuwatt::doctor
