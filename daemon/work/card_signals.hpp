#pragma once

#include <optional>

#include "protocol/gpu.hpp"

namespace gpuwatt::work {

inline constexpr double kMinLoadPercent = 10;
/// From this load on, it proves nothing: a Radeon that rests with a model loaded reads 100 %, and so does any card
/// whose job hangs in a kernel.
inline constexpr double kFullLoadPercent = 95;

/// Whether a card works, by its own sensors. Empty where they cannot tell.
std::optional<bool> sensors_show_work(const Gpu& gpu, GpuState state, const Sample& sample, const CapReading& limits);

}  // namespace gpuwatt::work
