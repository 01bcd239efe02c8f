#include "tools/measure/lease.hpp"

#include <mutex>

namespace gpuwatt::measure {
namespace {

constexpr double kLeaseSeconds = 10;
constexpr double kRenewEverySeconds = 1;

}  // namespace

struct Lease::Shared {
  Shared(Client daemon, std::string gpu, LeaseRequest first)
      : client(std::move(daemon)), gpu_id(std::move(gpu)), request(std::move(first)) {}

  std::mutex call_mutex;  // Held through each call to the daemon. Guards this group.
  Client client;
  std::string gpu_id;
  LeaseRequest request;
  std::string id;
  WallTime daemon_started;
  Duration renewed{};  // On the clock that goes on through a suspend, as the daemon's deadline does.

  std::mutex result_mutex;  // Guards this group, so that its readers never wait for the daemon.
  PowerCap power_cap;
  std::optional<std::string> failure;

  WallTime ask_daemon_started() const {
    const auto daemon = client.daemon_info();
    return daemon ? daemon->started : daemon_started;
  }

  Status store(const Result<ApiReply<LeaseStatus>>& reply, Duration asked) {
    if (!reply) return reply.error();
    renewed = asked;
    request.watts = reply->watts;
    id = reply->id;
    const std::lock_guard lock(result_mutex);
    power_cap = reply->power_cap;
    return {};
  }

  Status acquire() {
    const auto started = ask_daemon_started();
    const auto asked = Instant::now().uptime;
    auto status = store(client.take_lease(gpu_id, request), asked);
    if (status) daemon_started = started;
    return status;
  }

  Status renew(const LeaseRequest& change) {
    const auto asked = Instant::now().uptime;
    auto status = store(client.renew_lease(id, change), asked);
    if (status || status.error().fault != Fault::not_found) return status;
    const bool lapsed = to_seconds(Instant::now().uptime - renewed) > kLeaseSeconds - kRenewEverySeconds;
    if (lapsed || ask_daemon_started() != daemon_started) {
      if (change.watts) request.watts = change.watts;
      status = acquire();
      if (status || status.error().fault != Fault::leased) return status;
    } else {
      status = Error{Fault::conflict, "the lease on the cap was ended by someone else"};
    }
    const std::lock_guard lock(result_mutex);
    failure = status.error().message();
    return status;
  }
};

Result<std::unique_ptr<Lease>> Lease::take(const Client& client, const std::string& gpu_id, const WattsSpec& watts,
                                           const std::string& holder, bool override_policies) {
  auto shared = std::make_shared<Shared>(client, gpu_id, LeaseRequest{watts, kLeaseSeconds, holder, override_policies});
  if (auto taken = shared->acquire(); !taken) return taken.error();
  return std::make_unique<Lease>(std::move(shared));
}

Lease::Lease(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {
  renewer_.emplace(kLeaseSeconds, [lease = shared_](const StopToken& stop) {
    // A renewal that fails for any other reason is tried again: the daemon may be restarting.
    for (bool held = true; held && stop.sleep(kRenewEverySeconds);) {
      const std::lock_guard lock(lease->call_mutex);
      static_cast<void>(lease->renew({}));
      held = !lease->failure;
    }
  });
}

Lease::~Lease() {  // NOLINT(bugprone-exception-escape)
  renewer_.reset();
  // If the daemon does not answer, the lease lapses by itself.
  if (const std::unique_lock lock(shared_->call_mutex, std::try_to_lock); lock) {
    static_cast<void>(shared_->client.end_lease(shared_->id));
  }
}

Status Lease::set_watts(int watts) {
  const std::lock_guard lock(shared_->call_mutex);
  return shared_->renew({.watts = watts});
}

PowerCap Lease::power_cap() const {
  const std::lock_guard lock(shared_->result_mutex);
  return shared_->power_cap;
}

std::optional<std::string> Lease::failure() const {
  const std::lock_guard lock(shared_->result_mutex);
  return shared_->failure;
}

}  // namespace gpuwatt::measure
