#pragma once

#include <vector>

#include "common/files.hpp"

namespace gpuwatt::measure {

/// Passes one of a job's output streams on to its destination, and gives this process a copy.
struct Tee {
  int destination = -1;
  bool is_terminal = false;  ///< Whether the job gets a pseudo-terminal, on which it does not buffer, or a pipe.
  Descriptor input;          ///< For the job to write to.
  Descriptor copy;           ///< A pipe with the same bytes. If nobody reads it, they are dropped.
  Descriptor errors;         ///< A pipe with the errno of the first write to the destination that failed, as one byte.
};

/// Opens the descriptors of each tee. The copying is done by a process of its own, which lives until the job's side is
/// closed, so the job and its output outlive this process however it ends.
Status open_tees(std::vector<Tee>& tees);

}  // namespace gpuwatt::measure
