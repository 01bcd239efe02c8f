#include "client/events.hpp"

#include <algorithm>
#include <map>

namespace gpuwatt {

std::vector<HostEvent> merged_events(const std::vector<HostReport>& reports) {
  std::multimap<WallTime, HostEvent> timed;
  for (const HostReport& report : reports) {
    if (!report.document.contains("events")) continue;
    WallTime latest;
    for (const Json& json : report.document["events"]) {
      HostEvent event{decode<Event>(json), &report, json};
      if (!report.host.empty() && json.is_object()) event.json["host"] = report.host;
      latest = std::max(latest, event.time);
      timed.emplace(latest, std::move(event));
    }
  }
  std::vector<HostEvent> events;
  events.reserve(timed.size());
  for (auto& [time, event] : timed) events.push_back(std::move(event));
  return events;
}

Result<Json> EventReader::read(const Client& client) {
  const auto newest = follows && !started ? client.events({{.limit = "1"}}) : ApiReply<EventList>();
  if (!newest) return newest.error();
  const auto reply = client.events(query);
  if (!reply) return reply.error();
  const auto& known = reply->events.empty() ? newest->events : reply->events;
  if (!started || !known.empty()) query.after = std::to_string(known.empty() ? 0 : known.back().id);
  query.limit = "1000";
  query.range = {};  // It chose where to start. Asked again, "now" would move on and match nothing.
  started = true;
  return reply->json;
}

}  // namespace gpuwatt
