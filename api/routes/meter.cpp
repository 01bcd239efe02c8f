// The energy of recent windows, for the measuring commands and the Python package.

#include <fmt/format.h>

#include <algorithm>

#include "api/routes/routes.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt::routes {
namespace {

constexpr std::size_t kMaxWindowCards = 1024;  // Over all the windows of a request.

Result<std::vector<const GpuView*>> window_cards(const Call& call, const std::vector<Json>& names) {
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
  const auto request = parse_strictly<MeterRequest>(
      call.json(R"({"windows": [{"gpus": [0], "start_seconds": 5100.2, "end_seconds": 5102.7}]})"));
  if (!request) return request.error();

  const Duration now = Instant::now().uptime;
  MeterReply answer{to_seconds(now)};
  std::size_t cards_named = 0;
  for (const WindowRequest& window : request->windows) {
    if (window.end_seconds < window.start_seconds) return bad_input("end_seconds: it lies before start_seconds");
    cards_named += window.gpus.size();
    if (cards_named > kMaxWindowCards) {
      return bad_input(fmt::format("windows: together they may name {} cards; send several requests", kMaxWindowCards));
    }
    const auto cards = window_cards(call, window.gpus);
    if (!cards) return cards.error();
    answer.windows.push_back(call.api.accounting.meter->measure(*cards, window, now));
    for (const GpuView* card : *cards) {
      if (window.fast) call.api.accounting.meter->read_fast(*card, call.api.controller, now);
    }
  }
  return reply(json_response(answer));
}

}  // namespace gpuwatt::routes
