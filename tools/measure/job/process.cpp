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

#include "common/text.hpp"
#include "tools/measure/job/log_writer.hpp"

namespace gpuwatt::measure {
namespace {

constexpr int kReadEveryMilliseconds = 10;
constexpr double kMaxDrainSeconds = 1;  // The job's own children may hold its output open for good.
constexpr std::size_t kMaxJobName = 64;
constexpr std::array<std::string_view, 7> kLaunchers{"python", "torchrun", "accelerate", "deepspeed",
                                                     "uv",     "bash",     "sh"};

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/// One tee for both streams if they go to the same place, which keeps them in order.
std::vector<int> tee_destinations(int output) {
  struct stat out {};
  struct stat error {};
  if (fstat(output, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 && same_file(out, error)) return {output};
  return {output, STDERR_FILENO};
}

Result<pid_t> spawn_job(std::vector<std::string> command, int output, int errors, const sigset_t& mask) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (auto& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  if (output != STDOUT_FILENO) posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (errors != STDERR_FILENO) posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), environ);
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
};

/// Waits a moment for output, reads it, and drops the streams that have ended.
void read_streams(std::vector<OutputStream>& streams, ProgressLog& log) {
  std::vector<pollfd> ready;
  ready.reserve(streams.size());
  for (const auto& stream : streams) ready.push_back({stream.source.get(), POLLIN, 0});
  if (poll(ready.data(), ready.size(), kReadEveryMilliseconds) <= 0) return;
  for (auto& stream : streams) {
    if (read_progress(stream.source, stream.reader, log) != 0) continue;
    stream.reader.feed("\n", steady_seconds(), log);
    stream.source = {};
  }
  std::erase_if(streams, [](const OutputStream& stream) { return !stream.source; });
}

/// Reads a job's output until it exits. It is not reaped, so a late signal cannot hit another process with its pid.
std::optional<JobProcess::Exit> watch_process(pid_t pid, std::vector<OutputStream>& streams, ProgressLog& log,
                                              const StopToken& stop) {
  siginfo_t info{};
  while (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0) {
    if (stop.requested()) return std::nullopt;
    read_streams(streams, log);
  }
  const double time = steady_seconds();
  while (!streams.empty() && steady_seconds() < time + kMaxDrainSeconds) read_streams(streams, log);
  log.close();
  return JobProcess::Exit{time, info.si_code == CLD_EXITED ? info.si_status : ended_by(info.si_status)};
}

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

Result<std::unique_ptr<JobProcess>> JobProcess::start(const JobOptions& options, Signals& signals) {
  std::signal(SIGCHLD, SIG_DFL);
  Result<std::vector<Tee>> tees = std::vector<Tee>();
  if (options.reader) {
    tees = open_tees(tee_destinations(options.output));
    if (!tees) return tees.error();
    // For Python behind a pipe of the job's own, as in `sh -c 'python train.py | tee log'`.
    setenv("PYTHONUNBUFFERED", "1", 0);
  }
  const auto pid = spawn_job(options.command, tees->empty() ? options.output : tees->front().terminal.get(),
                             tees->empty() ? STDERR_FILENO : tees->back().terminal.get(), signals.original_mask());
  if (!pid) return pid.error();
  return std::make_unique<JobProcess>(*pid, options, signals, *std::move(tees));
}

JobProcess::JobProcess(pid_t pid, const JobOptions& options, Signals& signals, std::vector<Tee> tees)
    : Workload(job_name(options.command), options.unit), pid_(pid), signals_(signals) {
  std::vector<OutputStream> streams;
  streams.reserve(tees.size());
  for (auto& tee : tees) streams.push_back({std::move(tee.copy), *options.reader});
  std::promise<Exit> exited;
  exit_ = exited.get_future();
  thread_.emplace(2, [pid, streams = std::move(streams), exited = std::move(exited),
                      log = progress_](const StopToken& stop) mutable {
    if (const auto outcome = watch_process(pid, streams, *log, stop)) exited.set_value(*outcome);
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
