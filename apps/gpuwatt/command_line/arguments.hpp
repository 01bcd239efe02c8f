#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.hpp"
#include "protocol/caps.hpp"

namespace gpuwatt::cli {

/// A parsed command line, global options included. Ask by the name in the Option: "--for", "WATTS".
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;

  explicit Arguments(Values given, Values defaults = {}, std::vector<std::string> trailing = {})
      : given_(std::move(given)), defaults_(std::move(defaults)), trailing_(std::move(trailing)) {}

  /// Whether the user typed it; a default does not count.
  bool has(std::string_view name) const { return given_.contains(name); }
  const Values& given() const { return given_; }

  /// The value given, or else the default.
  std::optional<std::string> value(std::string_view name) const;
  std::vector<std::string> values(std::string_view name) const;
  /// The values, each split at its commas: "--gpu 0,1 --gpu 3" gives three.
  std::vector<std::string> list(std::string_view name) const;

  /// These name the option in their errors. One that is absent and has no default is an error too.
  Result<Duration> duration(std::string_view name) const;
  Result<double> number(std::string_view name) const;

  /// The words after "--"; for a raw command, all the words after its name.
  const std::vector<std::string>& trailing() const { return trailing_; }

 private:
  Values given_;
  Values defaults_;
  std::vector<std::string> trailing_;
};

/// Reads a cap as the API does: "210", "210W", "min", "max" or "default".
Result<WattsSpec> parse_cap(std::string_view text, bool clamp = false);

}  // namespace gpuwatt::cli
