#pragma once

// Of policies.

#include "common/reason.hpp"

namespace gpuwatt::why {

GPUWATT_WORDING(policy_expired, "policy {policy:public} has ended, and is removed");
GPUWATT_WORDING(budget_exceeded, "the cards of policy {policy:public} may draw more than its {watts} W");

}  // namespace gpuwatt::why
