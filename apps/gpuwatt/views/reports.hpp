#pragma once

// The reports of load, run and sweep.

#include "apps/gpuwatt/views/output.hpp"
#include "tools/measure/job/run.hpp"
#include "tools/measure/load/load.hpp"

namespace gpuwatt::cli {

std::string load_text(const measure::LoadReport& report, const Output& output);
std::string run_text(const measure::RunReport& report, const Output& output);
std::string sweep_text(const Sweep& sweep, const Output& output);

/// A row for each point, the repeat last.
std::string sweep_csv(const Sweep& sweep);

}  // namespace gpuwatt::cli
