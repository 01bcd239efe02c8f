#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <cstdlib>

#include "apps/gpuwattd/daemon.hpp"
#include "apps/gpuwattd/logging.hpp"
#include "collectors/registry.hpp"

namespace gpuwatt {
namespace {

void prepare_process() {
  constexpr rlim_t kWantedDescriptors = 8192;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kWantedDescriptors));
  ::setrlimit(RLIMIT_NOFILE, &files);
  ::mallopt(M_ARENA_MAX, 2);  // An arena for each card's thread would cost more memory than all their data.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

/// Blocks the signals that main waits for. Every thread started later inherits that.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void serve_until_stopped(Daemon& daemon, const Flags& flags, const sigset_t& signals) {
  constexpr std::uint64_t kMillion = 1'000'000;
  std::uint64_t watchdog_microseconds = 20 * kMillion;
  ::sd_watchdog_enabled(0, &watchdog_microseconds);
  const std::uint64_t period_microseconds = watchdog_microseconds / 4;
  const timespec period{static_cast<time_t>(period_microseconds / kMillion),
                        static_cast<long>(period_microseconds % kMillion * 1000)};
  for (int signal = 0; signal != SIGINT && signal != SIGTERM;) {
    daemon.check_liveness([] { ::sd_notify(0, "WATCHDOG=1"); });
    daemon.retry();
    signal = ::sigtimedwait(&signals, nullptr, &period);
    if (signal != SIGHUP) continue;
    ::sd_notify(0, "RELOADING=1");
    daemon.reload(load_config(flags, Checks::all));
    ::sd_notify(0, "READY=1");
  }
}

int run(const Flags& flags) {
  auto config = load_config(flags, flags.check_config ? Checks::all : Checks::to_start);
  if (!config) {
    fmt::print(stderr, "gpuwattd: {}\n", config.error().message());
    return kExitUsage;
  }
  if (flags.check_config) {
    if (const Reason open = check_permissions(*config); !open.empty()) fmt::print(stderr, "gpuwattd: {}\n", open);
    fmt::print("{} is valid, with {} {}\n", config->file.empty() ? "the default configuration" : config->file,
               config->policies.size(), config->policies.size() == 1 ? "policy" : "policies");
    return EXIT_SUCCESS;
  }
  prepare_process();
  const sigset_t signals = block_signals();
  start_logging();
  set_log_level(config->log_level);
  auto daemon = Daemon::start(*std::move(config));
  if (!daemon) {
    spdlog::error("{}", daemon.error().message());
    finish_logging();
    return EXIT_FAILURE;
  }
  ::sd_notify(0, "READY=1");
  serve_until_stopped(**daemon, flags, signals);
  ::sd_notify(0, "STOPPING=1");
  const bool all_ended = (*daemon)->stop();
  if (all_ended) daemon->reset();
  finish_logging();
  if (!all_ended) std::_Exit(EXIT_SUCCESS);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace gpuwatt

int main(int argc, char** argv) try {
  if (const auto status = gpuwatt::run_collector_child(argc, argv)) return *status;
  const auto flags = gpuwatt::parse_flags(argc, argv);
  return flags ? gpuwatt::run(*flags) : flags.error();
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpuwattd: %s\n", error.what());
  return EXIT_FAILURE;
}
