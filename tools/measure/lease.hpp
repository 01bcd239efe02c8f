#pragma once

#include <memory>

#include "client/client.hpp"
#include "protocol/caps.hpp"
#include "tools/measure/stoppable_thread.hpp"

namespace gpuwatt::measure {

/// A cap that holds while this object lives, and for at most 10 s after this process is killed.
///
/// One that is lost, as in a restart of the daemon, is asked for until it is back. One that somebody ended on purpose,
/// as with `gpuwatt cap --reset`, stays ended.
class Lease {
 public:
  static Result<std::unique_ptr<Lease>> take(const Client& client, const std::string& gpu_id, LeaseRequest request);

  struct Shared;
  explicit Lease(std::shared_ptr<Shared> shared);
  ~Lease();  // NOLINT(bugprone-exception-escape): the client's JSON calls are those that do not throw

  Status set_watts(int watts);

  /// The card's cap as of the latest renewal.
  PowerCap power_cap() const;

  /// Whether the card has been without it for a while.
  bool was_lost() const;

  /// Why the lease is gone for good.
  std::optional<std::string> failure() const;

 private:
  std::shared_ptr<Shared> shared_;
  std::optional<StoppableThread> renewer_;
};

}  // namespace gpuwatt::measure
