#include "tools/measure/job/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "common/environment.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/measure/job/log_writer.hpp"

namespace gpuwatt::measure {
namespace {

constexpr int kReadEveryMilliseconds = 10;
constexpr double kReadStepsEverySeconds = 0.1;
constexpr double kMaxDrainSeconds = 1;  // The job's own children may hold its output open for good.
constexpr std::size_t kMaxJobName = 64;
constexpr std::array<std::string_view, 7> kLaunchers{"python", "torchrun", "accelerate", "deepspeed",
                                                     "uv",     "bash",     "sh"};

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/// A pseudo-terminal keeps a job from buffering, but some programs refuse to write data to one, and others add colour.
bool needs_terminal(const JobOptions& job, int destination, const struct stat& status) {
  struct stat null {};
  const bool discarded = stat("/dev/null", &null) == 0 && same_file(status, null);
  return isatty(destination) != 0 || job.timed || (discarded && job.reader->has_pattern());
}

/// One tee for both streams if they go to the same place, which keeps them in order. None for one that is closed.
std::vector<Tee> tees_for(const JobOptions& job) {
  std::vector<Tee> tees;
  struct stat first {};
  for (const int destination : {job.output, STDERR_FILENO}) {
    struct stat status {};
    if (!job.reader || fcntl(destination, F_GETFD) != 0 || fstat(destination, &status) != 0) continue;
    if (tees.empty() || !same_file(first, status))
      tees.push_back({destination, needs_terminal(job, destination, status)});
    first = status;
  }
  return tees;
}

/// What the job gets in place of a stream.
int input_for(int destination, const std::vector<Tee>& tees) {
  if (tees.empty() || fcntl(destination, F_GETFD) != 0) return destination;
  return (destination == tees.back().destination ? tees.back() : tees.front()).input.get();
}

std::vector<std::string> job_environment(const JobOptions& job, const Context& context, const StepCounter* steps) {
  std::map<std::string, std::string, std::less<>> added;
  if (job.reader && std::getenv("PYTHONUNBUFFERED") == nullptr) added["PYTHONUNBUFFERED"] = "1";
  if (!context.lease_scope.empty()) added[kLeaseScopeVariable] = context.lease_scope;
  if (const auto own = environment("PYTHONPATH"); steps != nullptr)
    added["PYTHONPATH"] = steps->folder() + (own ? ":" + *own : "");
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!added.contains(text.substr(0, text.find('=')))) variables.emplace_back(text);
  }
  for (const auto& [name, value] : added) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::set<int> open_descriptors() noexcept {
  std::set<int> open{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (const std::string& name : list_folder("/proc/self/fd")) {
    const int fd = static_cast<int>(parse_integer(name).value_or(-1));
    if (fcntl(fd, F_GETFD) == 0) open.insert(fd);
  }
  return open;
}

/// Those that gpuwatt was started with, and the job gets. libcurl opens others without close-on-exec, on any thread.
const std::set<int> kInheritedDescriptors = open_descriptors();

Result<pid_t> spawn_job(std::vector<std::string> command, std::vector<std::string> variables, int output, int errors,
                        const sigset_t& mask) {
  const auto argv = pointers_to(command);

  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  if (output != STDOUT_FILENO) posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (errors != STDERR_FILENO) posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  const int last = *kInheritedDescriptors.rbegin();
  for (int fd = 0; fd < last; ++fd) {
    if (!kInheritedDescriptors.contains(fd)) posix_spawn_file_actions_addclose(&actions, fd);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, last + 1);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return file_error("run", quote(command.front()), error);
  return pid;
}

/// Returns the number of bytes, 0 at the end, or -1 if there are none yet.
ssize_t read_progress(const Descriptor& from, ProgressReader& reader, ProgressLog& log) {
  std::array<char, 65536> bytes;
  const ssize_t size = read(from.get(), bytes.data(), bytes.size());
  if (size > 0) reader.feed({bytes.data(), static_cast<std::size_t>(size)}, steady_seconds(), log);
  return size;
}

struct OutputStream {
  Descriptor source;
  ProgressReader reader;
  Descriptor errors;  ///< This and the next are as in Tee.
  bool is_terminal = false;
};

/// Reads a job's progress until it exits. It is not reaped, so a late signal cannot hit another process with its pid.
struct ProcessWatcher {
  std::optional<JobProcess::Exit> watch(const StopToken& stop) {
    siginfo_t info{};
    for (double due = 0; waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;) {
      if (stop.requested()) return std::nullopt;
      read_streams();
      if (!steps || steady_seconds() < due) continue;
      steps->read(*log);
      due = steady_seconds() + kReadStepsEverySeconds;
    }
    const double time = steady_seconds();
    while (!streams.empty() && steady_seconds() < time + kMaxDrainSeconds) read_streams();
    if (steps) steps->read(*log);
    steps.reset();
    log->close();
    return JobProcess::Exit{time, info.si_code == CLD_EXITED ? info.si_status : ended_by(info.si_status)};
  }

  /// Waits a moment for output, reads it, and drops the streams that have ended.
  void read_streams() {
    std::vector<pollfd> ready;
    ready.reserve(streams.size());
    for (const auto& stream : streams) ready.push_back({stream.source.get(), POLLIN, 0});
    poll(ready.data(), ready.size(), kReadEveryMilliseconds);
    for (auto& stream : streams) {
      const bool ended = read_progress(stream.source, stream.reader, *log) == 0;
      char error = 0;
      if (read(stream.errors.get(), &error, 1) == 1 && error != EPIPE) *output_error = error;
      if (error == EPIPE && stream.is_terminal) kill(pid, SIGPIPE);
      if (!ended) continue;
      stream.reader.feed("\n", steady_seconds(), *log);
      stream.source = {};
    }
    std::erase_if(streams, [](const OutputStream& stream) { return !stream.source; });
  }

  pid_t pid;
  std::shared_ptr<ProgressLog> log;
  std::shared_ptr<std::atomic<int>> output_error;
  std::unique_ptr<StepCounter> steps;
  std::vector<OutputStream> streams;
};

void reopen_if_truncated_or_rotated(Descriptor& file, const std::string& path) {
  struct stat held {};
  struct stat named {};
  if (fstat(file.get(), &held) != 0 || stat(path.c_str(), &named) != 0) return;
  const bool truncated = S_ISREG(held.st_mode) && held.st_size < lseek(file.get(), 0, SEEK_CUR);
  if (!truncated && same_file(held, named)) return;
  if (auto again = Descriptor::open(path, O_RDONLY | O_NONBLOCK)) file = std::move(again);
}

class FollowedLog : public Workload {
 public:
  FollowedLog(const std::string& path, OutputStream opened, const std::string& work_unit)
      : Workload(job_name({path}), work_unit),
        writer_(path),
        thread_(1, [path, stream = std::move(opened), log = progress_](const StopToken& stop) mutable {
          while (!stop.requested()) {
            if (read_progress(stream.source, stream.reader, *log) > 0) continue;
            reopen_if_truncated_or_rotated(stream.source, path);
            stop.sleep(kReadEveryMilliseconds / 1000.0);
          }
        }) {}

  bool was_running() const override { return true; }

  std::optional<std::string> failure() const override {
    return writer_.has_gone() ? std::optional("the job has ended: nothing writes to its log any more") : std::nullopt;
  }

 private:
  mutable LogWriter writer_;
  StoppableThread thread_;
};

}  // namespace

Result<std::unique_ptr<JobProcess>> JobProcess::start(const JobOptions& options, Context& context) {
  std::signal(SIGCHLD, SIG_DFL);
  auto tees = tees_for(options);
  if (const auto opened = open_tees(tees); !opened) return opened.error();
  std::unique_ptr<StepCounter> steps;
  if (options.steps != StepCounting::off) {
    auto made = StepCounter::make();
    if (!made && options.counts())
      context.warn(fmt::format("PyTorch's steps are not counted: {}.", made.error().message()));
    if (made) steps = *std::move(made);
  }
  const auto pid =
      spawn_job(options.command, job_environment(options, context, steps.get()), input_for(options.output, tees),
                input_for(STDERR_FILENO, tees), context.signals.original_mask());
  if (!pid) return pid.error();
  return std::make_unique<JobProcess>(*pid, options, context.signals, std::move(tees), std::move(steps));
}

JobProcess::JobProcess(pid_t pid, const JobOptions& options, Signals& signals, std::vector<Tee> tees,
                       std::unique_ptr<StepCounter> steps)
    : Workload(job_name(options.command), options.unit), pid_(pid), signals_(signals) {
  ProcessWatcher watcher{pid, progress_, output_error_, std::move(steps)};
  for (auto& tee : tees)
    watcher.streams.push_back({std::move(tee.copy), *options.reader, std::move(tee.errors), tee.is_terminal});
  std::promise<Exit> exited;
  exit_ = exited.get_future();
  thread_.emplace(2, [watcher = std::move(watcher), exited = std::move(exited)](const StopToken& stop) mutable {
    if (const auto ended = watcher.watch(stop)) exited.set_value(*ended);
  });
  if (options.counter) {
    scraper_.emplace(1, [counter = *options.counter, log = progress_](const StopToken& stop) mutable {
      counter.scrape(*log, stop);
    });
  }
  signals_.forward_to(pid);
}

std::optional<JobProcess::Exit> JobProcess::exit(Duration wait) const {
  return exit_.wait_for(wait) == std::future_status::ready ? std::optional(exit_.get()) : std::nullopt;
}

std::optional<std::string> JobProcess::failure() const {
  if (!exit()) return std::nullopt;
  return fmt::format("the job ended, with status {}{}", shell_status(wait().status),
                     progress().last_change() || scraper_ ? "" : ", and none of its output matched --progress");
}

std::optional<std::string> JobProcess::lost_output() const {
  if (*output_error_ == 0) return std::nullopt;
  return fmt::format("Some of the job's output could not be written, and is lost: {}.", errno_text(*output_error_));
}

Result<std::unique_ptr<Workload>> follow_log(const std::string& path, ProgressReader reader, const std::string& unit) {
  auto file = Descriptor::open(path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return file_error("read", path);
  if (S_ISDIR(status.st_mode)) return bad_input(fmt::format("{} is a folder, not a log", path));
  lseek(file.get(), 0, SEEK_END);
  return {std::make_unique<FollowedLog>(path, OutputStream{std::move(file), std::move(reader)}, unit)};
}

std::string job_name(const std::vector<std::string>& command) {
  const auto file_name = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
  auto name = file_name(command.front());
  const auto script = std::ranges::find_if(command, [](const std::string& word) {
    return (word.ends_with(".py") || word.ends_with(".sh")) && word.find_first_of(" =") == std::string::npos;
  });
  const bool launcher =
      std::ranges::any_of(kLaunchers, [&](std::string_view prefix) { return name.starts_with(prefix); });
  if (launcher && script != command.end()) name = file_name(*script);
  // The cut may fall inside a character, which printable() then replaces.
  return printable(printable(name).substr(0, kMaxJobName - 8));
}

}  // namespace gpuwatt::measure
