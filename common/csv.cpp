#include "common/csv.hpp"

#include <fmt/format.h>

#include "common/text.hpp"

namespace gpuwatt {

std::string inert_in_spreadsheet(std::string_view text) {
  return fmt::format("{}{}", trim(text).find_first_of("=+-@") == 0 ? "'" : "", text);
}

std::string csv_text(std::string_view text) {
  std::string cell;
  for (const char character : inert_in_spreadsheet(text)) cell.append(character == '"' ? 2 : 1, character);
  return cell.find_first_of("\",;\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

std::string csv_number(std::optional<double> value) {
  return value ? fmt::format("{:.9f}", *value) : "";
}

}  // namespace gpuwatt
