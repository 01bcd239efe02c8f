#pragma once

// Which of a job's bars is its work.

#include <optional>

#include "tools/measure/progress/bar.hpp"

namespace gpuwatt::measure {

/// The likeliest of those that have `min_intervals` or more.
std::optional<BarId> choose_main_bar(const Bars& bars, std::size_t min_intervals);

/// Whether another bar is likelier to be the job's work, for a stronger reason than its time.
bool is_outranked(const Bars& bars, const BarRecord& bar);

/// The bar that moved last among those that may be the job's work, as far as can be told yet.
std::optional<BarId> choose_current_bar(const Bars& bars);

/// Why the bar is not the job's work, or at least not as likely to be as `chosen`.
std::string_view why_passed_over(const Bars& bars, BarId id, std::optional<BarId> chosen);

/// What a report that counts this bar should warn of. It quotes none of the job's output.
std::vector<std::string> doubts_about(const Bars& bars, BarId id);

}  // namespace gpuwatt::measure
