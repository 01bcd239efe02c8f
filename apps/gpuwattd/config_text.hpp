#pragma once

// What is wrong with the configuration's text, in words that give away none of its secrets.

#include <string>
#include <string_view>
#include <vector>

#include "common/result.hpp"

namespace gpuwatt {

/// Refuses what the TOML parser would choke on, or explain badly.
Status check_config_text(const std::string& file, std::string_view text);

/// Quotes neither the line nor the parser's `description`, which holds pieces of it.
std::string explain_syntax_error(std::string_view text, std::size_t line_number, std::string_view description);

/// Takes out of `message` whatever it quotes of `values` and is long enough to be a token under the wrong key.
std::string without_values(std::string message, const std::vector<std::string>& values);

}  // namespace gpuwatt
