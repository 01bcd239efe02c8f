#pragma once

// Of policies.

#include "common/reason.hpp"

namespace gpuwatt::why {

GPUWATT_WORDING(policy_expired, "policy {policy:public} has ended, and is removed");

}  // namespace gpuwatt::why
