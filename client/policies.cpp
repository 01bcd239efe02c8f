#include "client/policies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>

#include "client/gpus.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

using KnownPolicy = std::optional<ApiReply<PolicyReply>>;

/// Nothing for a policy of another type.
std::optional<std::int64_t> budget_watts(const PolicySpec& policy) {
  const auto* watts = policy.watts ? std::get_if<std::int64_t>(&*policy.watts) : nullptr;
  return policy.type == PolicyType::budget && watts != nullptr ? std::optional(*watts) : std::nullopt;
}

Result<KnownPolicy> find_policy(const Client& client, const std::string& name) {
  auto policy = client.policy(name);
  if (policy) return KnownPolicy(*std::move(policy));
  if (policy.error().fault == Fault::not_found) return KnownPolicy();
  return policy.error();
}

Json spec_for_host(const PolicyDraft& draft, std::span<const GpuStatus> gpus) {
  Json spec = draft.spec;
  if (draft.gpus.empty()) return spec;
  std::vector<std::string> ids;
  for (const std::string& name : draft.gpus) {
    const auto gpu = select_gpu(gpus, name);
    ids.push_back(gpu ? gpu->id : name);  // The daemon knows whether the policy lists an absent card.
  }
  spec["gpus"] = names_all_gpus(draft.gpus) ? Json("all") : Json(ids);
  return spec;
}

Result<Json> with_change(const KnownPolicy& before, Result<ApiReply<PolicyReply>> after) {
  if (!after) return after.error();
  after->json["changed"] =
      !before || encode<PolicySpec>(*before) != encode<PolicySpec>(*after) || before->expires != after->expires;
  return after->json;
}

/// One host's part in a split.
struct Share {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  Json spec;
  KnownPolicy before;
  BudgetRange range;

  bool raises() const {
    const auto old_watts = before && before->enabled ? budget_watts(*before) : std::nullopt;
    return old_watts && old_watts < budget_watts(decode<PolicySpec>(spec));
  }
  Result<Json> save(const Client& client, const std::string& name, bool dry_run) const {
    return with_change(before, client.set_policy(name, spec, dry_run, before ? before->etag : OptionalText()));
  }
};

Result<Share> survey_host(const Client& client, const HostReport& report, const PolicyDraft& draft) {
  const auto before = find_policy(client, draft.name);
  if (!before) return before.error();
  Share share{spec_for_host(draft, report.gpus), *before, {.floor_watts = 1}};
  // The daemon alone knows what it counts for a card that cannot be capped, and it names the least when it refuses.
  share.spec["watts"] = 1;
  if (const auto trial = share.save(client, draft.name, true); !trial) {
    const auto least = decode<ErrorReply>(problem_document(trial.error())).min_watts;
    if (!least) return trial.error();
    share.range.floor_watts = *least;
  }
  auto cards = report.gpus;
  static_cast<void>(keep_gpus(cards, decode<PolicySpec>(share.spec).gpus.ids.value_or(std::vector<std::string>())));
  for (const GpuStatus& gpu : cards) {
    const PowerCap& cap = gpu.power_cap;
    if (cap.settable && cap.floor_watts && cap.max_watts > cap.floor_watts)
      share.range.spare_watts += *cap.max_watts - *cap.floor_watts;
  }
  return share;
}

/// A card that is not awake cannot be lowered. The policy is reachable only if the others make room for it.
Status check_in_force(const Client& client, const std::string& name) {
  const auto policy = client.policy(name);
  if (!policy) return policy.error();
  const auto listing = client.gpus();
  if (!listing) return listing.error();
  if (!policy->status.reachable) return Error{Fault::conflict, policy->status.reason};
  for (const GpuLimit& limit : policy->status.limits) {
    const auto gpu = std::ranges::find(listing->gpus, limit.gpu, &GpuStatus::id);
    if (gpu == listing->gpus.end() || gpu->state > GpuState::idle) continue;
    if (const auto watts = gpu->power_cap.last_read_watts; !watts || *watts > limit.watts)
      return Error{Fault::conflict, fmt::format("GPU {} is not down at {} W", gpu->index, limit.watts)};
  }
  return {};
}

Status await_in_force(const Client& client, const std::string& name) {
  const auto deadline = Instant::now().uptime + client.config().timeout;
  while (true) {
    const auto held = check_in_force(client, name);
    if (held) return {};
    if (held.error().fault != Fault::conflict || Instant::now().uptime > deadline)
      return Error{held.error().fault,
                   "its share is saved, but is not known to be in force: " + held.error().message()};
    std::this_thread::sleep_for(100ms);
  }
}

Status check_all_ready(const std::vector<HostReport>& reports) {
  std::optional<Fault> fault;
  std::string causes;
  for (const HostReport& report : reports) {
    if (!report.error) continue;
    fault = fault.value_or(report.error->fault);
    causes += fmt::format("\n  {}{}{}", report.host, report.host.empty() ? "" : ": ",
                          split(report.error->message(), '\n').front());
  }
  if (!fault) return {};
  return Error{*fault, "nothing was changed, since a split needs every host:" + causes};
}

