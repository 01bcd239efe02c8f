#pragma once

#include <span>

#include "api/metrics/exposition.hpp"
#include "daemon/accounting/job_registry.hpp"

namespace gpuwatt {

/// Describes whether each card works, and who holds it.
void add_work(Exposition& page, const Snapshot& snapshot, bool with_names);

/// Describes the running jobs.
void add_jobs(Exposition& page, std::span<const LiveJob> jobs, bool with_names);

}  // namespace gpuwatt
