#pragma once

// A subcommand is one file in commands/ that describes and registers itself. The parser, --help, the man page and the
// shell completions are all made from that description: CLI11 has neither a man page nor completions.
//
//   Result<int> run_nap(const Arguments& arguments) { ... return kExitOk; }
//
//   const Registration nap_registration({
//       .name = "nap",
//       .summary = "Let a card rest",
//       .options = {gpus_option(), value_option("--for", "DURATION", "How long").or_default("1m")},
//       .examples = {{"gpuwatt nap --for 5m", "Rest the only card for five minutes"}},
//       .run = run_nap,
//   });

#include <span>
#include <string>
#include <vector>

#include "apps/gpuwatt/command_line/arguments.hpp"
#include "common/result.hpp"

namespace gpuwatt::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;        ///< Fault::bad_input and not_found
inline constexpr int kExitUnreachable = 3;  ///< Fault::unavailable
inline constexpr int kExitDenied = 4;       ///< Fault::read_only, which the client also uses for 401 and 403
inline constexpr int kExitRefused = 5;      ///< Fault::out_of_range, not_supported, leased and conflict

int exit_status(Fault fault);

struct Option {
  enum class Kind { flag, value, repeated, positional, trailing };

  Kind kind = Kind::flag;
  std::string name;        ///< "--gpu", or "WATTS" for a positional. Arguments looks it up by this name.
  std::string value_name;  ///< "FILE", "DIR" and "PATH" complete as file names.
  std::string help;        ///< One line, without a full stop. The default and the choices are added to it.
  std::string fallback;
  std::vector<std::string> choices;

  /// The value that Arguments gives when the option is absent.
  Option or_default(std::string value) && {
    fallback = std::move(value);
    return std::move(*this);
  }
  /// Anything else is refused before the command runs.
  Option one_of(std::vector<std::string> values) && {
    choices = std::move(values);
    return std::move(*this);
  }
};

inline Option flag_option(std::string name, std::string help) {
  return {Option::Kind::flag, std::move(name), "", std::move(help)};
}
inline Option value_option(std::string name, std::string value_name, std::string help) {
  return {Option::Kind::value, std::move(name), std::move(value_name), std::move(help)};
}
/// May be given several times: see Arguments::values.
inline Option repeated_option(std::string name, std::string value_name, std::string help) {
  return {Option::Kind::repeated, std::move(name), std::move(value_name), std::move(help)};
}
/// Always optional to the parser; the command says what is missing in its own words.
inline Option positional_option(std::string name, std::string help) {
  return {Option::Kind::positional, std::move(name), "", std::move(help)};
}
/// Everything after "--", untouched: see Arguments::trailing.
inline Option trailing_option(std::string name, std::string help) {
  return {Option::Kind::trailing, std::move(name), "", std::move(help)};
}

struct Example {
  std::string line;
  std::string purpose;
};

struct Command {
  std::string name;
  std::string summary;      ///< One short line, without a full stop.
  std::string description;  ///< Paragraphs, with a blank line between them. The help wraps them.
  std::vector<Option> options;
  std::vector<Example> examples;
  /// Returns the exit status. An Error is printed as "gpuwatt: <message>" and exits with exit_status(fault).
  Result<int> (*run)(const Arguments&) = nullptr;
  /// Nothing after the command's name is parsed, not even --help: it all arrives in Arguments::trailing, and `options`
  /// serves the manual and the completions alone.
  bool raw = false;
};

struct Registration {
  explicit Registration(Command command);
};

/// The registered commands, sorted by name.
const std::vector<Command>& commands();

/// Taken by every command, before or after its name: --host, --socket, --token, --json, --output, --color and so on.
const std::vector<Option>& global_options();

struct Invocation {
  const Command* command = nullptr;  ///< Null if none was named.
  Arguments arguments;
};

/// Reads the words that follow the program's name.
Result<Invocation> parse_command_line(std::span<const Command> known, std::span<const std::string> words);

}  // namespace gpuwatt::cli
