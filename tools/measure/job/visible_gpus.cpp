#include "tools/measure/job/visible_gpus.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt::measure {
namespace {

constexpr const char* kRocrDevices = "ROCR_VISIBLE_DEVICES";
constexpr const char* kHipDevices = "HIP_VISIBLE_DEVICES";
constexpr const char* kCudaDevices = "CUDA_VISIBLE_DEVICES";
constexpr const char* kCudaOrder = "CUDA_DEVICE_ORDER";

/// Each runtime reads its list in its own way.
enum class ListReader {
  rocr,  ///< Ignores spaces and case, reads numbers as C does, and stops at a repeat.
  hip,   ///< Strips quotes, takes the first UUID that fits, stops at a space or a leading zero, and skips a repeat.
  cuda,  ///< Ignores spaces, and offers nothing if there is a repeat.
};

std::optional<std::int64_t> position_of(std::string_view entry, ListReader reader) {
  if (reader == ListReader::rocr) {
    const std::string text(entry);
    char* end = nullptr;
    const auto position = std::strtol(text.c_str(), &end, 0);
    return !text.empty() && *end == '\0' ? std::optional(position) : std::nullopt;
  }
  if (reader == ListReader::hip && entry.size() > 1 && entry.starts_with('0')) return std::nullopt;
  return entry.find_first_not_of("0123456789") == std::string_view::npos ? parse_integer(entry) : std::nullopt;
}

/// By its position, or by a start of its UUID.
const GpuStatus* find_entry(std::string_view entry, const std::vector<GpuStatus>& cards, ListReader reader) {
  constexpr std::string_view kUuidPrefix = "GPU-";
  if (reader != ListReader::hip) entry = trim(entry);
  if (const auto position = position_of(entry, reader))
    return *position >= 0 && *position < std::ssize(cards) ? &cards[*position] : nullptr;
  const auto matches = [&](const GpuStatus& gpu) {
    return reader == ListReader::rocr ? to_lower(gpu.uuid).starts_with(to_lower(entry)) : gpu.uuid.starts_with(entry);
  };
  const auto first = std::ranges::find_if(cards, matches);
  if (first == cards.end() || entry.size() < kUuidPrefix.size()) return nullptr;
  const bool unique = entry.size() > kUuidPrefix.size() && std::ranges::count_if(cards, matches) == 1;
  return unique || reader == ListReader::hip ? &*first : nullptr;
}

std::string_view unquoted(std::string_view text) {
  const auto quoted = trim(text);
  return quoted.size() > 1 && quoted.starts_with('"') && quoted.ends_with('"') ? quoted.substr(1, quoted.size() - 2)
                                                                               : text;
}

/// A list ends at its first invalid entry.
std::vector<GpuStatus> filter_by(const Variables& variables, const char* name, const std::vector<GpuStatus>& cards,
                                 ListReader reader) {
  if (!variables.contains(name)) return cards;
  std::vector<GpuStatus> found;
  const std::string_view list = variables.at(name);
  for (const auto entry : split(reader == ListReader::hip ? unquoted(list) : list, ',')) {
    const GpuStatus* card = find_entry(entry, cards, reader);
    const bool repeated = card != nullptr && std::ranges::count(found, card->id, &GpuStatus::id) > 0;
    if (repeated && reader == ListReader::cuda) return {};
    if (card == nullptr || (repeated && reader == ListReader::rocr)) break;
    if (!repeated) found.push_back(*card);
  }
  return found;
}

Result<Vendor> vendor_of_job(const std::vector<GpuStatus>& gpus, const Variables& variables) {
  const auto has = [&](Vendor vendor) {
    return std::ranges::any_of(gpus, [&](const GpuStatus& gpu) { return gpu.vendor == vendor && !gpu.integrated; });
  };
  if (!has(Vendor::nvidia)) return Vendor::amd;
  if (!has(Vendor::amd)) return Vendor::nvidia;
  if (!variables.contains(kCudaDevices)) return Vendor::amd;
  return bad_input(fmt::format("{} may mean either the AMD or the NVIDIA cards", kCudaDevices));
}

Status sort_as_runtime(std::vector<GpuStatus>& gpus) {
  if (std::ranges::none_of(gpus, [](const GpuStatus& gpu) { return gpu.runtime_index.has_value(); })) return {};
  std::erase_if(gpus, [](const GpuStatus& gpu) { return !gpu.runtime_index; });
  std::ranges::sort(gpus, {}, &GpuStatus::runtime_index);
  for (int position = 0; position < std::ssize(gpus); ++position) {
    if (gpus[position].runtime_index != position)
      return bad_input("the runtime's numbers are not one for each card, as with partitions");
  }
  return {};
}

bool cuda_order_is_known(const std::vector<GpuStatus>& gpus, const Variables& variables) {
  return !variables.contains(kCudaDevices) || variables.at(kCudaDevices).starts_with("GPU-") ||
         (variables.contains(kCudaOrder) && variables.at(kCudaOrder) == "PCI_BUS_ID") ||
         std::ranges::adjacent_find(gpus, std::not_equal_to(), &GpuStatus::name) == gpus.end();
}

}  // namespace

