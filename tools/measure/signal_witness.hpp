#pragma once

#include "common/files.hpp"

namespace gpuwatt::measure {

/// A process that does nothing but stand in this one's process group. The kernel does not say whether a signal was
/// sent to one process or to all of a group or a service, but only in the latter case does the witness get it too.
class SignalWitness {
 public:
  SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// Whether it has got this signal since it was last asked, or gets it in a moment.
  bool also_got(int signal) const;

 private:
  Descriptor socket_;
  pid_t pid_ = -1;
};

}  // namespace gpuwatt::measure
