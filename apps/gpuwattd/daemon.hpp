#pragma once

#include <memory>
#include <optional>
#include <set>

#include "api/http/server.hpp"
#include "api/routes/api.hpp"
#include "apps/gpuwattd/config.hpp"
#include "apps/gpuwattd/state_lock.hpp"
#include "collectors/amdgpu/demo.hpp"

namespace gpuwatt {

/// Wires the parts together, and takes them down in order.
class Daemon {
 public:
  /// Returns once saved caps are on their way back to the cards and requests are being served. The caps come first: a
  /// token, a certificate or a port that cannot be had is a problem in /healthz, and what it guards stays closed.
  static Result<std::unique_ptr<Daemon>> start(Config config);

  /// A bad configuration leaves the running one in force, and shows in /healthz.
  void reload(const Result<Config>& loaded);

  /// Tries again what could not be had before, as on a disk that was full or not yet mounted.
  void retry();

  /// Calls `alive` on the server's thread, provided that the control thread is going round too. If it is not,
  /// the streams are told that nothing is known.
  void check_liveness(std::function<void()> alive);

  /// Returns false if a thread is stuck in a driver. The object must then not be destroyed.
  bool stop();

 private:
  explicit Daemon(Config config) : config_(config), loaded_(std::move(config)) {}

  Result<std::vector<std::shared_ptr<Collector>>> open_collectors();
  Status claim_socket();
  void start_control(std::vector<std::shared_ptr<Collector>> collectors);
  Status read_token(const Config& config);
  void read_named_tokens();
  void read_certificate();
  Status open_listeners();
  void adopt(const Config& config);
  void configure_prices();
  void set_problem(ProblemCode code, const Reason& reason);
  bool has_problem(ProblemCode code) const;
  std::int64_t announce(Event event);
  void on_round(const Snapshot& snapshot);
  void on_event(const Event& event);
  void log_cards() const;

  const Config config_;  // As at the start.
  Config loaded_;        // As at the last reload.
  ApiSettings api_settings_;
  StateLock lock_;
  std::optional<Listener> socket_;  // Until the server takes it.
  std::string socket_path_;
  std::set<std::string> listening_;  // By the keys of the addresses.
  std::unique_ptr<DemoCard> demo_;
  std::optional<notify::Notifier> notifier_;
  std::optional<History> history_;
  std::optional<PriceBook> prices_;
  std::optional<Controller> controller_;
  std::optional<Accounting> accounting_;
  std::optional<Api> api_;
  std::optional<Server> server_;
  std::optional<Worker> all_clears_;
};

}  // namespace gpuwatt
