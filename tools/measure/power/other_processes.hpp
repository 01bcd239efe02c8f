#pragma once

#include <map>
#include <set>
#include <vector>

#include "protocol/gpu.hpp"

namespace gpuwatt::measure {

/// Tells the measured workload's processes from those that share its GPUs. Those known to hold little VRAM, as a
/// desktop's do, are ignored.
///
/// Normally the workload descends from this process. If no process on the GPUs ever does, as in a container or with
/// --follow, the first new one to be seen is taken for it, with its process group; of several, that with the most VRAM.
class OtherProcesses {
 public:
  /// `before` were on the GPUs before the workload started.
  explicit OtherProcesses(const std::vector<Process>& before);

  /// Call it while the workload runs. Returns whether one of `processes` is the workload's.
  bool observe(const std::vector<Process>& processes);

  /// The workload's, as Process::program() gives it; empty if none of its processes was seen.
  std::string program() const;

  /// A sentence, if any were seen.
  std::optional<std::string> note() const;

 private:
  struct Seen {
    std::string label;
    std::string program;
    int group;
    bool descendant;
  };

  bool is_ours(const Seen& process) const;

  std::set<int> before_;
  std::map<int, Seen> seen_;
  bool has_descendant_ = false;
  std::optional<int> assumed_group_;
};

}  // namespace gpuwatt::measure
