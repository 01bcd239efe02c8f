#pragma once

#include <memory>
#include <mutex>

#include "daemon/control/worker.hpp"
#include "daemon/tuning/curves.hpp"
#include "protocol/status.hpp"

namespace gpuwatt {

/// The curves, in memory and in a file of their own, so that they outlive a history that is lost. For any thread.
class CurveBook {
 public:
  /// Reads the file. One that is damaged is moved aside, and one of a newer format is never written.
  explicit CurveBook(std::string path);

  std::shared_ptr<const tuning::CurveSet> curves() const;
  std::vector<Problem> problems() const;

  /// Returns at once. The curve is saved behind it.
  void learn(Curve curve);
  /// These are saved on return, or have changed nothing.
  Status add(Curve curve);
  Status remove(std::int64_t id);
  /// Before the daemon waits for its workers.
  void close() { worker_.reset(); }

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::unique_ptr<Worker> worker_ = std::make_unique<Worker>("curves", false);
};

}  // namespace gpuwatt