Variables gpu_variables(const std::vector<std::string>& command) {
  const bool by_env = !command.empty() && command.front() == "env";
  Variables variables;
  for (const std::string name : {kRocrDevices, kHipDevices, kCudaDevices, kCudaOrder}) {
    // An empty value counts: it hides every card.
    if (const char* value = std::getenv(name.c_str())) variables[name] = value;
    for (std::size_t i = 1; by_env && i < command.size() && command[i].find('=') != std::string::npos; ++i) {
      if (command[i].starts_with(name + "=")) variables[name] = command[i].substr(name.size() + 1);
    }
  }
  return variables;
}

std::vector<std::string> device_nodes(const GpuStatus& gpu) {
  std::vector<std::string> nodes;
  if (gpu.vendor != Vendor::nvidia) {
    for (const auto& name : list_folder("/sys/bus/pci/devices/" + gpu.pci_address + "/drm")) {
      if (name.starts_with("renderD")) nodes.push_back("/dev/dri/" + name);
    }
  } else if (const auto text = read_file("/proc/driver/nvidia/gpus/" + gpu.pci_address + "/information")) {
    for (const auto line : split(*text, '\n')) {
      if (line.starts_with("Device Minor:")) nodes.push_back(fmt::format("/dev/nvidia{}", trim(split(line, ':')[1])));
    }
  }
  return nodes;
}

std::vector<GpuStatus> accessible_gpus(std::vector<GpuStatus> gpus) {
  const auto hidden = [](const GpuStatus& gpu) {
    // Opening the node would wake the card.
    return std::ranges::any_of(device_nodes(gpu),
                               [](const std::string& node) { return access(node.c_str(), R_OK | W_OK) != 0; });
  };
  if (!std::ranges::all_of(gpus, hidden)) std::erase_if(gpus, hidden);
  return gpus;
}

Result<std::vector<GpuStatus>> visible_gpus(std::vector<GpuStatus> gpus, const Variables& variables) {
  if (variables.size() == variables.count(kCudaOrder)) return std::vector<GpuStatus>();
  const auto vendor = vendor_of_job(gpus, variables);
  if (!vendor) return vendor.error();
  std::erase_if(gpus, [&](const GpuStatus& gpu) { return gpu.vendor != *vendor; });
  if (const auto sorted = sort_as_runtime(gpus); !sorted) return sorted.error();
  gpus = accessible_gpus(std::move(gpus));
  if (*vendor == Vendor::nvidia) {
    if (!cuda_order_is_known(gpus, variables))
      return bad_input(fmt::format("CUDA numbers unlike cards by their speed unless {}=PCI_BUS_ID", kCudaOrder));
    gpus = filter_by(variables, kCudaDevices, gpus, ListReader::cuda);
  } else {
    gpus = filter_by(variables, kRocrDevices, gpus, ListReader::rocr);
    gpus = filter_by(variables, variables.contains(kHipDevices) ? kHipDevices : kCudaDevices, gpus, ListReader::hip);
  }
  if (!gpus.empty()) return gpus;
  std::string given;
  for (const auto& [name, value] : variables) given += fmt::format(" {}={}", name, quote(value));
  return bad_input("no card is visible with" + given);
}

}  // namespace gpuwatt::measure
