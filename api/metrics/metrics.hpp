#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/metrics/exposition.hpp"
#include "daemon/accounting/accountant.hpp"
#include "daemon/control/snapshot.hpp"

namespace gpuwatt {

/// What /metrics tells besides the snapshot.
struct DaemonFigures {
  WallTime started;
  std::vector<Problem> problems;
  std::int64_t storage_bytes = 0;
  std::optional<double> price_per_kwh;
  std::string currency;
  std::vector<LiveJob> jobs;
  bool with_names = false;
  std::optional<WallTime> certificate_ends;
  bool restart_needed = false;

  bool operator==(const DaemonFigures&) const = default;
};

/// Renders Prometheus text on demand, and keeps it until something changes. Belongs to one thread.
class MetricsPage {
 public:
  std::shared_ptr<const std::string> render(std::shared_ptr<const Snapshot> snapshot, DaemonFigures figures,
                                            Accountant& accountant);

 private:
  std::shared_ptr<const Snapshot> snapshot_;
  DaemonFigures figures_;
  Exposition exposition_;
  std::shared_ptr<const std::string> text_;
};

}  // namespace gpuwatt
