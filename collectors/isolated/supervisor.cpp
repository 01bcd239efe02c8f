#include "collectors/isolated/supervisor.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "collectors/isolated/child.hpp"
#include "collectors/isolated/child_process.hpp"
#include "collectors/isolated/spin_detector.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::isolated {
namespace {

using Steady = std::chrono::steady_clock;

/// Children that are let go start so seldom that they use 1/300 of a core.
constexpr int kRestPerCpuTime = 300;

Result<std::unique_ptr<ChildProcess>> start_library(const Runtime& runtime, const TrustedLibraries& found,
                                                    const CollectorOptions& options) {
  std::vector<std::string> arguments{"gpuwatt", std::string(kChildFlag), std::string(runtime.name)};
  arguments.insert(arguments.end(), found.libraries.begin(), found.libraries.end());
  // These hide GPUs, renumber them or disguise their architecture, or else belong to the parent alone.
  std::vector<std::string> changes{"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                   "GPU_DEVICE_ORDINAL",  "GPU_ENABLE_WGP_MODE",  "HSA_OVERRIDE_GFX_VERSION",
                                   "NOTIFY_SOCKET",       "GPUWATT_TOKEN"};
  // From ROCm 7.1 the ordinary runtime serves WSL too, but only when told to.
  changes.emplace_back(under_wsl(options.dev_root) ? "HSA_ENABLE_DXG_DETECTION=1" : "HSA_ENABLE_DXG_DETECTION");
  if (!found.preload.empty()) changes.push_back("LD_PRELOAD=" + found.preload);
  return ChildProcess::start(std::move(arguments), changes);
}

std::string describe_failure(const LibraryReport& last, const std::string& failure) {
  if (last.library.empty()) return failure;
  const auto lacks = last.missing_optional.empty() ? "" : "; it also lacks " + last.missing_optional;
  return fmt::format("loaded {}{}, but {}{}", last.library, last.version.empty() ? "" : " (" + last.version + ")",
                     failure, lacks);
}

}  // namespace

Supervisor::Supervisor(const Runtime& runtime, CollectorOptions options, Timeouts timeouts)
    : runtime_(runtime),
      options_(std::move(options)),
      timeouts_(timeouts),
      stop_event_(::eventfd(0, EFD_CLOEXEC)),
      thread_([this] { supervise(); }) {}

Supervisor::~Supervisor() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  ::eventfd_write(stop_event_.get(), 1);
  thread_.join();
}

RuntimeState Supervisor::current_state() const {
  RuntimeState state = state_;
  if (state.resting && Steady::now() - reported_ > std::max<Duration>(options_.interval, 1s)) {
    for (auto& gpu : state.report.gpus) gpu.sample = {.vram_total_bytes = gpu.sample.vram_total_bytes};
  }
  return state;
}

RuntimeState Supervisor::state() const {
  const std::lock_guard lock(mutex_);
  return current_state();
}

void Supervisor::set_needed(bool needed) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(needed_, needed) != needed) changed_.notify_all();
}

RuntimeState Supervisor::await_settled(Time deadline) const {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return state_.settled; });
  return current_state();
}

void Supervisor::request_report(Time since) {
  const std::lock_guard lock(mutex_);
  if (!state_.up || state_.resting || requested_ || reported_ >= since) return;
  requested_ = Steady::now();
  changed_.notify_all();
}

std::optional<RuntimeState> Supervisor::await_report(Time since, Duration timeout) const {
  std::unique_lock lock(mutex_);
  if (requested_) changed_.wait_until(lock, *requested_ + timeout, [&] { return !requested_ || reported_ >= since; });
  if (!state_.up || (reported_ < since && !state_.resting)) return std::nullopt;
  return current_state();
}

