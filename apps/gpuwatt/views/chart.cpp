#include "apps/gpuwatt/views/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpuwatt::cli {
namespace {

std::size_t share_of(double share, std::size_t whole) {
  return share > 0 ? static_cast<std::size_t>(std::lround(std::min(share, 1.0) * static_cast<double>(whole))) : 0;
}

}  // namespace

std::string meter(double share, std::size_t columns) {
  std::string text;
  for (std::size_t i = 0; i < columns; ++i) text += i < share_of(share, columns) ? "■" : "·";
  return text;
}

std::string sparkline(std::span<const std::optional<double>> values, double low, double high, std::size_t columns) {
  static constexpr std::array kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string text;
  for (std::size_t column = 0; column < columns && !values.empty(); ++column) {
    const std::size_t first = column * values.size() / columns;
    const std::size_t end = std::max(first + 1, (column + 1) * values.size() / columns);
    const std::optional<double> peak = std::ranges::max(values.subspan(first, end - first));
    text += peak ? kBlocks.at(share_of(high > low ? (*peak - low) / (high - low) : 0, kBlocks.size() - 1)) : " ";
  }
  return text;
}

}  // namespace gpuwatt::cli
