#pragma once

// One question to several daemons.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/client.hpp"

namespace gpuwatt {

/// What one daemon answered. There can be both a `document` and an `error`, when some cards failed and some did not.
struct HostReport {  // NOLINT(bugprone-exception-escape): it misreads the constructor of a null Json.
  std::string host;  ///< Empty unless several hosts were named.
  Json document;     ///< What --json shows.
  DaemonInfo daemon;
  std::vector<GpuStatus> gpus;
  std::vector<CollectorStatus> collectors;
  std::vector<Problem> problems;
  std::vector<TuningStatus> tuning;
  std::vector<CapResult> results;  ///< Of a change of caps.
  std::optional<Error> error;

  bool changed() const { return document.contains("changed") && document["changed"] == true; }
};

class Fleet {
 public:
  /// Gets a report that has the daemon and its cards, may add to it, and gives its document.
  using Question = std::function<Result<Json>(const Client&, HostReport&)>;

  Fleet(const std::vector<ClientConfig>& daemons, bool several, std::function<void(std::string_view)> warn);

  /// Whether reports go by host.
  bool several() const { return several_; }
  const std::vector<std::unique_ptr<Client>>& clients() const { return clients_; }

  /// Asks the daemons in parallel, and reports in the order of clients(). A daemon that goes by two of the names is
  /// kept under the first, with a warning.
  std::vector<HostReport> ask_each_once(const Question& question);
  /// A further question, for those of its reports that have no error yet.
  void ask_again(std::vector<HostReport>& reports, const Question& question) const;

 private:
  std::vector<std::unique_ptr<Client>> clients_;
  bool several_;
  std::function<void(std::string_view)> warn_;
};

/// Those that failed.
std::vector<std::string> missing_hosts(const std::vector<HostReport>& reports);

}  // namespace gpuwatt
