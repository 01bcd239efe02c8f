#pragma once

// From what the daemon knows to what the API shows.

#include "daemon/control/snapshot.hpp"
#include "protocol/events.hpp"
#include "protocol/status.hpp"

namespace gpuwatt {

GpuStatus status_of(const GpuView& view);
GpuList gpus_of(const Snapshot& snapshot);
/// The card must have a lease.
LeaseStatus lease_of(const Lease& lease, const GpuView& view);

}  // namespace gpuwatt
