#pragma once

#include "protocol/events.hpp"
#include "protocol/jobs.hpp"

namespace gpuwatt {

/// The event of this type for a job, with its name, its length until it ended or else until `now`, and its energy.
Event job_event(EventType type, const Job& job, WallTime now, std::string actor = "daemon");

}  // namespace gpuwatt
