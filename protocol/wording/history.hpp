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
GPUWATT_WORDING(history_lost,
                "{watt_hours} Wh of measured energy could not be stored, and will be missing from bills: {cause}",
                "{watt_hours} Wh of measured energy could not be stored, and will be missing from bills");
GPUWATT_WORDING(history_was_lost,
                "what was measured before the stop at {stopped:time} could not be stored, and counts as unmeasured");
GPUWATT_WORDING(history_stalled, "the disk does not answer a write to the history");
GPUWATT_WORDING(history_busy, "too many requests wait for the history: try again shortly");
GPUWATT_WORDING(no_such_report, "there is no {kind:public} with id {id}");

GPUWATT_WORDING(too_many_periods,
                "that is more than {most} periods by {by:public}: shorten the range, or choose longer periods");
GPUWATT_WORDING(too_many_group_periods,
                "the groups have more than {most} periods: lower the limit, or choose longer periods");
GPUWATT_WORDING(no_room_to_sort, "the groups could not be sorted ({cause}): free some space, or shorten the range",
                "the groups could not be sorted: shorten the range");

// A change of prices is confirmed in the daemon's zone, in which its dates were read.
GPUWATT_WORDING(at_all_times_ever, "at all times, past and coming");
GPUWATT_WORDING(before_time, "until {to:public} ({zone:public})");
GPUWATT_WORDING(from_time_on, "from {from:public} on ({zone:public})");
GPUWATT_WORDING(between_times, "from {from:public} to {to:public} ({zone:public})");
GPUWATT_WORDING(rate_set, "the standing rate is {per_kwh} a kWh {when}");
GPUWATT_WORDING(rate_set_before_another,
                "the standing rate is {per_kwh} a kWh {when}; then the rate of {next_per_kwh} takes over");
GPUWATT_WORDING(tariffs_backdated, "the configuration's tariffs ({count}) apply {when}");
GPUWATT_WORDING(dated_price_set, "a kWh costs {per_kwh} {when}");
GPUWATT_WORDING(dated_prices_set, "{count} dated prices are set {when}");
GPUWATT_WORDING(dated_prices_removed, "there is no dated price {when}");
GPUWATT_WORDING(no_prices_given, "no prices were given");
GPUWATT_WORDING(prices_configured, "the configuration brings {changes}, as of {time:public}");
GPUWATT_WORDING(configured_rate, "a standing rate of {per_kwh} a kWh");
GPUWATT_WORDING(configured_no_rate, "no standing rate");
GPUWATT_WORDING(configured_tariffs, "other tariffs ({count} in all)");

GPUWATT_WORDING(prices_in_the_way,
                "that would overwrite other dated prices ({count}, from {from:public} to {to:public}): replace them "
                "expressly, or set a standing rate, which lies under them");
GPUWATT_WORDING(tariffs_apply_already,
                "the configuration's tariffs apply since they were loaded, so only a time in the past can be given");
GPUWATT_WORDING(too_many_rates,
                "at most {most} changes of rate are kept: send a price that changes often as dated prices");
GPUWATT_WORDING(too_many_prices, "at most {most} dated prices are kept: replace old ones by a longer span");
GPUWATT_WORDING(prices_overlap,
                "two of the prices cover {time:time}. Where the clocks go back, give times with their offset");
GPUWATT_WORDING(other_currency, "the daemon's currency is '{currency:public}', and it converts nothing");

}  // namespace gpuwatt::why
