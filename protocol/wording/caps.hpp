#pragma once

// Of caps, clock limits, leases and the saved state.

#include "common/reason.hpp"

namespace gpuwatt::why {

GPUWATT_WORDING(lease_lapsed, "{holder} did not renew its lease", "a lease was not renewed");

}  // namespace gpuwatt::why
