#include "tools/smi/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/format.hpp"
#include "common/table.hpp"
#include "common/text.hpp"

namespace gpuwatt::smi {
namespace {

bool answers_to(const GpuStatus& gpu, const std::string& id) {
  const auto wanted = to_lower(id);
  const auto address = to_lower(listed_bus_id(gpu));
  const bool is_address = wanted.size() >= 7 && address.ends_with(wanted);
  return is_address || wanted == std::to_string(gpu.index) || wanted == to_lower(listed_uuid(gpu));
}

std::string rows_as_json(const std::vector<QueryField>& fields, const std::vector<Row>& rows, const char* key) {
  Json list = Json::array();
  for (const auto& row : rows) {
    Json& object = list.emplace_back(Json::object());
    for (const auto& field : fields) {
      const auto value = field.read(row);
      Json& cell = object[field.name];
      if (const auto* text = std::get_if<std::string>(&value)) cell = *text;
      if (const auto* number = std::get_if<double>(&value)) {
        cell = field.unit == "W" ? Json(*number) : Json(std::llround(*number));
      }
    }
  }
  return dump_json({{key, list}}) + "\n";
}

/// What `make` gives for each field.
template <typename T = std::string>
std::vector<T> for_fields(const std::vector<QueryField>& fields, const auto& make) {
  std::vector<T> made;
  std::ranges::transform(fields, std::back_inserter(made), make);
  return made;
}

std::string rows_as_table(const std::vector<QueryField>& fields, const std::vector<Row>& rows) {
  Table table(for_fields<TableColumn>(fields, [](const QueryField& field) {
    return TableColumn{field.name, field.name == "name" ? Align::left : Align::right};
  }));
  for (const auto& row : rows) table.add(for_fields<Cell>(fields, [&](auto& field) { return field.text(row, true); }));
  return table.render(false);
}

std::string csv_title(const QueryField& field) {
  return field.unit.empty() ? field.name : fmt::format("{} [{}]", field.name, field.unit);
}

}  // namespace

Result<std::vector<QueryField>> fields_of(const Request& request) {
  switch (request.action) {
    case Request::Action::query_gpus:
      return choose_fields(gpu_fields(), request.fields);
    case Request::Action::query_processes:
      return choose_fields(process_fields(), request.fields);
    case Request::Action::list:
      return choose_fields(gpu_fields(), {"index", "name", "uuid"});
    default:
      return choose_fields(gpu_fields(), {"index", "name", "utilization.gpu", "temperature.gpu", "power.draw",
                                          "power.limit", "memory.used", "memory.total"});
  }
}

std::vector<const GpuStatus*> select_gpus(const std::vector<GpuStatus>& gpus, const std::vector<std::string>& ids) {
  std::vector<const GpuStatus*> selected;
  if (ids.empty())
    std::ranges::transform(gpus, std::back_inserter(selected), [](const GpuStatus& gpu) { return &gpu; });
  for (const auto& id : ids) {
    const auto gpu = std::ranges::find_if(gpus, [&](const GpuStatus& candidate) { return answers_to(candidate, id); });
    if (gpu == gpus.end()) return {};
    selected.push_back(&*gpu);
  }
  return selected;
}

bool is_installer_query(const Request& request, const std::vector<QueryField>& fields) {
  const auto picks_build = [](const QueryField& field) {
    return field.name == "driver_version" || field.name == "compute_cap";
  };
  const auto describes_card = [&](const QueryField& field) {
    return picks_build(field) || field.name == "name" || field.name == "memory.total";
  };
  return !request.loop && std::ranges::any_of(fields, picks_build) && std::ranges::all_of(fields, describes_card);
}

std::string render_batch(const Request& request, const std::vector<QueryField>& fields,
                         const std::vector<const GpuStatus*>& selected, std::size_t gpu_count, bool first) {
  const bool of_processes = request.action == Request::Action::query_processes;
  const auto now = Instant::now().wall;
  std::vector<Row> rows;
  for (const auto* gpu : selected) {
    if (of_processes) {
      for (const auto& process : gpu->processes) rows.push_back({*gpu, &process, gpu_count, now});
    } else {
      rows.push_back({*gpu, nullptr, gpu_count, now});
    }
  }
  if (request.value("--json")) return rows_as_json(fields, rows, of_processes ? "processes" : "gpus");
  if (request.action == Request::Action::overview) return rows_as_table(fields, rows);

  const bool listing = request.action == Request::Action::list;
  std::string text = first && request.header && !listing ? join(for_fields(fields, csv_title), ", ") + "\n" : "";
  for (const auto& row : rows) {
    text += listing
                ? fmt::format("GPU {}: {} (UUID: {})\n", row.gpu.index, listed_name(row.gpu), listed_uuid(row.gpu))
                : join(for_fields(fields, [&](auto& field) { return field.text(row, request.units); }), ", ") + "\n";
  }
  return text;
}

std::string describe_fields() {
  std::string text = "List of valid properties to query for the switch \"--query-gpu\":\n";
  for (const auto& field : gpu_fields()) {
    text += fmt::format("\n\"{}\"{}\n", field.name, field.alias.empty() ? "" : fmt::format(" or \"{}\"", field.alias));
    if (field.value == nullptr) {
      text += "Accepted, but always [N/A].\n";
    } else if (!field.unit.empty()) {
      text += fmt::format("In {}.\n", field.unit);
    }
  }
  return text;
}

}  // namespace gpuwatt::smi
