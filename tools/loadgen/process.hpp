#pragma once

// The parent's side of tools/loadgen/child.hpp.

#include <functional>
#include <string>
#include <vector>

#include "tools/loadgen/child.hpp"

namespace gpuwatt::loadgen {

/// How long to wait for a child's next message.
struct Deadline {
  double seconds = 0;
  std::function<bool()> cancelled;
};

/// A runtime for a child to open: see kGeneratorChildFlag.
struct RuntimeSource {
  bool hip = false;
  std::vector<std::string> paths;
};

/// A runtime that has started and seen a GPU.
struct Installation : Inventory {
  RuntimeSource source;
};

/// Those of `sources` that work, in order, and at least one. If none does, the error is that of the first that exists,
/// or else Fault::not_found.
Result<std::vector<Installation>> find_installations(const std::vector<RuntimeSource>& sources,
                                                     const Deadline& deadline);

/// Runs the generator in a child, and passes on its progress until it fails or is cancelled. Returns why it ended,
/// with Fault::unavailable if the child could not be killed and so still holds the card.
Error run_generator(const RuntimeSource& source, ChildTask task, const Deadline& deadline,
                    const std::function<void(const Progress&)>& on_progress);

}  // namespace gpuwatt::loadgen
