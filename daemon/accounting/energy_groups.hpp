#pragma once

// The users, programs or jobs of an energy report. They are summed and ranked in a scratch database, so that a year
// of jobs takes no more memory than a day's.

#include <map>

#include "daemon/accounting/priced_energy.hpp"
#include "daemon/history/account.hpp"
#include "daemon/history/sqlite.hpp"

namespace gpuwatt {

class EnergyGroups {
 public:
  /// Named groups beyond the `limit` largest are summed as `other`.
  EnergyGroups(std::size_t limit, bool by_period);

  void add(const GroupKey& group, std::size_t period, const PricedEnergy& energy, bool estimated);
  /// Ends the adding. Each group's periods are made from these.
  void rank(std::vector<PeriodEnergy> periods);
  /// The named groups from the largest down, and then the other kinds. After the last there are none.
  Result<std::vector<EnergyGroup>> next(std::size_t count);

 private:
  struct Sums {
    bool estimated = false;
    std::map<std::size_t, PricedEnergy> periods;
  };

  void flush();
  bool at_kind(GroupKind kind) const;
  /// Adds the rows of one group to `sums`.
  GroupKey read_group(Sums& sums);
  EnergyGroup finished(const GroupKey& group, const Sums& sums) const;

  std::size_t named_left_;
  const bool by_period_;
  std::vector<PeriodEnergy> periods_;
  std::map<GroupKey, Sums> recent_;
  std::size_t recent_parts_ = 0;
  Sums other_;
  store::Database scratch_;
  std::optional<store::Statement> rows_;
  bool has_row_ = false;
};

}  // namespace gpuwatt
