#pragma once

// Works out which of the GPUs that several libraries list are one and the same. Pure functions.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectors/isolated/report.hpp"

namespace gpuwatt::wsl {

using isolated::ReportedGpu;

/// The first that lists a GPU decides its id. libdxcore comes first because the others cannot work without it.
enum Source : std::uint8_t { kDxcore, kHip, kRocdxg, kAmdsmi };
inline constexpr std::array kSources{kDxcore, kHip, kRocdxg, kAmdsmi};

template <typename T>
using PerSource = std::array<T, kSources.size()>;

struct JoinedGpu {
  /// The PCI address, or where that is unknown the name and a count among identical cards: "wsl-radeon-rx-7900-xtx-0".
  std::string id;
  ReportedGpu facts;                               ///< From all sources.
  PerSource<std::optional<std::size_t>> position;  ///< Its place in each source's list.
};

/// An entry that could be any of several GPUs is left out rather than guessed at.
std::vector<JoinedGpu> join(const PerSource<std::vector<ReportedGpu>>& lists);

struct MergedSample {
  Sample sample;
  std::map<std::string_view, Source> sources;  ///< By sensor name.
};

/// Takes each sensor from the best source that has it.
MergedSample merge(const PerSource<Sample>& samples);

}  // namespace gpuwatt::wsl
