#pragma once

// nvidia-smi's query fields, with its spellings, units and number formats.

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "protocol/status.hpp"

namespace gpuwatt::smi {

/// One line of a query: a card, or one process on it.
struct Row {
  const GpuStatus& gpu;
  const Process* process = nullptr;
  std::size_t gpu_count = 0;
  WallTime time;
};

using Value = std::variant<std::monostate, double, std::string>;

struct QueryField {
  Value read(const Row& row) const { return value != nullptr ? value(row) : Value(); }
  /// The value as nvidia-smi prints it.
  std::string text(const Row& row, bool with_unit) const;

  std::string name;
  std::string alias;
  std::string_view unit;
  Value (*value)(const Row&) = nullptr;  ///< Null for a field that is accepted but never known.
};

std::span<const QueryField> gpu_fields();
std::span<const QueryField> process_fields();

/// Fails in nvidia-smi's words, which callers match.
Result<std::vector<QueryField>> choose_fields(std::span<const QueryField> known, const std::vector<std::string>& names);

/// With "(simulated)" added where the card is.
std::string listed_name(const Gpu& gpu);

/// Callers tell cards apart by this, so a card without a UUID gets one made of its id.
std::string listed_uuid(const Gpu& gpu);

/// "00000000:0A:00.0"; empty if unknown.
std::string listed_bus_id(const Gpu& gpu);

}  // namespace gpuwatt::smi
