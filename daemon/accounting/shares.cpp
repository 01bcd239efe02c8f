#include "daemon/accounting/shares.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxProgramBytes = 100;

Account account_of(const Process& holder, std::string_view gpu, std::span<const LiveJob> runs) {
  if (holder.user.empty() && holder.name.empty()) return {GroupKind::unknown};
  Account account{GroupKind::named, holder.user, holder.program(), holder.origin.job};
  if (account.program.size() > kMaxProgramBytes)
    account.program = printable(account.program.substr(0, kMaxProgramBytes));
  if (const LiveJob* run = account.job.empty() ? run_of(holder, gpu, runs) : nullptr)
    account.job = fmt::format("run:{}/{}", run->id, printable(run->name));
  return account;
}

Groupings groupings_that_differ(const std::vector<Share>& shares) {
  Groupings differ;
  for (std::size_t bit = 0; bit < differ.size(); ++bit) {
    const auto member = Account::member_for(static_cast<Grouping>(bit));
    const Account& first = shares.front().account;
    differ[bit] = std::ranges::any_of(shares, [&](const Share& share) {
      return share.account.kind != first.kind || share.account.*member != first.*member;
    });
  }
  return differ;
}

}  // namespace

const LiveJob* run_of(const Process& holder, std::string_view gpu, std::span<const LiveJob> runs) {
  const int launcher = holder.origin.launcher_pid;
  const LiveJob* over_tcp = nullptr;
  int over_tcp_count = 0;
  for (const LiveJob& run : runs) {
    if (run.reporter_pid != 0 && (run.reporter_pid == launcher || run.reporter_pid == holder.pid)) return &run;
    // Anyone can name a process, so that counts only from its own user.
    if (run.followed_pid != 0 && run.followed_pid == holder.pid && (run.user == holder.user || run.user == "root"))
      return &run;
    if (run.reporter_pid != 0 || std::ranges::count(run.gpus, gpu) == 0) continue;
    over_tcp = &run;
    ++over_tcp_count;
  }
  // Over TCP the daemon cannot tell which process reports, so that counts only where there is no choice.
  return launcher != 0 && over_tcp_count == 1 ? over_tcp : nullptr;
}

std::vector<Share> share_out(const work::Split& split, std::string_view gpu, std::span<const LiveJob> runs) {
  std::vector<Share> parts;
  parts.reserve(split.parts.size() + 1);
  for (const auto& [holder, ratio] : split.parts) parts.push_back({account_of(*holder, gpu, runs), ratio});
  if (split.idle_ratio > 0) parts.push_back({{GroupKind::idle}, split.idle_ratio});
  if (split.unknown_ratio > 0) parts.push_back({{GroupKind::unknown}, split.unknown_ratio});
  std::ranges::sort(parts, {}, [](const Share& share) {
    return std::tie(share.account.kind, share.account.user, share.account.program, share.account.job);
  });

  std::vector<Share> shares;
  for (Share& part : parts) {
    if (!shares.empty() && shares.back().account == part.account) {
      shares.back().ratio += part.ratio;
    } else {
      shares.push_back(std::move(part));
    }
  }
  const Groupings estimated = split.uncertain ? Groupings().set() : groupings_that_differ(shares);
  for (Share& share : shares) share.estimated = estimated;
  return shares;
}

}  // namespace gpuwatt
