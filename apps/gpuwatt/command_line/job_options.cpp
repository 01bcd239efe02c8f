#include "apps/gpuwatt/command_line/job_options.hpp"

#include <fmt/format.h>

#include "apps/gpuwatt/command_line/options.hpp"
#include "client/gpus.hpp"
#include "common/text.hpp"
#include "tools/measure/job/process.hpp"
#include "tools/measure/job/visible_gpus.hpp"

namespace gpuwatt::cli {

Option job_gpus_option() {
  return gpus_option("by default those of HIP_VISIBLE_DEVICES and its like");
}

Result<std::vector<GpuStatus>> select_job_gpus(const Arguments& arguments, measure::Context& context, bool sets_caps) {
  const auto gpus = context.meter->gpus();
  if (gpus.empty()) return Error{Fault::not_found, "found no GPU to measure; `gpuwatt doctor` says why"};
  if (arguments.has("--gpu")) return select_gpus(gpus, arguments.list("--gpu"));
  const auto visible = measure::visible_gpus(gpus, measure::gpu_variables(arguments.trailing()));
  if (visible && !visible->empty()) return sets_caps ? discrete_cards(*visible) : *visible;

  auto chosen = discrete_cards(measure::accessible_gpus(gpus));
  const std::string cause = visible ? "nothing says which cards the job uses" : visible.error().message();
  if (sets_caps && chosen.size() > 1) {
    const auto gpu = select_gpu(chosen, std::nullopt, GpuNeed::settable);
    if (!gpu) return Error{gpu.error().fault, (visible ? "" : cause + ", and ") + gpu.error().message()};
    chosen = {*gpu};
  }
  if (chosen.size() > 1) {
    context.warn(fmt::format("All {} cards are metered, since {}: set HIP_VISIBLE_DEVICES, or choose with --gpu.",
                             chosen.size(), cause));
  } else if (!visible) {
    context.warn(fmt::format("{} is taken for the job's card, although {}.", gpu_label(chosen.front()), cause));
  }
  return chosen;
}

Result<std::string> read_job_name(const Arguments& arguments) {
  constexpr std::size_t kMaxNameBytes = 64;
  const auto name = arguments.value("--name");
  if (!name)
    return measure::job_name(arguments.trailing().empty() ? std::vector{arguments.value("--follow").value_or("server")}
                                                          : arguments.trailing());
  if (trim(*name).empty() || name->size() > kMaxNameBytes || printable(*name) != *name) {
    return bad_input(fmt::format("--name takes one line of text, of at most {} bytes", kMaxNameBytes));
  }
  return std::string(trim(*name));
}

}  // namespace gpuwatt::cli
