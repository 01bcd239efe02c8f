#pragma once

#include <string>
#include <vector>

#include "tools/smi/columns.hpp"
#include "tools/smi/request.hpp"

namespace gpuwatt::smi {

/// The fields that the request's action prints.
Result<std::vector<QueryField>> fields_of(const Request& request);

/// The cards that -i names by index, UUID or PCI address, in its order. Empty if any of them is not there.
std::vector<const GpuStatus*> select_gpus(const std::vector<GpuStatus>& gpus, const std::vector<std::string>& ids);

/// Whether this is how an installer asks which build of torch to fetch: for the driver's version or the compute
/// capability, and for nothing that changes.
bool is_installer_query(const Request& request, const std::vector<QueryField>& fields);

/// All that one round prints, to be written at once. Only the `first` has the CSV header.
std::string render_batch(const Request& request, const std::vector<QueryField>& fields,
                         const std::vector<const GpuStatus*>& selected, std::size_t gpu_count, bool first);

/// What --help-query-gpu prints.
std::string describe_fields();

}  // namespace gpuwatt::smi
