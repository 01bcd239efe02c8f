#include "apps/gpuwatt/views/output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "apps/gpuwatt/command_line/command.hpp"
#include "client/client.hpp"
#include "common/environment.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

std::size_t terminal_extent(int fd, unsigned short winsize::*extent, std::size_t otherwise) {
  winsize size{};
  return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.*extent > 0 ? size.*extent : otherwise;
}

}  // namespace

Result<Output> Output::open(const Arguments& arguments, int fd) {
  if (arguments.has("--csv") && arguments.has("--json")) return bad_input("give --csv or --json, not both");
  Output output;
  output.json_ = arguments.has("--json");
  output.fd_ = fd;
  output.name_ = "the report";
  if (const auto path = arguments.value("--output"); path == "-") {
    output.fd_ = STDOUT_FILENO;
  } else if (path) {
    // A new file is made only to see that it can be, so that a command that fails leaves none behind.
    output.file_ = Descriptor::open(*path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    output.creates_file_ = output.file_ && unlink(path->c_str()) == 0;
    if (!output.file_) output.file_ = Descriptor::open(*path, O_WRONLY | O_CREAT, 0666);
    if (!output.file_) return file_error("write", *path);
    output.fd_ = output.file_.get();
    output.name_ = *path;
    struct stat status {};
    output.holds_old_content_ = fstat(output.fd_, &status) == 0 && S_ISREG(status.st_mode);
  }
  const auto when = arguments.value("--color");
  const bool suits = output.is_terminal() && !environment("NO_COLOR") && environment("TERM") != "dumb";
  output.color_ = when == "always" || (when != "never" && suits);
  return output;
}

std::size_t Output::columns(std::size_t otherwise) const {
  return terminal_extent(fd_, &winsize::ws_col, otherwise);
}

std::size_t Output::rows(std::size_t otherwise) const {
  return terminal_extent(fd_, &winsize::ws_row, otherwise);
}

Status Output::write(std::string_view text) {
  if (std::exchange(creates_file_, false)) {
    file_ = Descriptor::open(name_, O_WRONLY | O_CREAT, 0666);
    fd_ = file_.get();
    if (!file_) return file_error("write", name_);
  }
  if (std::exchange(holds_old_content_, false) && ftruncate(fd_, 0) != 0) return file_error("write", name_);
  if (!write_all(fd_, text)) return file_error("write", name_);
  return {};
}

Status Output::write_json(const Json& document, bool one_line) {
  return write(dump_json(document, one_line ? -1 : 2) + "\n");
}

void tell(std::string_view message) {
  std::string text = "gpuwatt: ";
  for (const auto line : split(message, '\n')) text += printable(line) + "\n";
  write_all(STDERR_FILENO, text);
}

int fail(const Error& error, bool json) {
  tell(error.message());
  if (json) write_all(STDOUT_FILENO, dump_json(problem_document(error)) + "\n");
  return exit_status(error.fault);
}

Result<int> finish(const Status& written, int status) {
  if (!written) return written.error();
  return status;
}

}  // namespace gpuwatt::cli
