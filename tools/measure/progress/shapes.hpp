#pragma once

// The ways in which trainers show their progress.

#include <optional>

#include "tools/measure/progress/count.hpp"

namespace gpuwatt::measure {

/// The count in a progress bar (tqdm, Keras, rich) or in a log line such as "step 12". `line` has no escape sequences.
std::optional<Count> recognise_count(std::string_view line);

/// Whether the line says that the bar under it, which has no label, is auxiliary.
bool is_auxiliary_heading(std::string_view line);

TrainerLog recognise_trainer_log(std::string_view line);

/// "1,024", "12.5" or tqdm's "3.2M".
std::optional<double> parse_count(std::string_view text);

}  // namespace gpuwatt::measure
