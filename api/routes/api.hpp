#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "api/http/access.hpp"
#include "api/metrics/metrics.hpp"
#include "api/routes/disk_queue.hpp"
#include "daemon/accounting/accounting.hpp"
#include "daemon/control/controller.hpp"
#include "daemon/notify/notifier.hpp"

namespace gpuwatt {

struct ApiSettings {
  AccessRules access;
  ControlSettings control;
  bool demo = false;
  std::optional<double> price_per_kwh;
  std::string currency;
  std::optional<WallTime> certificate_ends;
  std::vector<std::string> restart_needed;
  std::vector<Problem> problems;  ///< With the configuration or the token.
};

/// The routes, and what they share.
class Api {
 public:
  Api(Controller& controller, History& history, Accounting& accounting, const notify::Notifier& notifier,
      ApiSettings settings);

  /// For the server's thread.
  Handled handle(const HttpRequest& request);

  void reconfigure(ApiSettings settings);
  /// Takes no more queries. Worker::wait_for_all waits for those under way.
  void close();

  /// Whole server-sent events.
  static std::string gpus_message(const Snapshot& snapshot, bool sees_names);
  static std::string event_message(const Event& event, bool sees_names);

  /// Answers from the thread that reads the database, so that a long query delays no cap, sample, scrape or save.
  Handled query(DiskQueue::Work work) { return queries_.submit(std::move(work)); }
  /// Answers from the thread that saves jobs and sweeps.
  Handled save(DiskQueue::Work work) { return saves_.submit(std::move(work)); }
  /// Answers once the control thread has seen the request through.
  Handled change(Request request, std::function<HttpResponse(const Answer&, const Snapshot&)> respond);

  std::shared_ptr<const ApiSettings> settings() const;
  std::vector<Problem> problems(const Snapshot& snapshot) const;

  Controller& controller;
  History& history;
  Accounting& accounting;
  const notify::Notifier& notifier;
  MetricsPage metrics;
  const WallTime started = Instant::now().wall;

 private:
  Handled route(const HttpRequest& request);

  mutable std::mutex settings_mutex_;
  std::shared_ptr<const ApiSettings> settings_;
  DiskQueue queries_{"queries", DiskQueue::Abandoned::drop};
  DiskQueue saves_{"saves", DiskQueue::Abandoned::run};
};

}  // namespace gpuwatt
