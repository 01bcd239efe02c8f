#pragma once

#include "client/address.hpp"
#include "tools/measure/progress/counter.hpp"
#include "tools/measure/stoppable_thread.hpp"
#include "tools/measure/workload.hpp"

namespace gpuwatt::measure {

/// A Prometheus counter, and the page that has it.
struct CounterSource {
  static Result<CounterSource> make(const std::string& url, const std::string& metric);

  /// Reads it into `log` until asked to stop.
  void scrape(ProgressLog& log, const StopToken& stop);

  DaemonAddress address;
  CounterReader reader;
};

/// A server that is already running, known only by its counter.
std::unique_ptr<Workload> watch_counter(const CounterSource& counter, const std::string& unit);

}  // namespace gpuwatt::measure
