#include "collectors/wsl/join.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <list>

#include "common/text.hpp"
#include "protocol/sensors.hpp"

namespace gpuwatt::wsl {
namespace {

/// "AMD Radeon(TM) 8060S Graphics" becomes "radeon-8060s-graphics".
std::string slug_of(const std::string& name) {
  auto words = to_lower(name);
  std::ranges::replace_if(
      words, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
  std::string slug;
  for (const auto word : split(words, ' ')) {
    if (word.empty() || word == "amd" || word == "tm" || word == "r") continue;
    slug.append(slug.empty() ? "" : "-").append(word);
  }
  return slug;
}

bool known_and_equal(const std::string& a, const std::string& b) {
  return !a.empty() && a == b;
}

bool known_to_differ(const ReportedGpu& a, const ReportedGpu& b) {
  const auto differ = [](const std::string& x, const std::string& y) { return !x.empty() && !y.empty() && x != y; };
  return differ(a.pci_address, b.pci_address) || differ(a.model, b.model);
}

bool about_the_same_vram(const ReportedGpu& a, const ReportedGpu& b) {
  const auto first = a.sample.vram_total_bytes;
  const auto second = b.sample.vram_total_bytes;
  return first && second && std::abs(*first - *second) < *first / 10;
}

/// Ways to tell that two entries are one GPU, surest first. Identical cards that match only by the last three are
/// paired in order, since all of these libraries keep the order of Windows' adapter list.
using MatchRule = bool (*)(const ReportedGpu&, const ReportedGpu&);
constexpr std::array<MatchRule, 5> kMatchRules{
    [](const ReportedGpu& a, const ReportedGpu& b) { return known_and_equal(a.luid, b.luid); },
    [](const ReportedGpu& a, const ReportedGpu& b) { return known_and_equal(a.pci_address, b.pci_address); },
    [](const ReportedGpu& a, const ReportedGpu& b) {
      return !known_to_differ(a, b) && known_and_equal(slug_of(a.name), slug_of(b.name));
    },
    [](const ReportedGpu& a, const ReportedGpu& b) {
      return !known_to_differ(a, b) && known_and_equal(a.model, b.model);
    },
    [](const ReportedGpu& a, const ReportedGpu& b) { return !known_to_differ(a, b) && about_the_same_vram(a, b); },
};

/// An address that two GPUs share identifies neither.
std::vector<ReportedGpu> without_shared_addresses(const std::vector<ReportedGpu>& list) {
  auto cleaned = list;
  for (auto& entry : cleaned) {
    if (std::ranges::count(list, entry.pci_address, &ReportedGpu::pci_address) > 1) entry.pci_address.clear();
  }
  return cleaned;
}

/// Takes what a later source adds. The id stays, so that it does not depend on which sources are up.
void merge_into(JoinedGpu& gpu, Source source, std::size_t position, const ReportedGpu& entry) {
  gpu.position[source] = position;
  for (const auto text : {&ReportedGpu::name, &ReportedGpu::model, &ReportedGpu::pci_address, &ReportedGpu::luid,
                          &ReportedGpu::uuid, &ReportedGpu::architecture, &ReportedGpu::driver_version}) {
    if ((gpu.facts.*text).empty()) gpu.facts.*text = entry.*text;
  }
  if (!gpu.facts.compute_units) gpu.facts.compute_units = entry.compute_units;
  if (gpu.facts.sample == Sample{}) gpu.facts.sample = entry.sample;
  gpu.facts.integrated |= entry.integrated;
  if (gpu.id.empty()) gpu.id = entry.pci_address;
  if (gpu.id.empty() && !(entry.name + entry.model).empty()) {
    gpu.id = "wsl-" + slug_of(entry.name.empty() ? entry.model : entry.name);
  }
}

void add_source(std::vector<JoinedGpu>& gpus, Source source, const std::vector<ReportedGpu>& list) {
  std::list<std::size_t> unplaced;
  for (std::size_t position = 0; position < list.size(); ++position) unplaced.push_back(position);

  for (const auto matches : kMatchRules) {
    unplaced.remove_if([&](std::size_t position) {
      const auto match = std::ranges::find_if(
          gpus, [&](const JoinedGpu& gpu) { return !gpu.position[source] && matches(gpu.facts, list[position]); });
      if (match != gpus.end()) merge_into(*match, source, position, list[position]);
      return match != gpus.end();
    });
  }
  for (const auto position : unplaced) {
    const auto could_be = [&](const JoinedGpu& gpu) {
      return !gpu.position[source] && !known_to_differ(gpu.facts, list[position]);
    };
    const auto candidates = std::ranges::count_if(gpus, could_be);
    const bool any_named = std::ranges::any_of(gpus, [&](const auto& gpu) { return could_be(gpu) && !gpu.id.empty(); });
    if (candidates == 1 && unplaced.size() == 1) {
      merge_into(*std::ranges::find_if(gpus, could_be), source, position, list[position]);
    } else if (!any_named) {
      merge_into(gpus.emplace_back(), source, position, list[position]);
    }
  }
}

}  // namespace

std::vector<JoinedGpu> join(const PerSource<std::vector<ReportedGpu>>& lists) {
  std::vector<JoinedGpu> gpus;
  for (const auto source : kSources) add_source(gpus, source, without_shared_addresses(lists[source]));
  // An adapter that would not say what it is, and that ROCm does not claim, may be another vendor's.
  std::erase_if(gpus, [](const JoinedGpu& gpu) { return gpu.id.empty(); });

  std::map<std::string, int> alike;
  for (auto& gpu : gpus) {
    if (gpu.id.starts_with("wsl-")) gpu.id = fmt::format("{}-{}", gpu.id, alike[gpu.id]++);
  }
  return gpus;
}

MergedSample merge(const PerSource<Sample>& samples) {
  MergedSample merged;
  for (const Sensor& sensor : kSensors) {
    // The firmware's own load figure beats one worked out from the Windows scheduler's running times. HIP is last,
    // since its VRAM may be one process's.
    const bool is_load = &sensor == &sensor_named("busy_percent");
    for (const Source source :
         is_load ? std::array{kAmdsmi, kRocdxg, kDxcore, kHip} : std::array{kDxcore, kAmdsmi, kRocdxg, kHip}) {
      if (!sensor.set(merged.sample, sensor.get(samples[source]))) continue;
      merged.sources.emplace(sensor.name, source);
      break;
    }
  }
  return merged;
}

}  // namespace gpuwatt::wsl
