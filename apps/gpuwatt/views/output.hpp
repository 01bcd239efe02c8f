#pragma once

#include <unistd.h>

#include <limits>
#include <string>
#include <string_view>

#include "apps/gpuwatt/command_line/arguments.hpp"
#include "common/files.hpp"
#include "common/json_fields.hpp"
#include "common/table.hpp"

namespace gpuwatt::cli {

/// Where a command's report goes and in what form, after --output, --json, --color and NO_COLOR. Nothing is buffered.
class Output {
 public:
  /// Open it before long work, so that a bad path fails early. A file is left as it was until the first write.
  /// Without --output the report goes to `fd`.
  static Result<Output> open(const Arguments& arguments, int fd = STDOUT_FILENO);

  bool json() const { return json_; }
  bool color() const { return color_; }
  bool is_terminal() const { return isatty(fd_) == 1; }
  int fd() const { return fd_; }
  /// The terminal's size, or `otherwise` if this is none or does not say.
  std::size_t columns(std::size_t otherwise = std::numeric_limits<int>::max()) const;
  std::size_t rows(std::size_t otherwise) const;

  std::string paint(std::string_view text, Style style) const { return gpuwatt::paint(text, style, color_); }

  Status write(std::string_view text);
  /// Indented, or on one line for a stream of documents; either way followed by a newline.
  Status write_json(const Json& document, bool one_line = false);
  /// Writes one of the two, according to --json.
  Status report(const Json& document, std::string_view text) { return json_ ? write_json(document) : write(text); }

 private:
  Output() = default;

  Descriptor file_;
  int fd_ = STDOUT_FILENO;
  std::string name_;
  bool holds_old_content_ = false;
  bool creates_file_ = false;
  bool json_ = false;
  bool color_ = false;
};

/// Writes "gpuwatt: <message>" to standard error, made printable line by line. For errors, warnings and progress.
void tell(std::string_view message);

/// Tells the error and, for --json, prints its problem document on standard output. Returns its exit status.
int fail(const Error& error, bool json);

/// The last step of most commands: `return finish(output.write(text));`
Result<int> finish(const Status& written, int status = 0);

}  // namespace gpuwatt::cli
