#pragma once

#include "daemon/accounting/accountant.hpp"
#include "daemon/accounting/job_registry.hpp"
#include "daemon/accounting/window_meter.hpp"

namespace gpuwatt {

struct AccountingSettings {
  std::string state_dir;
  Duration interval = 1s;
  bool under_wsl = false;
  Duration long_job = 10min;
  Duration idle_after = 10min;
};

/// What the daemon makes of its samples: who used the energy, in which jobs, and over any recent window.
class Accounting {
 public:
  Accounting(History& history, Controller& controller, PriceBook& its_prices, const AccountingSettings& settings)
      : prices(its_prices),
        jobs(history, controller),
        accountant(prices, jobs, settings.under_wsl),
        meter(std::make_shared<WindowMeter>(settings.interval)),
        history_(history),
        controller_(controller) {}

  /// At a reload.
  void reconfigure(const AccountingSettings& /*settings*/) {}
  /// For the control thread, with each sample and after each round of them.
  void on_sample(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& record, const work::CardWork& /*work*/) {
    history_.append(gpu, record, accountant.add(*gpu, record, *controller_.snapshot()));
  }
  void on_round(const Snapshot& /*snapshot*/) {}
  /// After the last sample, and before the history's last commit.
  void close() {}

  PriceBook& prices;
  JobRegistry jobs;
  Accountant accountant;
  const std::shared_ptr<WindowMeter> meter;  ///< Shared with the cards' threads.

 private:
  History& history_;
  Controller& controller_;
};

}  // namespace gpuwatt
