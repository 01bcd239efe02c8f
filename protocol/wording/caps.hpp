#pragma once

// Of caps, clock limits, leases and the saved state.

#include "common/reason.hpp"

namespace gpuwatt::why {

GPUWATT_WORDING(lease_lapsed, "{holder} did not renew its lease", "a lease was not renewed");
GPUWATT_WORDING(lease_lost, "that lease has lapsed, or the daemon has restarted: take a new one");
GPUWATT_WORDING(lease_ended_by_hand, "the lease on the cap was ended by someone else");

}  // namespace gpuwatt::why
