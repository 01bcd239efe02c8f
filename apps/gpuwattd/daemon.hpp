#pragma once

#include <memory>
#include <optional>

#include "api/http/server.hpp"
#include "api/routes/api.hpp"
#include "apps/gpuwattd/config.hpp"
#include "collectors/amdgpu/demo.hpp"

namespace gpuwatt {

/// Wires the parts together, and takes them down in order.
class Daemon {
 public:
  /// Returns once saved caps are on their way back to the cards and requests are being served.
  static Result<std::unique_ptr<Daemon>> start(Config config);

  /// A bad configuration leaves the running one in force, and shows in /healthz.
  void reload(const Result<Config>& loaded);

  /// Makes the token and reads the dated prices, if that failed before, as on a disk that was full.
  void retry_files();

  /// Calls `alive` on the server's thread, provided that the control thread is going round too. If it is not,
  /// the streams are told that nothing is known.
  void check_liveness(std::function<void()> alive);

  /// Returns false if a thread is stuck in a driver. The object must then not be destroyed.
  bool stop();

 private:
  explicit Daemon(Config config) : config_(std::move(config)) {}

  Status lock_state_dir();
  Result<std::vector<Listener>> open_listeners();
  Result<std::vector<std::shared_ptr<Collector>>> open_collectors();
  Status read_token(const std::string& path);
  void adopt(const Config& config);
  void set_problem(ProblemCode code, const Reason& reason);
  void on_round(const Snapshot& snapshot);
  void on_event(const Event& event);
  void log_cards() const;

  Config config_;
  ApiSettings api_settings_;
  Descriptor lock_;
  std::string socket_path_;
  std::unique_ptr<DemoCard> demo_;
  std::optional<notify::Notifier> notifier_;
  std::optional<History> history_;
  std::optional<PriceBook> prices_;
  std::optional<Controller> controller_;
  std::optional<Accounting> accounting_;
  std::optional<Api> api_;
  std::optional<Server> server_;
};

}  // namespace gpuwatt
