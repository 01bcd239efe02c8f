#pragma once

#include <string>

#include "common/files.hpp"

namespace gpuwatt::slurm {

/// A file that says that a run of a job has asked for a cap, and has not ended. A job that is requeued keeps its id, so
/// an epilog that waits for the daemon needs this to leave the next run's cap alone. The epilog script looks for it
/// too.
class CapMark {
 public:
  explicit CapMark(const std::string& job_id);

  /// Also waits for a release that began before.
  void set() const;
  void clear() const;
  bool is_set() const;
  /// While the result is open, set() does not return. Hold it from is_set() to the end of a release.
  Descriptor hold() const;

 private:
  Descriptor lock(int operation) const;

  std::string folder_;
  std::string path_;
};

}  // namespace gpuwatt::slurm
