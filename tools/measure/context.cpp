#include "tools/measure/context.hpp"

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

Status Context::hold_cap(const GpuStatus& gpu, const WattsSpec& watts, const std::string& holder) {
  auto lease = Lease::take(*client, gpu.id, watts, holder);
  if (!lease) return lease.error();
  const PowerCap cap = (*lease)->power_cap();
  if (const std::string warning = cap.warning.sentence(); !warning.empty()) {
    tell(warning);
    const bool reached = cap.in_force && cap.source.kind == CapSource::Kind::lease;
    if (!reached) notes.push_back("--cap was not reached at the start: " + warning);
  }
  leases.push_back(*std::move(lease));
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
