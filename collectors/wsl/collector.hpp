#pragma once

#include <memory>

#include "collectors/device.hpp"

namespace gpuwatt {

/// The "hip" collector, the "wsl" collector, or both feeding the same GPUs. Each library runs in a child process,
/// which the first scan starts.
std::shared_ptr<Collector> make_wsl_collector(const CollectorOptions& options, bool hip, bool wsl);

}  // namespace gpuwatt
