#pragma once

// Figures and text for people. What is unknown is shown as kUnknown, never as 0.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.hpp"

namespace gpuwatt {

inline constexpr std::string_view kUnknown = "-";

/// "210 W" or "71.5 °C"; "97%" for the unit "%", and the bare number for an empty one.
std::string format_quantity(std::optional<double> value, std::string_view unit, int decimals = 0);

/// Four significant digits or all the whole ones: "0.6183", "432.5", "203,800".
std::string format_figure(std::optional<double> value);

/// A ratio as "9.9%".
std::string format_percent(std::optional<double> ratio);

/// "512 MiB" or "18.1 GiB".
std::string format_bytes(std::optional<double> bytes);

/// "2026-12-25 09:00:00", in the local time zone.
std::string format_local_time(WallTime time);

/// Rounded down to two units at most: "45s", "12m5s", "2h10m" or "3d4h".
std::string format_elapsed(Duration span);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Blocks of lines with a blank line between them. Empty blocks are left out.
std::string paragraphs(std::vector<std::string> blocks);

/// The columns that UTF-8 text fills on a terminal. Colour codes fill none.
std::size_t display_width(std::string_view text);

/// Cuts text that is wider than `columns`, and ends it with "…". Colour codes all stay.
std::string clip(std::string_view text, std::size_t columns);

/// Breaks lines between words, for text that starts `indent` columns in. Lines after the first are indented to match.
std::string wrap(std::string_view text, std::size_t columns, std::size_t indent = 0);

}  // namespace gpuwatt
