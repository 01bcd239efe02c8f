#pragma once

// Setting a policy on one host, and dividing a budget among several.

#include <map>
#include <span>

#include "client/fleet.hpp"

namespace gpuwatt {

/// A policy as the user gave it, for any host.
struct PolicyDraft {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  std::string name;
  Json spec;
  std::vector<std::string> gpus;  ///< Indexes, ids or "all". If there are any, they replace those of `spec`.
  bool dry_run = false;
};

/// These two give the policy, with "changed" added.
Result<Json> set_policy(const Client& client, const HostReport& report, const PolicyDraft& draft);
Result<Json> enable_policy(const Client& client, const std::string& name, bool enabled);

/// Those in a host's document, which is a list of policies or a single one.
std::vector<PolicyReply> policies_of(const HostReport& report);

/// The budgets of one name on several hosts.
struct BudgetSum {
  std::int64_t watts = 0;
  std::size_t hosts = 0;
  std::optional<std::int64_t> watts_on_each;  ///< If they are all the same.
};

/// By name, of those that are enabled.
std::map<std::string, BudgetSum> budget_sums(const std::vector<HostReport>& reports);

/// What a host's cards can be held to together, and how much more they can take.
struct BudgetRange {
  std::int64_t floor_watts = 0;
  std::int64_t spare_watts = 0;
};

/// Each gets its floor, and the rest goes by `spare_watts`. The shares add up to `watts`, which must cover the floors.
std::vector<std::int64_t> divide_watts(std::int64_t watts, std::span<const BudgetRange> ranges);

/// Gives each host a budget of its own, so that the sum holds with no daemon knowing of another. Nothing changes unless
/// every host answers and would take its share. No share is raised until all the others are in force, so the sum never
/// passes the larger of the old and the new total, wherever this is cut short.
Result<std::vector<HostReport>> split_budget(Fleet& fleet, const PolicyDraft& draft);

}  // namespace gpuwatt
