#pragma once

#include "daemon/control/engine.hpp"
#include "daemon/control/requests.hpp"

namespace gpuwatt {

struct RequestContext {
  Engine& engine;
  std::string actor;
  Instant now;
  std::vector<std::size_t> cards;  ///< Those that the request may wake and write to.

  void announce(EventType type, const std::string& gpu, Reason reason) const {
    engine.recorder().announce(make_event(now, type, gpu, std::move(reason), actor));
  }
};

/// What a request comes to. The RequestQueue saves the edits, and calls `on_saved` only if that worked.
struct Change {
  Answer answer;
  std::vector<IntentStore::Edit> edits;
  std::function<void()> on_saved;
  std::vector<CardKey> ends_leases;
};

// Each checks a request, and changes nothing. Its cards are reserved, and have just been read if they could be.
Change prepare(const SetCap& request, const RequestContext& context);
Change prepare(const ResetCap& request, const RequestContext& context);
Change prepare(const HoldLease& request, const RequestContext& context);
Change prepare(const EndLease& request, const RequestContext& context);
Change prepare(const SetClock& request, const RequestContext& context);
Change prepare(const ResetClock& request, const RequestContext& context);
Change prepare(const SetPolicy& request, const RequestContext& context);
Change prepare(const RemovePolicy& request, const RequestContext& context);

inline Change refuse(Fault fault, Reason reason) {
  return {{Refusal{{fault, std::move(reason)}}}};
}

}  // namespace gpuwatt