void Supervisor::supervise() {
  ::pthread_setname_np(::pthread_self(), std::string(runtime_.name).c_str());
  for (Duration pause = timeouts_.first_restart_delay;;) {
    const auto started = Steady::now();
    const auto found = runtime_.locate(options_);
    auto child = found.libraries.empty() ? Error{Fault::not_found, "found no such library"}
                                         : start_library(runtime_, found, options_);
    const auto failure = child ? run(**child) : child.error().message();
    if (!failure) {
      if (!await_end(**child) || !rest()) return;
      pause = timeouts_.first_restart_delay;
      continue;
    }
    auto trouble = *failure;
    if (const auto words = child ? (*child)->printed_output() : ""; !words.empty()) trouble += "; it printed: " + words;
    if (!found.refusal.empty()) trouble += "; " + found.refusal;
    publish_trouble(std::move(trouble));

    if (Steady::now() - started >= timeouts_.recovery) pause = timeouts_.first_restart_delay;
    if ((child && !await_end(**child)) || !pause_for(pause)) return;
    pause = std::min(pause * 2, timeouts_.max_restart_delay);
  }
}

/// Serves requests for as long as the child does, and returns why it failed; nothing if it is to be let go.
std::optional<std::string> Supervisor::run(ChildProcess& child) {
  SpinDetector detector;
  LibraryReport last;
  while (true) {
    const bool starting = last.gpus.empty();
    const Duration limit = starting ? runtime_.start_timeout : timeouts_.read;
    const auto message = child.receive(limit, stop_event_.get());
    if (!message) return describe_failure(last, message.error().message());
    if (!*message) return describe_failure(last, "it hung for " + format_duration(limit));
    last = decode<LibraryReport>(**message);
    if (!last.library.empty()) publish_loaded();
    if (!last.failure.empty()) return describe_failure(last, last.failure);
    if (last.gpus.empty()) continue;
    if (starting) start_cpu_time_ = child.cpu_time();
    publish(last);
    if (!await_request(child, detector)) return std::nullopt;
    child.request_report();
  }
}

/// Watches the child's CPU time meanwhile. Returns false if the child is to be let go.
bool Supervisor::await_request(const ChildProcess& child, SpinDetector& detector) {
  std::unique_lock lock(mutex_);
  const auto let_go = [&] { return stopping_ || !needed_ || state_.spins; };
  while (!requested_ && !let_go()) {
    const auto since = Steady::now();
    const auto cpu_time = child.cpu_time();
    changed_.wait_for(lock, SpinDetector::kWindow);
    detector.add(Steady::now() - since, child.cpu_time() - cpu_time);
    state_.spins = detector.spins();
  }
  if (!let_go()) return true;
  state_.resting = true;
  requested_.reset();
  changed_.notify_all();
  return false;
}

/// A child that is stuck in the kernel outlives its SIGKILL. Another would only get stuck beside it.
bool Supervisor::await_end(ChildProcess& child) {
  while (!child.stop(100ms)) {
    if (!pause_for(timeouts_.first_restart_delay)) return false;
  }
  return true;
}

/// Waits until another child is affordable and needed.
bool Supervisor::rest() {
  if (!pause_for(std::max(timeouts_.min_rest, std::chrono::ceil<Duration>(kRestPerCpuTime * start_cpu_time_))))
    return false;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return needed_ || stopping_; });
  return !stopping_;
}

bool Supervisor::pause_for(Duration span) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, span, [&] { return stopping_; });
}

void Supervisor::publish_loaded() {
  const std::lock_guard lock(mutex_);
  state_.loaded = true;
}

void Supervisor::publish(LibraryReport report) {
  const std::lock_guard lock(mutex_);
  state_ = {.settled = true,
            .loaded = true,
            .up = true,
            .spins = state_.spins,
            .report = std::move(report),
            .failures = state_.failures};
  reported_ = Steady::now();
  requested_.reset();
  changed_.notify_all();
}

void Supervisor::publish_trouble(std::string trouble) {
  const std::lock_guard lock(mutex_);
  state_.settled = true;
  state_.up = state_.resting = false;
  state_.trouble = std::move(trouble);
  ++state_.failures;
  requested_.reset();
  changed_.notify_all();
}

}  // namespace gpuwatt::isolated
