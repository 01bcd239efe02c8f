#pragma once

#include <memory>

#include "daemon/history/records.hpp"
#include "daemon/work/card_work.hpp"

namespace gpuwatt {

/// Takes samples and events, for the history, the log and the API's stream.
class Recorder {
 public:
  virtual ~Recorder() = default;
  virtual void record(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& sample,
                      const work::CardWork& work) = 0;
  virtual void announce(Event event) = 0;
  virtual void move(std::vector<GpuMove> moves) = 0;
};

inline Event make_event(Instant now, EventType type, std::string gpu, Reason reason, std::string actor = "daemon") {
  return {0, now.wall, type, std::move(gpu), std::move(actor), std::move(reason)};
}

}  // namespace gpuwatt
