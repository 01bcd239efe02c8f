#pragma once

// Choosing and naming the GPUs that a daemon lists.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "protocol/status.hpp"

namespace gpuwatt {

/// Which card is meant when the user names none.
enum class GpuNeed {
  any,       ///< The only discrete card, or else the only card.
  settable,  ///< The only discrete card whose cap can be set.
};

/// Picks by index or id ("03:00.0" will do for "0000:03:00.0"). Without `wanted` it takes the only card that fits;
/// among several, the error lists them. A card that is named need not fit.
Result<GpuStatus> select_gpu(std::span<const GpuStatus> gpus, const std::optional<std::string>& wanted,
                             GpuNeed need = GpuNeed::any);

/// The cards that `wanted` names, each once and in its order; "all" stands for discrete_cards(). Without a name it is
/// select_gpu().
Result<std::vector<GpuStatus>> select_gpus(std::span<const GpuStatus> gpus, std::span<const std::string> wanted,
                                           GpuNeed need = GpuNeed::any);

/// The same as ids with commas between, as the API takes them.
Result<std::string> select_gpu_ids(std::span<const GpuStatus> gpus, std::span<const std::string> wanted,
                                   GpuNeed need = GpuNeed::any);

bool names_all_gpus(std::span<const std::string> wanted);

/// For a report: without a name, or with "all", every card stays.
Status keep_gpus(std::vector<GpuStatus>& gpus, std::span<const std::string> wanted);

/// The discrete cards, or all if there is none.
std::vector<GpuStatus> discrete_cards(std::span<const GpuStatus> gpus);

/// The index of the card that has this id, as text; the id itself if the card is no longer there.
std::string gpu_index(std::span<const GpuStatus> gpus, const std::string& id);

/// "GPU 0 (AMD Radeon AI PRO R9700)", with "simulated" added where it is.
std::string gpu_label(const GpuStatus& gpu);

}  // namespace gpuwatt
