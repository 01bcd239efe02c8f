#include "api/routes/privacy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"

namespace gpuwatt::privacy {
namespace {

constexpr const char* kDetailsWithheld = "the details need a token";

/// Their messages hold only figures, ids and the names of cards and policies.
constexpr std::array kPublicMessages{EventType::cap_pending,
                                     EventType::cap_cleared,
                                     EventType::cap_expired,
                                     EventType::cap_fitted,
                                     EventType::power_over_cap,
                                     EventType::policy_removed,
                                     EventType::budget_exceeded,
                                     EventType::gpu_found,
                                     EventType::gpu_recovered,
                                     EventType::job_started,
                                     EventType::job_ended,
                                     EventType::stalled,
                                     EventType::clock_step,
                                     EventType::overheating,
                                     EventType::cooled,
                                     EventType::clock_limit_set,
                                     EventType::clock_limit_reapplied,
                                     EventType::clock_limit_released,
                                     EventType::clock_limit_unreachable};

/// Leaves an object its numbers, flags and nulls, and the keys listed.
void keep_figures(Json& object, std::string_view keys) {
  Json kept = Json::object();
  for (auto& [key, value] : object.items()) {
    if ((value.is_primitive() && !value.is_string()) || lists_key(keys, key)) kept[key] = std::move(value);
  }
  object = std::move(kept);
}

}  // namespace

bool lists_key(std::string_view keys, std::string_view key) {
  return !keys.empty() && std::ranges::count(split(keys, ' '), key) > 0;
}

bool is_public_actor(std::string_view actor) {
  return lists_key("daemon user token policy", actor) || actor.starts_with("policy:");
}

void reword(PowerCap& cap) {
  if (!cap.settable || cap.reason.wording()) return;  // The reason is then why no cap can be set.
  if (cap.source.kind == CapSource::Kind::lease) cap.reason = "leased";
  if (cap.source.kind == CapSource::Kind::policy) cap.reason = "its conditions hold";
}

void reword(PolicyState& state) {
  if (state.reason.wording()) return;
  state.reason =
      !state.reachable ? "it cannot be met" : (state.active ? "its conditions hold" : "it does not apply now");
}

void reword(Event& event) {
  if (!is_public_actor(event.actor)) event.actor = event.actor.substr(0, event.actor.find(':'));
  if (event.reason.wording() || std::ranges::count(kPublicMessages, event.type) > 0) return;
  std::string message(name_of(event.type));
  std::ranges::replace(message, '_', ' ');
  if (event.new_watts) message += fmt::format(": {} W", *event.new_watts);
  event.reason = message;
}

void reword(Problem& problem) {
  if (!problem.reason.wording()) problem.reason = fmt::format("{}: {}", problem.code, kDetailsWithheld);
}

// What is wrong with a request quotes only that request. What is wrong with the daemon may name its files.
void reword(ErrorReply& error) {
  if (error.status >= 500 && !error.reason.wording()) error.reason = kDetailsWithheld;
}

void withhold_from_sweep(Json& sweep) {
  keep_figures(sweep, "time gpu gpus gpu_name architecture kernels matrix_kernel unit points repeat notes failures");
  if (sweep.value("repeat", Json()).is_object()) keep_figures(sweep["repeat"], "limited_by");
  // That there are warnings is public. What they say may name another's program.
  for (const char* key : {"notes", "failures"}) {
    if (sweep.contains(key)) sweep[key] = std::vector<std::string>(sweep[key].size(), "(private)");
  }
  for (Json& point : sweep["points"]) keep_figures(point, "limited_by");
}

}  // namespace gpuwatt::privacy
