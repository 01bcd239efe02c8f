#include "tools/measure/context.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <random>

#include "common/environment.hpp"
#include "tools/measure/descriptors.hpp"

namespace gpuwatt::measure {

Result<std::unique_ptr<Context>> Context::open(const Client& client, const std::optional<std::string>& sysfs_root,
                                               Tell tell) {
  const auto daemon = client.daemon_info();
  const bool reads_locally = sysfs_root && client.config().is_local();
  if (!daemon && (!reads_locally || daemon.error().fault != Fault::unavailable)) return daemon.error();

  auto context = std::make_unique<Context>();
  context->tell = std::move(tell);
  if (daemon) {
    context->meter = std::make_unique<PowerMeter>(client, daemon->interval_seconds);
    context->daemon = static_cast<const DaemonInfo&>(*daemon);
    context->client = client;
  } else {
    context->meter = std::make_unique<PowerMeter>(*sysfs_root);
  }
  return context;
}

Context::~Context() {  // NOLINT(bugprone-exception-escape)
  // Their threads end first, so that the fork finds no lock held.
  leases.clear();
  meter.reset();
  if (!send_later || fork() != 0) return;
  setsid();
  close_all_but([](int /*fd*/) { return false; });
  pthread_sigmask(SIG_SETMASK, &signals.original_mask(), nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  const double deadline = steady_seconds() + to_seconds(kSendLaterSpan);
  while (!send_later() && steady_seconds() < deadline) std::this_thread::sleep_for(1s);
  _exit(0);
}

Status Context::take_lease(const GpuStatus& gpu, LeaseRequest request) {
  if (lease_scope.empty()) {
    const auto outer = environment(kLeaseScopeVariable);
    lease_scope = fmt::format("{}{:08x}", outer ? *outer + "/" : "", std::random_device()());
  }
  request.scope = lease_scope;
  auto lease = Lease::take(*client, gpu.id, std::move(request));
  if (!lease) return lease.error();
  leases.push_back(*std::move(lease));
  return {};
}

Status Context::hold_cap(const GpuStatus& gpu, const WattsSpec& watts, const std::string& holder, bool measuring) {
  if (auto taken = take_lease(gpu, {.watts = watts, .holder = holder, .measuring = measuring}); !taken) return taken;
  const PowerCap cap = leases.back()->power_cap();
  if (const std::string warning = cap.warning.sentence(); !warning.empty()) {
    tell(warning);
    const bool reached = cap.in_force && cap.source.kind == CapSource::Kind::lease;
    if (!reached) notes.push_back("--cap was not reached at the start: " + warning);
  }
  return {};
}

void Context::warn(const std::string& text) {
  tell(text);
  notes.push_back(text);
}

Status Context::set_caps(int watts) const {
  for (const auto& lease : leases) {
    if (auto set = lease->set_watts(watts); !set) return set;
  }
  return {};
}

std::optional<std::string> Context::lease_failure() const {
  for (const auto& lease : leases) {
    if (auto failure = lease->failure()) return failure;
  }
  return std::nullopt;
}

}  // namespace gpuwatt::measure
