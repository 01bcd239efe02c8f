#include "apps/gpuwattd/all_clears.hpp"

#include <algorithm>
#include <map>

#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kAllClearPeriod = 1s;
constexpr int kEventsToLookBack = 1000;

/// The all-clears for warnings that were the last word on their card before `start_id`, and still are.
Result<std::vector<Event>> owed_all_clears(const History& history, std::int64_t start_id) {
  using enum EventType;
  const auto events = history.events({.page = {.limit = kEventsToLookBack},
                                      .types = {overheating, cooled, gpu_unresponsive, gpu_gone, gpu_recovered}});
  if (!events) return events.error();
  std::map<std::pair<std::string, EventType>, const Event*> last_words;
  for (const Event& event : *events)
    last_words[{event.gpu, event.type == overheating || event.type == cooled ? cooled : gpu_recovered}] = &event;
  std::vector<Event> owed;
  for (const auto& [key, event] : last_words) {
    if (event->id >= start_id || event->type == key.second) continue;
    Reason reason = key.second == cooled ? why::no_longer_overheating() : why::found_working_again();
    owed.push_back({.type = key.second,
                    .gpu = event->gpu,
                    .actor = "daemon",
                    .reason = std::move(reason).about(event->reason.subject())});
  }
  return owed;
}

}  // namespace

Worker::Repeated clear_earlier_warnings(const History& history, Controller& controller, std::int64_t start_id) {
  return [&history, &controller, start_id,
          owed = std::optional<std::vector<Event>>()]() mutable -> std::optional<Duration> {
    // The snapshot comes first: a card that it shows has had this run's warnings already.
    const auto snapshot = controller.snapshot();
    const auto is_well = [&](const Event& event) {
      const auto view = snapshot->find_gpu(event.gpu);
      return view && (*view)->state != GpuState::unresponsive && (*view)->state != GpuState::gone;
    };
    if (owed && std::ranges::none_of(*owed, is_well)) return kAllClearPeriod;
    auto current = owed_all_clears(history, start_id);
    if (!current) return 1min;
    for (Event& event : *current) {
      event.time = Instant::now().wall;
      if (is_well(event)) controller.announce(event);
    }
    std::erase_if(*current, is_well);
    owed = *std::move(current);
    return owed->empty() ? std::nullopt : std::optional(kAllClearPeriod);
  };
}

}  // namespace gpuwatt
