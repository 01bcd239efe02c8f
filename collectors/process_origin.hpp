#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collectors/device.hpp"

namespace gpuwatt {

/// The job that the text of /proc/PID/cgroup shows, of either version: "slurm:4242", "pod:UID", "container:ID" with
/// twelve digits, or "unit:NAME". Empty for a login session, a desktop's application, and anything else.
std::string job_in_cgroup(std::string_view text);

/// Reads the process's cgroup and its ancestors, so keep the result. What it shares with the daemon is not a job.
ProcessOrigin origin_of(const CollectorOptions& options, int pid);

/// The user of the process in `folder`. In a rootless container, whose users have borrowed ids, it is the owner.
std::optional<std::int64_t> user_of(const std::string& folder);

}  // namespace gpuwatt