using Shares = std::map<const Client*, Share>;

Status assign_shares(const Fleet& fleet, std::int64_t watts, Shares& shares) {
  std::vector<BudgetRange> ranges;
  std::vector<std::string> floors;
  std::int64_t least = 0;
  for (const auto& client : fleet.clients()) {
    ranges.push_back(shares.at(client.get()).range);
    floors.push_back(fmt::format("{} W for {}", ranges.back().floor_watts, client->config().name));
    least += ranges.back().floor_watts;
  }
  if (watts < least) {
    return Error{Fault::out_of_range,
                 fmt::format("nothing was changed: {} W is under the {} W that the hosts' floors add up to ({})", watts,
                             least, join(floors, "; "))};
  }
  const auto parts = divide_watts(watts, ranges);
  for (std::size_t i = 0; i < parts.size(); ++i) shares.at(fleet.clients()[i].get()).spec["watts"] = parts[i];
  return {};
}

}  // namespace

Result<Json> set_policy(const Client& client, const HostReport& report, const PolicyDraft& draft) {
  const auto before = find_policy(client, draft.name);
  if (!before) return before.error();
  return with_change(*before, client.set_policy(draft.name, spec_for_host(draft, report.gpus), draft.dry_run));
}

Result<Json> enable_policy(const Client& client, const std::string& name, bool enabled) {
  const auto before = client.policy(name);
  if (!before) return before.error();
  Json spec = before->json;
  spec["enabled"] = enabled;
  return with_change(*before, client.set_policy(name, spec, false, before->etag));
}

std::vector<PolicyReply> policies_of(const HostReport& report) {
  if (report.document.contains("name")) return {decode<PolicyReply>(report.document)};
  return decode<PolicyList>(report.document).policies;
}

std::map<std::string, BudgetSum> budget_sums(const std::vector<HostReport>& reports) {
  std::map<std::string, BudgetSum> sums;
  for (const HostReport& report : reports) {
    for (const PolicyReply& policy : policies_of(report)) {
      const auto watts = budget_watts(policy);
      if (!watts || !policy.enabled) continue;
      BudgetSum& sum = sums[policy.name];
      sum.watts_on_each = sum.hosts++ == 0 || sum.watts_on_each == watts ? watts : std::nullopt;
      sum.watts += *watts;
    }
  }
  return sums;
}

std::vector<std::int64_t> divide_watts(std::int64_t watts, std::span<const BudgetRange> ranges) {
  std::int64_t spare = 0;
  for (const BudgetRange& range : ranges) {
    watts -= range.floor_watts;
    spare += range.spare_watts;
  }
  std::vector<std::int64_t> shares;
  for (const BudgetRange& range : ranges) {
    // Each takes from what is left, so that rounding loses nothing.
    const std::int64_t more =
        spare > 0 ? watts * range.spare_watts / spare : watts / (std::ssize(ranges) - std::ssize(shares));
    shares.push_back(range.floor_watts + more);
    watts -= more;
    spare -= range.spare_watts;
  }
  return shares;
}

Result<std::vector<HostReport>> split_budget(Fleet& fleet, const PolicyDraft& draft) {
  const auto total_watts = budget_watts(decode<PolicySpec>(draft.spec));
  if (!total_watts) return bad_input("only a budget can be split: give --budget WATTS");
  Shares shares;
  for (const auto& client : fleet.clients()) shares[client.get()] = {};
  auto reports = fleet.ask_each_once([&](const Client& client, const HostReport& report) -> Result<Json> {
    auto share = survey_host(client, report, draft);
    if (!share) return share.error();
    shares.at(&client) = *std::move(share);
    return Json();
  });
  if (auto ready = check_all_ready(reports); !ready) return ready.error();
  if (auto assigned = assign_shares(fleet, *total_watts, shares); !assigned) return assigned.error();
  fleet.ask_again(reports, [&](const Client& client, const HostReport& /*report*/) {
    return shares.at(&client).save(client, draft.name, true);
  });
  if (auto ready = check_all_ready(reports); !ready) return ready.error();
  if (draft.dry_run) return reports;

  // A share that stays the same is awaited too: an earlier split may have lowered it in vain.
  fleet.ask_again(reports, [&](const Client& client, const HostReport& /*report*/) -> Result<Json> {
    const Share& share = shares.at(&client);
    if (share.raises()) return with_change(share.before, *share.before);
    auto saved = share.save(client, draft.name, false);
    const auto held = saved ? await_in_force(client, draft.name) : Status();
    return held ? saved : held.error();
  });
  if (!missing_hosts(reports).empty()) return reports;
  fleet.ask_again(reports, [&](const Client& client, const HostReport& report) -> Result<Json> {
    const Share& share = shares.at(&client);
    return share.raises() ? share.save(client, draft.name, false) : report.document;
  });
  return reports;
}

}  // namespace gpuwatt
