#pragma once

#include <vector>

#include "common/files.hpp"

namespace gpuwatt::measure {

/// Passes one of a job's output streams on to its destination, and gives this process a copy.
struct Tee {
  Descriptor terminal;  ///< For the job to write to. It is a terminal so that the job does not buffer.
  Descriptor copy;      ///< A pipe with the same bytes. If nobody reads it, they are dropped.
};

/// Makes a tee for each destination. The copying is done by a process of its own, which lives until the job's side is
/// closed, so the job and its output outlive this process however it ends.
Result<std::vector<Tee>> open_tees(const std::vector<int>& destinations);

}  // namespace gpuwatt::measure
