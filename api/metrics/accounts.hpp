#pragma once

#include "api/metrics/exposition.hpp"
#include "daemon/accounting/accountant.hpp"

namespace gpuwatt {

/// Describes the counters of energy and cost by user and by job.
void add_accounts(Exposition& page, const EnergyCounters& by_user, const EnergyCounters& by_job);

/// Describes the counters of what the caps saved.
void add_savings(Exposition& page, const SavingCounters& savings);

}  // namespace gpuwatt
