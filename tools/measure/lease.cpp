#include "tools/measure/lease.hpp"

#include <mutex>

#include "protocol/wording/caps.hpp"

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

  std::mutex result_mutex;  // Guards this group, so that its readers never wait for the daemon.
  PowerCap power_cap;
  bool was_lost = false;
  std::optional<std::string> failure;

  Status store(const Result<ApiReply<LeaseStatus>>& reply) {
    if (!reply) return reply.error();
    request.watts = reply->watts;
    id = reply->id;
    const std::lock_guard lock(result_mutex);
    power_cap = reply->power_cap;
    return {};
  }

  Status renew(const LeaseRequest& change) {
    if (failure) return Error{Fault::conflict, *failure};
    auto status = store(client.renew_lease(id, change));
    if (status || status.error().fault != Fault::not_found) return status;
    {
      const std::lock_guard lock(result_mutex);
      if (status.error().reason.is(why::lease_ended_by_hand)) {
        failure = status.error().message();
        return Error{Fault::conflict, *failure};
      }
      was_lost = true;
    }
    LeaseRequest again = request;
    if (change.watts) again.watts = change.watts;
    return store(client.take_lease(gpu_id, again));
  }
};

Result<std::unique_ptr<Lease>> Lease::take(const Client& client, const std::string& gpu_id, LeaseRequest request) {
  request.ttl_seconds = kLeaseSeconds;
  auto shared = std::make_shared<Shared>(client, gpu_id, request);
  if (auto taken = shared->store(client.take_lease(gpu_id, request)); !taken) return taken.error();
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

bool Lease::was_lost() const {
  const std::lock_guard lock(shared_->result_mutex);
  return shared_->was_lost;
}

std::optional<std::string> Lease::failure() const {
  const std::lock_guard lock(shared_->result_mutex);
  return shared_->failure;
}

}  // namespace gpuwatt::measure
