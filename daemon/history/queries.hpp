#pragma once

// Series and energy, from the file and from what waits to be written.

#include "daemon/history/backlog.hpp"

namespace gpuwatt::store {

/// The history at one moment: every sample is either in the file or waiting, never both.
struct HistoryView {
  Database* database = nullptr;  ///< In a read transaction; null if the file is not open.
  Watermarks marks;
  Batch waiting;  ///< The samples of the queried range.
};

Result<Series> read_series(const HistoryView& view, const SeriesQuery& query);
/// `bounds` are two or more, in order.
std::vector<EnergyUse> read_energy(const HistoryView& view, const std::vector<WallTime>& bounds,
                                   const EnergyDetail& detail);

}  // namespace gpuwatt::store
