#include "tools/measure/sweep/caps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace gpuwatt::measure {
namespace {

constexpr int kDefaultCapCount = 5;

Result<std::vector<int>> default_caps(const PowerCap& cap) {
  if (!cap.floor_watts || !cap.max_watts) {
    return Error{Fault::not_supported, "the card does not tell its range of caps"};
  }
  // Not up to the maximum: on many cards that is an overclock.
  const int usual = std::max(cap.default_watts.value_or(*cap.max_watts), cap.last_read_watts.value_or(0));
  const int high = std::min(usual, *cap.max_watts);
  const int low = *cap.floor_watts;
  if (high <= low) {
    return Error{Fault::not_supported, fmt::format("the card's cap cannot go under {} W, so there is nothing to "
                                                   "sweep; name higher caps with --caps",
                                                   low)};
  }
  std::set<int> caps{low, high};
  for (int step = 1; step < kDefaultCapCount - 1; ++step) {
    const double watts = std::lerp(low, high, static_cast<double>(step) / (kDefaultCapCount - 1));
    caps.insert(std::clamp(static_cast<int>(std::lround(watts / 5)) * 5, low, high));
  }
  return std::vector(caps.rbegin(), caps.rend());
}

/// The caps that all these cards accept.
PowerCap common_range(const std::vector<PowerCap>& caps) {
  PowerCap range = caps.front();
  for (const PowerCap& cap : caps) {
    range.takes_less = range.takes_less && cap.takes_less;
    for (const auto end : {&PowerCap::min_watts, &PowerCap::floor_watts}) range.*end = std::max(range.*end, cap.*end);
    for (const auto end : {&PowerCap::max_watts, &PowerCap::default_watts, &PowerCap::last_read_watts}) {
      range.*end = std::min(range.*end, cap.*end);
    }
  }
  return range;
}

/// The lowest ceiling that holds a leased card under `watts`.
std::optional<CapLimit> binding_policy(const Context& context, int watts) {
  std::optional<CapLimit> lowest;
  for (const auto& lease : context.leases) {
    const PowerCap cap = lease->power_cap();
    if (cap.source.kind != CapSource::Kind::policy || cap.target_watts.value_or(watts) >= watts) continue;
    watts = *cap.target_watts;
    lowest = {cap.source, watts};
  }
  return lowest;
}

std::string override_advice(const Client& client, const std::string& policy) {
  const auto reply = client.policy(policy);
  if (!reply) return {};
  return reply->type == PolicyType::thermal || reply->type == PolicyType::budget
             ? "; nothing sets a policy on heat or supply aside"
             : "; --override-policies sets it aside while the sweep runs";
}

/// Default caps are chosen again, under the ceiling. Those that were asked for stay, since the policy may let go.
Result<std::vector<int>> heed_policy(Context& context, const CapLimit& limit, std::vector<int> caps, bool asked_for) {
  std::vector<int> ruled_out;
  std::copy_if(caps.rbegin(), caps.rend(), std::back_inserter(ruled_out),
               [&](int watts) { return watts > limit.watts; });
  const auto text = fmt::format("policy {} holds the card at {} W, which rules out {} W", limit.source.policy,
                                limit.watts, fmt::join(ruled_out, ", "));
  const auto advice = override_advice(*context.client, limit.source.policy);
  if (asked_for) {
    const bool too_few = caps.size() - ruled_out.size() < 2;
    context.tell(fmt::format("{}{}{}", text, too_few ? " and leaves nothing to compare" : "", advice));
    return caps;
  }
  PowerCap range = leased_range(context);
  range.max_watts = limit.watts;
  auto lower = default_caps(range);
  if (!lower) return Error{Fault::conflict, fmt::format("{} and leaves nothing to compare{}", text, advice)};
  context.tell(text + advice);
  context.notes.push_back(fmt::format("The sweep stops at {} W, where {} held the card; a higher cap may be faster.",
                                      limit.watts, limit.source.text()));
  return lower;
}

}  // namespace

Result<std::vector<int>> choose_caps(const PowerCap& power_cap, const std::vector<int>& wanted) {
  if (wanted.empty()) return default_caps(power_cap);
  const int low = power_cap.takes_less ? 1 : power_cap.min_watts.value_or(0);
  const int high = power_cap.max_watts.value_or(wanted.front());
  for (const int watts : wanted) {
    if (watts >= low && watts <= high) continue;
    return Error{Fault::out_of_range, fmt::format("{} W is outside this card's range, {} to {} W", watts, low, high)};
  }
  return wanted;
}

PowerCap leased_range(const Context& context) {
  std::vector<PowerCap> caps;
  for (const auto& lease : context.leases) caps.push_back(lease->power_cap());
  return common_range(caps);
}

Result<std::vector<int>> prepare_sweep(Context& context, const std::vector<GpuStatus>& gpus,
                                       const std::vector<int>& wanted, bool override_policies) {
  std::vector<PowerCap> known;
  known.reserve(gpus.size());
  for (const GpuStatus& gpu : gpus) known.push_back(gpu.power_cap);
  // A card that has slept since the daemon started tells its range only once a lease has woken it.
  const PowerCap range = common_range(known);
  auto caps = range.max_watts ? choose_caps(range, wanted) : wanted;
  if (!caps) return caps;
  const auto watts = caps->empty() ? WattsSpec(NamedWatts::standard) : WattsSpec(caps->front());
  for (const GpuStatus& gpu : gpus) {
    const auto taken = context.take_lease(
        gpu, {.watts = watts, .holder = "gpuwatt sweep", .override_policies = override_policies, .measuring = true});
    if (!taken) return taken.error();
  }
  if (!range.max_watts) caps = choose_caps(leased_range(context), wanted);
  if (!caps) return caps;
  const auto limit = binding_policy(context, caps->front());
  return limit ? heed_policy(context, *limit, *caps, !wanted.empty()) : caps;
}

}  // namespace gpuwatt::measure
