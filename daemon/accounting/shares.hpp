#pragma once

// Whose accounts a card's energy goes to.

#include <span>
#include <vector>

#include "daemon/accounting/job_registry.hpp"
#include "daemon/history/account.hpp"
#include "daemon/work/card_work.hpp"

namespace gpuwatt {

/// The reported job that a holder of this card belongs to, or null.
const LiveJob* run_of(const Process& holder, std::string_view gpu, std::span<const LiveJob> runs);

/// One share for each account, in their order. The ratios add up to 1.
std::vector<Share> share_out(const work::Split& split, std::string_view gpu, std::span<const LiveJob> runs);

}  // namespace gpuwatt
