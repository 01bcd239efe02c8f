#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwatt {

/// What starts like a formula gets an apostrophe, since a spreadsheet would run it.
std::string inert_in_spreadsheet(std::string_view text);

/// The same, as one cell.
std::string csv_text(std::string_view text);

/// Nine decimals; empty if unknown.
std::string csv_number(std::optional<double> value);

}  // namespace gpuwatt
