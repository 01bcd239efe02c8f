#include "daemon/control/snapshot.hpp"

#include "common/text.hpp"

namespace gpuwatt {

Snapshot Snapshot::outdated() const {
  const std::string why = "the daemon's control loop has stalled, so nothing is read or enforced";
  Snapshot unknown = *this;
  unknown.is_outdated = true;
  for (GpuView& view : unknown.gpus) {
    view.state = GpuState::unresponsive;
    view.trouble = why;
    view.sampled.reset();
    view.sample = {};
    view.processes.clear();
    view.cap.watts.reset();
    view.cap.in_force = view.clock.holding = false;
    if (auto& limit = view.cap.clock_limit) limit = {limit->mhz, limit->method};
  }
  for (PolicyReply& policy : unknown.policies) policy.status = {.reason = why};
  unknown.problems.push_back({ProblemCode::control_stalled, why});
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
  return Error{Fault::not_found, fmt::format("there is no GPU {}: {}", quote(name),
                                             gpus.empty() ? "none was found, and `gpuwatt doctor` says why"
                                                          : "use an index or id of " + known)};
}

}  // namespace gpuwatt
