#pragma once

#include "apps/gpuwatt/views/output.hpp"
#include "client/fleet.hpp"

namespace gpuwatt::cli {

/// The live view, of reports from read_activity(). Its charts are as high as `rows` allow, but with many cards it has
/// more lines than that. They may be wider than `columns`.
std::vector<std::string> top_view(const std::vector<HostReport>& reports, std::size_t columns, std::size_t rows,
                                  const Output& output);

}  // namespace gpuwatt::cli
