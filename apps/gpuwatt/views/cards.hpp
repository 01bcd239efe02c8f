#pragma once

// What is said of a card, in the same words by `status`, `top` and `policy`.

#include "apps/gpuwatt/views/output.hpp"
#include "protocol/curves.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::cli {

/// Without its brand, where `columns` are few.
std::string gpu_name(const GpuStatus& gpu, std::size_t columns);

/// Whether it works, is held but idle, sleeps or is in trouble. Empty for a real card of which none of that is known.
Cell state_cell(const GpuStatus& gpu);
Cell reading_cell(std::optional<double> value, std::string_view unit, Style style = Style::plain);
Cell temperature_cell(const GpuStatus& gpu);
Cell vram_cell(const Sample& sample);
Cell cap_cell(const PowerCap& cap);
Cell cap_reason(const GpuStatus& gpu);

/// Whether anything holds, or is meant to hold, the card's cap or its clock.
bool is_capped(const GpuStatus& gpu);

/// Who keeps a model on a card that does not work; nobody if it does.
std::vector<std::string> idle_holders(const GpuStatus& gpu);

/// "train.py (alice)", or the pid where names are withheld.
std::string holder_label(const Process& process);

/// "idle since 14:02 (2h10m)", with the date if that is long ago.
std::string idle_text(std::optional<WallTime> since, WallTime now);

/// "holding train.py at 230 W, 3.1% slower by steps".
Cell tuning_cell(const TuningStatus& tuning);

}  // namespace gpuwatt::cli
