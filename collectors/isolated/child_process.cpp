#include "collectors/isolated/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <thread>

#include "collectors/isolated/child.hpp"
#include "common/text.hpp"

namespace gpuwatt::isolated {
namespace {

constexpr std::size_t kMaxReportBytes = std::size_t{64} * 1024;
constexpr std::size_t kOutputTailBytes = 8192;
constexpr std::size_t kShownOutputBytes = 600;

std::vector<std::string> changed_environment(const std::vector<std::string>& changes) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string start = change.substr(0, change.find('=')) + "=";
    std::erase_if(variables, [&](const std::string& variable) { return variable.starts_with(start); });
    if (change.starts_with(start)) variables.push_back(change);
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Returns 0 or an error number.
int spawn_self(pid_t& pid, std::vector<std::string> arguments, std::vector<std::string> environment, int channel,
               int output) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, channel, kChildChannel);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, kChildChannel + 1);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  // In a process group of its own, a Ctrl-C meant for the parent does not look like a crash.
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  // This path stays the running version when an upgrade replaces the file.
  const int error_number = ::posix_spawn(&pid, "/proc/self/exe", &actions, &attributes,
                                         null_terminated(arguments).data(), null_terminated(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error_number;
}

Error spawn_error(int error_number) {
  return {Fault::system, "cannot start a process for it: " + errno_text(error_number)};
}

}  // namespace

Result<std::unique_ptr<ChildProcess>> ChildProcess::start(std::vector<std::string> arguments,
                                                          const std::vector<std::string>& changes) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return spawn_error(errno);
  Descriptor channel(ends[0]);
  const Descriptor childs_channel(ends[1]);
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return spawn_error(errno);
  Descriptor output(ends[0]);
  const Descriptor childs_output(ends[1]);
  ::fcntl(output.get(), F_SETFL, O_NONBLOCK);

  pid_t pid = 0;
  if (const int error_number = spawn_self(pid, std::move(arguments), changed_environment(changes), childs_channel.get(),
                                          childs_output.get())) {
    return spawn_error(error_number);
  }
  return std::make_unique<ChildProcess>(pid, std::move(channel), std::move(output));
}

ChildProcess::ChildProcess(pid_t pid, Descriptor channel, Descriptor output)
    : pid_(pid), channel_(std::move(channel)), output_(std::move(output)) {}

ChildProcess::~ChildProcess() {
  stop(100ms);
}

void ChildProcess::request_report() {
  ::send(channel_.get(), "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT);  // If the child is dead, receive() says how it died.
}

Result<std::optional<Json>> ChildProcess::receive(Duration limit, int interrupt) {
  // The steady clock stands still through a system suspend, which is no fault of the child's.
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (true) {
    const auto left = std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now());
    if (left <= 0ms) return std::optional<Json>();
    std::array<pollfd, 3> watched{{{interrupt, POLLIN, 0}, {channel_.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), static_cast<int>(left.count()));
    if (watched[0].revents != 0) return Error{Fault::unavailable, "it was stopped"};
    if (watched[2].revents != 0) drain_output();
    if (watched[1].revents == 0) continue;

    std::string text(kMaxReportBytes, '\0');
    const ssize_t count = ::recv(channel_.get(), text.data(), text.size(), MSG_DONTWAIT);
    if (count <= 0) return Error{Fault::driver, exit_reason()};
    auto message = parse_json({text.data(), static_cast<std::size_t>(count)});
    if (!message) return Error{Fault::driver, "it sent a damaged message"};
    return std::optional<Json>(std::in_place, *std::move(message));
  }
}

std::chrono::nanoseconds ChildProcess::cpu_time() const {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(pid_, &clock) == 0) ::clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool ChildProcess::stop(Duration timeout) {
  if (!wait_status_) ::kill(pid_, SIGKILL);
  for (Duration waited{}; !wait_status_; waited += 5ms) {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) != 0) {
      wait_status_ = status;
    } else if (waited >= timeout) {
      return false;
    } else {
      std::this_thread::sleep_for(5ms);
    }
  }
  return true;
}

std::string ChildProcess::printed_output() {
  drain_output();
  // The last error counts for more than what follows it, such as rocBLAS's long list of files.
  std::size_t start = output_tail_.size() - std::min(output_tail_.size(), kShownOutputBytes);
  if (const auto error = output_tail_.rfind("error:"); error < start) start = output_tail_.rfind('\n', error) + 1;
  std::string words;
  for (const auto line : split(std::string_view(output_tail_).substr(start, kShownOutputBytes), '\n')) {
    if (!trim(line).empty()) words.append(words.empty() ? "" : " / ").append(printable(trim(line)));
  }
  return words;
}

void ChildProcess::drain_output() {
  std::array<char, 4096> block;
  // A pipe's worth at most, so that a runtime that prints without end cannot hold the caller here.
  for (int blocks = 0; output_ && blocks < 16; ++blocks) {
    const ssize_t count = ::read(output_.get(), block.data(), block.size());
    if (count == 0) output_ = Descriptor();
    if (count <= 0) return;
    output_tail_.append(block.data(), count);
    output_tail_.erase(0, output_tail_.size() - std::min(output_tail_.size(), kOutputTailBytes));
  }
}

std::string ChildProcess::exit_reason() {
  if (!stop(1s)) return "it closed its channel";
  const int status = *wait_status_;
  // A child turns a crash into the status that a shell would give it.
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  const char* const name = signal > 0 ? ::sigabbrev_np(signal) : nullptr;
  if (name == nullptr) return fmt::format("it exited with status {}", WEXITSTATUS(status));
  return fmt::format("it {} SIG{}", WIFSIGNALED(status) ? "was killed by" : "crashed with", name);
}

}  // namespace gpuwatt::isolated
