#include "tools/slurm/cards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "client/gpus.hpp"
#include "common/environment.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/measure/job/visible_gpus.hpp"
#include "tools/slurm/node.hpp"
#include "tools/slurm/slurm_text.hpp"

namespace gpuwatt::slurm {
namespace {

/// Slurm hands its number to the job's runtime, which counts integrated GPUs too. Slurm seldom does.
Result<GpuStatus> card_by_runtime_number(const std::vector<GpuStatus>& gpus, std::int64_t number) {
  const auto visible = measure::visible_gpus(
      gpus, {{"CUDA_VISIBLE_DEVICES", std::to_string(number)}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}});
  if (!visible) return visible.error();
  const auto rank = [](const GpuStatus& gpu) { return gpu.runtime_index.value_or(gpu.index); };
  const auto counted_first = [&](const GpuStatus& gpu) {
    return gpu.integrated && rank(gpu) <= rank(visible->front());
  };
  if (std::ranges::any_of(gpus, counted_first)) return bad_input("Slurm may or may not count the integrated GPU");
  return visible->front();
}

/// Slurm counts only the GPUs in its gres.conf, and need not go in PCI order, so its numbers are not the daemon's.
Result<GpuStatus> card_of_slurm_gpu(const std::vector<GpuStatus>& gpus, const std::vector<std::string>& files,
                                    std::int64_t number) {
  const std::string file = number < std::ssize(files) ? files[number] : "";
  std::error_code ignored;
  const auto node = std::filesystem::weakly_canonical(file, ignored);
  for (const GpuStatus& gpu : gpus) {
    if (std::ranges::count(measure::device_nodes(gpu), node.string()) > 0 ||
        (!file.empty() &&
         path_exists(fmt::format("/sys/bus/pci/devices/{}/drm/{}/dev", gpu.id, node.filename().string())))) {
      return gpu;
    }
  }
  if (file.starts_with("/dev/dri/") || file.starts_with("/dev/nvidia")) return bad_input(file + " is no card's file");
  if (number == 0 && std::ranges::count(gpus, false, &GpuStatus::integrated) == 1)
    return *std::ranges::find(gpus, false, &GpuStatus::integrated);
  return card_by_runtime_number(gpus, number);
}

}  // namespace

Result<std::vector<GpuStatus>> job_cards(const std::vector<GpuStatus>& gpus, std::string_view numbers,
                                         const std::vector<std::string>& listed) {
  const bool under_slurmd = environment("SLURMD_NODENAME").has_value();
  const std::string listing = under_slurmd ? gres_listing() : "";
  const auto files = slurm_gpu_files(listing);
  const bool unlisted = under_slurmd && files && files->empty();
  if (shares_gpus(listing) || (unlisted && shares_gpus(node_record()))) {
    return bad_input("jobs share the GPUs of this node, so none may cap them");
  }
  const auto unknown = [](std::string_view why) {
    return bad_input(fmt::format("cannot tell which cards the job has: {}; list them with --cards", why));
  };
  if (listed.empty() && !files) return unknown(files.error().message());
  if (listed.empty() && unlisted && std::ranges::count(gpus, false, &GpuStatus::integrated) > 1) {
    return unknown("`slurmd -G` lists none");
  }
  std::vector<GpuStatus> cards;
  for (const auto text : split(numbers, ',')) {
    const std::int64_t number = parse_integer(text).value_or(-1);
    if (number < 0 || (!listed.empty() && number >= std::ssize(listed)))
      return unknown("none is known as Slurm's GPU " + quote(text));
    const auto card = listed.empty() ? card_of_slurm_gpu(gpus, *files, number) : select_gpu(gpus, listed[number]);
    if (!card) return unknown(card.error().message());
    cards.push_back(*card);
  }
  return cards;
}

}  // namespace gpuwatt::slurm
