#include "client/caps.hpp"

#include <algorithm>

#include "client/gpus.hpp"

namespace gpuwatt {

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
  const auto path = "/gpus/" + url_encode(*cards) + "/power-cap" + (change.only_temporary ? "?only=temporary" : "");
  const auto reply = client.request<PowerCap>(change.request ? "PUT" : "DELETE", path, encode(change.request));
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
