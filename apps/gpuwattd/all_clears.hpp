#pragma once

#include "daemon/control/controller.hpp"
#include "daemon/control/worker.hpp"

namespace gpuwatt {

/// The engine clears only the warnings that it gave. This clears those that an earlier run left standing for a card,
/// once the card is well. `start_id` is the id of this run's first event.
Worker::Repeated clear_earlier_warnings(const History& history, Controller& controller, std::int64_t start_id);

}  // namespace gpuwatt
