#include "client/caps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "client/gpus.hpp"
#include "common/text.hpp"
#include "common/time_input.hpp"

namespace gpuwatt {
namespace {

/// By the daemon's clock, which may differ from this machine's.
Result<Duration> span_until(const std::string& text, const DaemonInfo& daemon, bool local) {
  cctz::time_zone zone;
  // A zone that goes by a path, as /etc/localtime does, is another one on another machine.
  if ((!local && daemon.time_zone.starts_with('/')) || !cctz::load_time_zone(daemon.time_zone, &zone))
    return bad_input(fmt::format("the daemon's time zone, {}, is unknown here: use --for", quote(daemon.time_zone)));
  const auto time = parse_coming_time(text, daemon.time, zone, daemon.time);
  if (!time) return bad_input("--until: " + time.error().message());
  if (*time > daemon.time) return *time - daemon.time;
  return bad_input(
      fmt::format("--until {} is in the past: give a time to come, such as 18:00, or use --for", quote(text)));
}

Result<ApiReply<PowerCap>> send_change(const Client& client, const DaemonInfo& daemon, const std::string& cards,
                                       CapChange change) {
  if (change.request && change.until) {
    const auto span = span_until(*change.until, daemon, client.config().is_local());
    if (!span) return span.error();
    change.request->span = *span;
  }
  const auto path = fmt::format("/gpus/{}/power-cap{}", url_encode(cards),
                                query_string({{"only", change.only_temporary ? QueryValue("temporary") : std::nullopt},
                                              {"dry_run", change.dry_run ? QueryValue("true") : std::nullopt}}));
  return client.request<PowerCap>(change.request ? "PUT" : "DELETE", path, encode(change.request));
}

}  // namespace

Result<Json> read_caps(HostReport& report, std::span<const std::string> wanted) {
  if (auto kept = keep_gpus(report.gpus, wanted); !kept) return kept.error();
  if (wanted.size() == 1 && !names_all_gpus(wanted)) return encode(report.gpus.front().power_cap);
  CapResults caps;
  for (const GpuStatus& gpu : report.gpus) caps.results.push_back({gpu.id, 200, gpu.power_cap});
  return encode(caps);
}

Result<Json> change_caps(const Client& client, HostReport& report, std::span<const std::string> wanted,
                         const CapChange& change) {
  // A lone card need not be settable: the daemon keeps a cap for a card that is away, and says why it refuses one.
  const auto need = report.gpus.size() == 1 ? GpuNeed::any : GpuNeed::settable;
  const auto cards = names_all_gpus(wanted) ? std::string("all") : select_gpu_ids(report.gpus, wanted, need);
  if (!cards) return cards.error();
  const auto reply = send_change(client, report.daemon, *cards, change);
  Json document = reply ? reply->json : problem_document(reply.error());
  const bool by_card = document.contains("results");
  if (!reply && !by_card) return reply.error();
  if (!reply) report.error = reply.error();
  report.results =
      by_card ? decode<CapResults>(document).results : std::vector{CapResult{*cards, reply->http_status, *reply}};
  bool any = false;
  for (std::size_t i = 0; i < report.results.size(); ++i) {
    const CapResult& result = report.results[i];
    const auto before = std::ranges::find(report.gpus, result.gpu, &GpuStatus::id);
    const bool changed =
        result.power_cap && (before == report.gpus.end() || cap_differs(before->power_cap, *result.power_cap));
    if (by_card) document["results"][i]["changed"] = changed;
    any = any || changed;
  }
  document["changed"] = any;
  return document;
}

bool cap_differs(const PowerCap& before, const PowerCap& after) {
  const bool moved = before.last_read_watts && before.last_read_watts != after.last_read_watts;
  return before.manual_watts != after.manual_watts || encode(before.temporary) != encode(after.temporary) ||
         (before.source.kind == CapSource::Kind::lease && after.source != before.source) ||
         (moved && !before.in_force) ||
         (before.source.kind == CapSource::Kind::temporary && before.expires != after.expires);
}

}  // namespace gpuwatt
