#pragma once

#include "apps/gpuwatt/command_line/command.hpp"
#include "tools/measure/context.hpp"

namespace gpuwatt::cli {

Option job_gpus_option();

/// The cards of --gpu, or else those that the job's environment shows it. Where neither says, it takes all discrete
/// cards and warns. A command that `sets_caps` does not guess: it takes the only card that fits, or fails.
Result<std::vector<GpuStatus>> select_job_gpus(const Arguments& arguments, measure::Context& context, bool sets_caps);

/// --name, or else the name of the command's program or of the log of --follow.
Result<std::string> read_job_name(const Arguments& arguments);

}  // namespace gpuwatt::cli
