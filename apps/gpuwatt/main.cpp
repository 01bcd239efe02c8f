#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "apps/gpuwatt/help/help.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "collectors/registry.hpp"
#include "common/version.hpp"
#include "tools/loadgen/child.hpp"

namespace gpuwatt::cli {
namespace {

Result<int> print_text(std::string_view text, int fd = STDOUT_FILENO, int status = kExitOk) {
  if (!write_all(fd, text)) return file_error("write", "the text");
  return status;
}

Result<int> dispatch(std::vector<std::string> words) {
  const std::string program = words.empty() ? "" : words.front();
  if (!words.empty()) words.erase(words.begin());
  if (program.substr(program.rfind('/') + 1) == "nvidia-smi") words.insert(words.begin(), "smi");
  if (!words.empty() && words.front() == "help") words.front() = "--help";

  const auto invocation = parse_command_line(commands(), words);
  if (!invocation) return invocation.error();
  const auto& [command, arguments] = *invocation;
  if (arguments.has("--version")) return print_text(fmt::format("gpuwatt {}\n", kVersion));
  if (arguments.has("--help")) return print_text(command ? command_help(*command) : program_help(commands()));
  if (command == nullptr) return print_text(program_help(commands()), STDERR_FILENO, kExitUsage);
  return command->run(arguments);
}

}  // namespace
}  // namespace gpuwatt::cli

int main(int argc, char** argv) {
  if (const auto status = gpuwatt::run_collector_child(argc, argv)) return *status;
  if (const auto status = gpuwatt::loadgen::run_generator_child(argc, argv)) return *status;
  namespace cli = gpuwatt::cli;
  // A closed standard stream keeps its number, or the next file would get it. Writes to it still fail, and a job still
  // finds it closed.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_PATH | O_CLOEXEC);
  }
  // From the words themselves, since the failure may be that they cannot be parsed.
  const std::vector<std::string> words(argv, argv + argc);
  const bool json = std::ranges::find(words, "--json") < std::ranges::find(words, "--");
  try {
    const auto status = cli::dispatch(words);
    return status ? *status : cli::fail(status.error(), json);
  } catch (const std::exception& error) {
    return cli::fail({gpuwatt::Fault::system, error.what()}, json);
  }
}
