#pragma once

#include <optional>
#include <span>
#include <string>

namespace gpuwatt::cli {

/// A bar that is `share` (0 to 1) full.
std::string meter(double share, std::size_t columns);

/// One block a column, as high between `low` and `high` as the greatest value that falls in it. Gaps are blank.
std::string sparkline(std::span<const std::optional<double>> values, double low, double high, std::size_t columns);

}  // namespace gpuwatt::cli
