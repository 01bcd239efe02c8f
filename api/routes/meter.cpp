// The energy of recent windows, for the Python package.

#include <fmt/format.h>

#include <algorithm>

#include "api/routes/routes.hpp"

namespace gpuwatt::routes {
namespace {

constexpr std::size_t kMaxWindowCards = 1024;  // Over all the windows of a request.
constexpr double kMaxClockSeconds = 1e10;

Result<WindowRequest> read_window(const Json& window) {
  Fields fields(window, {"gpus", "start_seconds", "end_seconds", "fast"});
  fields.require({"gpus", "start_seconds", "end_seconds"});
  const auto start = fields.number("start_seconds", -kMaxClockSeconds, kMaxClockSeconds);
  const auto end = fields.number("end_seconds", -kMaxClockSeconds, kMaxClockSeconds);
  const bool fast = fields.flag("fast").value_or(false);
  if (end < start) fields.fail("end_seconds", "it lies before start_seconds");
  if (!fields.error() && (!window.at("gpus").is_array() || window.at("gpus").empty())) {
    fields.fail("gpus", "expected a list of GPU ids or indexes");
  }
  if (fields.error()) return bad_input(fields.error()->message);
  return WindowRequest{start.value_or(0), end.value_or(0), fast};
}

Result<std::vector<const GpuView*>> window_cards(const Call& call, const Json& names) {
  std::vector<const GpuView*> cards;
  for (const Json& name : names) {
    const auto card = call.gpu_named(name);
    if (!card) return card.error();
    if (std::ranges::count(cards, *card) == 0) cards.push_back(*card);
  }
  return cards;
}

}  // namespace

Routed post_meter(const Call& call) {
  const auto body = call.json(R"({"windows": [{"gpus": [0], "start_seconds": 5100.2, "end_seconds": 5102.7}]})");
  if (!body) return body.error();
  Fields fields(*body, {"windows"});
  fields.require({"windows"});
  if (!fields.error() && !body->at("windows").is_array()) fields.fail("windows", "expected a list");
  if (fields.error()) return bad_input(fields.error()->message);

  const Duration now = Instant::now().uptime;
  MeterReply answer{to_seconds(now)};
  std::size_t cards_named = 0;
  for (const Json& given : body->at("windows")) {
    const auto window = read_window(given);
    if (!window) return window.error();
    cards_named += given.at("gpus").size();
    if (cards_named > kMaxWindowCards) {
      return bad_input(fmt::format("windows: together they may name {} cards; send several requests", kMaxWindowCards));
    }
    const auto cards = window_cards(call, given.at("gpus"));
    if (!cards) return cards.error();
    answer.windows.push_back(call.api.accounting.meter->measure(*cards, *window, now));
    for (const GpuView* card : *cards) {
      if (window->fast) call.api.accounting.meter->read_fast(*card, call.api.controller, now);
    }
  }
  return reply(json_response(answer));
}

}  // namespace gpuwatt::routes
