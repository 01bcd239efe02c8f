#include "api/routes/privacy.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace gpuwatt::privacy {
namespace {

constexpr const char* kDetailsWithheld = "the details need a token";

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
  return lists_key("daemon outside user token policy", actor) || actor.starts_with("policy:");
}

void reword(Event& event) {
  if (!is_public_actor(event.actor)) event.actor = event.actor.substr(0, event.actor.find(':'));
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
