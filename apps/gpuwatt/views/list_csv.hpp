#pragma once

// `events --csv` and `jobs --csv`.

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"

namespace gpuwatt::cli {

struct CsvList {
  const char* key;                   ///< Of the items in the daemon's document.
  std::vector<std::string> columns;  ///< Keys of an item, after the column "host".
  /// A page, as the daemon gives it for this query.
  std::function<Result<Json>(const Client&, const HostReport&, const ListQuery&)> page;
  /// Adds the columns that the daemon does not send.
  void (*complete)(Json& item, const HostReport&) = nullptr;
};

/// Writes all that --after, --before, --limit and the range leave, host after host and oldest first, as it arrives.
Result<int> export_list(const CsvList& list, const Arguments& arguments, Hosts& hosts, Output& output);

}  // namespace gpuwatt::cli
