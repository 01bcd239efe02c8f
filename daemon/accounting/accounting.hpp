#pragma once

#include <atomic>
#include <mutex>

#include "daemon/accounting/accountant.hpp"
#include "daemon/accounting/curve_book.hpp"
#include "daemon/accounting/job_registry.hpp"
#include "daemon/accounting/window_meter.hpp"
#include "daemon/control/worker.hpp"
#include "daemon/tuning/savings.hpp"
#include "daemon/work/job_watch.hpp"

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
  Accounting(History& history, Controller& controller, PriceBook& its_prices, const AccountingSettings& settings);
  ~Accounting();

  /// At a reload.
  void reconfigure(const AccountingSettings& settings);
  /// For the control thread, with each sample and after each round of them.
  void on_sample(const std::shared_ptr<const Gpu>& gpu, SampleRecord record, const work::CardWork& work);
  void on_round(const Snapshot& snapshot);
  /// After the last sample, and before the history's last commit.
  void close();

  PriceBook& prices;
  JobRegistry jobs;
  Accountant accountant;
  CurveBook curves;
  const std::shared_ptr<WindowMeter> meter;  ///< Shared with the cards' threads.

 private:
  std::optional<Saving> saving_of(const Gpu& gpu, const SampleRecord& record, const work::CardWork& work);
  void save(bool stopping);
  void wait_for_saves();

  History& history_;
  Controller& controller_;
  const std::string path_;  ///< Of the file with the running jobs.
  const Duration interval_;
  tuning::SavingsMeter savings_;

  std::mutex mutex_;  ///< Never held while the disk is used.
  work::JobWatch watch_;
  Duration saved_at_{};
  std::uint64_t saved_generation_ = 0;

  std::atomic<bool> save_waits_ = false;
  std::string saved_text_;
  Worker saver_{"jobs", false};
};

}  // namespace gpuwatt
