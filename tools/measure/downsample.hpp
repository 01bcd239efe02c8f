#pragma once

#include <cstddef>
#include <utility>

namespace gpuwatt::measure {

/// Bounds the memory of a job that runs for weeks. The entries have a `time` and running totals, so dropping some
/// loses detail but changes no sum. The first entry and the recent ones stay; those between are spaced evenly.
void downsample(auto& entries) {
  constexpr std::size_t kMax = 32768;
  constexpr std::size_t kRecent = 8192;
  if (entries.size() < kMax) return;
  const auto recent = entries.end() - kRecent;
  const double spacing = (recent->time - entries.front().time) / kRecent;
  auto kept = entries.begin();
  for (auto entry = kept + 1; entry != recent; ++entry) {
    if (entry->time > kept->time + spacing && ++kept != entry) *kept = std::move(*entry);
  }
  entries.erase(kept + 1, recent);
}

}  // namespace gpuwatt::measure
