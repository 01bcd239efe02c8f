#include "daemon/control/snapshot.hpp"

#include "common/text.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {

Snapshot Snapshot::outdated() const {
  const Reason stalled = why::control_stalled();
  Snapshot unknown = *this;
  unknown.is_outdated = true;
  for (GpuView& view : unknown.gpus) {
    view.state = GpuState::unresponsive;
    view.trouble = stalled;
    view.sampled.reset();
    view.sample = {};
    view.working.reset();
    view.processes.clear();
    view.cap.watts.reset();
    view.cap.in_force = view.clock.holding = false;
    if (auto& limit = view.cap.clock_limit) limit = {limit->mhz, limit->method};
  }
  for (PolicyReply& policy : unknown.policies) policy.status = {.reason = stalled};
  unknown.problems.push_back({ProblemCode::control_stalled, stalled});
  return unknown;
}

Result<const GpuView*> Snapshot::find_gpu(std::string_view name) const {
  const std::string lower = to_lower(name);
  for (const GpuView& view : gpus) {
    if (lower == to_lower(view.gpu->id) || name == std::to_string(view.index)) return &view;
  }
  std::string known;
  for (const GpuView& view : gpus)
    known += fmt::format("{}{} ({})", known.empty() ? "" : ", ", view.index, view.gpu->id);
  return Error{Fault::not_found, gpus.empty() ? why::no_gpu_at_all(quote(name)) : why::no_such_gpu(quote(name), known)};
}

}  // namespace gpuwatt
