#include "client/gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "common/table.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

bool is_called(const GpuStatus& gpu, std::string_view wanted) {
  const auto id = to_lower(gpu.id);
  const auto name = to_lower(wanted);
  return name == std::to_string(gpu.index) || name == id || "0000:" + name == id;
}

bool fits_need(const GpuStatus& gpu, GpuNeed need) {
  return !gpu.integrated && (need == GpuNeed::any || gpu.power_cap.settable);
}

/// One line a card, to follow an error's first line.
std::string list_choices(std::span<const GpuStatus> gpus, GpuNeed need) {
  Table table({{}, {}, {}, {}});
  for (const GpuStatus& gpu : gpus) {
    std::string remark = gpu.integrated ? "integrated" : "";
    if (need == GpuNeed::settable && !gpu.power_cap.settable) remark = gpu.power_cap.reason.sentence();
    table.add({std::to_string(gpu.index), gpu.id, gpu.name, remark});
  }
  auto text = "\n" + table.render(false, "  ");
  text.pop_back();
  return text;
}

}  // namespace

Result<GpuStatus> select_gpu(std::span<const GpuStatus> gpus, const std::optional<std::string>& wanted, GpuNeed need) {
  if (gpus.empty()) return Error{Fault::not_found, "the daemon sees no GPU; `gpuwatt doctor` says why"};
  const auto matches = [&](const GpuStatus& gpu) { return wanted ? is_called(gpu, *wanted) : fits_need(gpu, need); };
  const auto count = std::ranges::count_if(gpus, matches);
  if (count == 1) return *std::ranges::find_if(gpus, matches);
  const auto choices = list_choices(gpus, need);
  if (wanted) {
    return Error{Fault::not_found, fmt::format("there is no GPU {}; the cards are:{}", quote(*wanted), choices)};
  }
  if (count == 0 && need == GpuNeed::settable) {
    return Error{Fault::not_supported, "no discrete card has a cap that can be set:" + choices};
  }
  if (gpus.size() == 1) return gpus.front();
  return bad_input("several cards fit; choose with --gpu:" + choices);
}

Result<std::vector<GpuStatus>> select_gpus(std::span<const GpuStatus> gpus, std::span<const std::string> wanted,
                                           GpuNeed need) {
  std::vector<std::optional<std::string>> names;
  for (const std::string& name : wanted) {
    if (to_lower(name) != "all") {
      names.emplace_back(name);
      continue;
    }
    for (const GpuStatus& gpu : discrete_cards(gpus)) names.emplace_back(gpu.id);
  }
  if (names.empty()) names.emplace_back();
  std::vector<GpuStatus> chosen;
  for (const auto& name : names) {
    auto gpu = select_gpu(gpus, name, need);
    if (!gpu) return gpu.error();
    if (std::ranges::count(chosen, gpu->id, &GpuStatus::id) == 0) chosen.push_back(*std::move(gpu));
  }
  return chosen;
}

Result<std::string> select_gpu_ids(std::span<const GpuStatus> gpus, std::span<const std::string> wanted, GpuNeed need) {
  const auto chosen = select_gpus(gpus, wanted, need);
  if (!chosen) return chosen.error();
  std::string ids;
  for (const GpuStatus& gpu : *chosen) ids += (ids.empty() ? "" : ",") + gpu.id;
  return ids;
}

bool names_all_gpus(std::span<const std::string> wanted) {
  return wanted.size() == 1 && to_lower(wanted.front()) == "all";
}

Status keep_gpus(std::vector<GpuStatus>& gpus, std::span<const std::string> wanted) {
  if (wanted.empty() || names_all_gpus(wanted)) return {};
  auto chosen = select_gpus(gpus, wanted);
  if (!chosen) return chosen.error();
  gpus = *std::move(chosen);
  return {};
}

std::vector<GpuStatus> discrete_cards(std::span<const GpuStatus> gpus) {
  std::vector<GpuStatus> chosen(gpus.begin(), gpus.end());
  if (!std::ranges::all_of(gpus, &GpuStatus::integrated)) std::erase_if(chosen, std::mem_fn(&GpuStatus::integrated));
  return chosen;
}

std::string gpu_index(std::span<const GpuStatus> gpus, const std::string& id) {
  const auto gpu = std::ranges::find_if(gpus, [&](const GpuStatus& each) { return to_lower(each.id) == to_lower(id); });
  return gpu == gpus.end() ? id : std::to_string(gpu->index);
}

std::string gpu_label(const GpuStatus& gpu) {
  return fmt::format("GPU {} ({}{})", gpu.index, gpu.name, gpu.simulated ? ", simulated" : "");
}

}  // namespace gpuwatt
