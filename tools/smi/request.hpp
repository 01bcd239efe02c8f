#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::smi {

using OptionValues = std::map<std::string, std::vector<std::string>, std::less<>>;

/// A command line in nvidia-smi's syntax, whose one-dash words (-lms) the ordinary parser cannot take.
struct Request {
  enum class Action { overview, list, query_gpus, query_processes, help, help_fields, version };

  Action action = Action::overview;
  std::vector<std::string> fields;
  std::vector<std::string> ids;  ///< Empty for all.
  bool header = true;
  bool units = true;
  std::optional<Duration> loop;
  std::optional<Vendor> vendor;  ///< Empty to choose by what is there.
  OptionValues options;          ///< Every option by its long name, gpuwatt's own included.

  std::optional<std::string> value(std::string_view name) const;
  /// The value, split at its commas.
  std::vector<std::string> list(std::string_view name) const;
  /// Whether an option says how to read the hardware, in which case the daemon is not asked.
  bool reads_hardware() const;
};

/// `takes_value` has every option's long name, with false for a flag. `given` holds the options that came before
/// "smi", and `words` is all that came after it.
Result<Request> parse_request(const std::map<std::string, bool>& takes_value, OptionValues given,
                              const std::vector<std::string>& words);

}  // namespace gpuwatt::smi
