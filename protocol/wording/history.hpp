#pragma once

// Of the history, energy and prices.

#include "common/reason.hpp"

namespace gpuwatt::why {

// format_3.sql gives these two to the events that were stored as a sentence alone.
GPUWATT_WORDING(earlier_public_event, "{message:public}");
GPUWATT_WORDING(earlier_event, "{summary:public} ({message})", "{summary}");

GPUWATT_WORDING(history_locked,
                "the history {path} is locked by another program ({cause}): end that program's transaction",
                "the history is locked by another program");
GPUWATT_WORDING(history_held, "the history {path} is held by a reader ({cause}): end that program's transaction",
                "the history is held by a reader");
GPUWATT_WORDING(history_disk_full, "the history {path} cannot grow because the disk is full ({cause}): free some space",
                "the history cannot grow because the disk is full");
GPUWATT_WORDING(history_read_only,
                "the history {path} is read-only ({cause}): let the daemon write to it and to its folder",
                "the history is read-only");
GPUWATT_WORDING(history_damaged,
                "the history {path} is damaged ({cause}): a new one takes its place once it has been moved aside",
                "the history is damaged");
GPUWATT_WORDING(history_newer_format,
                "the history {path} is from a newer gpuwatt and is left untouched ({cause}): upgrade gpuwatt, or move "
                "the file away",
                "the history is from a newer gpuwatt");
GPUWATT_WORDING(history_unusable, "the history {path} cannot be used ({cause}): check the disk and the folder",
                "the history cannot be used");
GPUWATT_WORDING(history_replaced,
                "the history {path} was damaged ({cause}): it is now {moved_to}, and a new one was started",
                "the history was damaged, and a new one was started");
GPUWATT_WORDING(history_stalled, "the disk does not answer a write to the history");
GPUWATT_WORDING(history_busy, "too many requests wait for the history: try again shortly");
GPUWATT_WORDING(no_such_report, "there is no {kind:public} with id {id}");

GPUWATT_WORDING(too_many_periods,
                "that is more than {most} periods by {by:public}: shorten the range, or choose longer periods");
GPUWATT_WORDING(too_many_group_periods,
                "the groups have more than {most} periods: lower the limit, or choose longer periods");

GPUWATT_WORDING(too_many_prices, "at most {most} dated prices are kept: replace old ones by a longer span");
GPUWATT_WORDING(prices_overlap,
                "two of the prices cover {time:time}. Where the clocks go back, give times with their offset");
GPUWATT_WORDING(other_currency, "the daemon's currency is '{currency:public}', and it converts nothing");

}  // namespace gpuwatt::why
