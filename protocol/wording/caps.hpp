#pragma once

// Of caps, clock limits, leases and the saved state.

#include "common/reason.hpp"

namespace gpuwatt::why {

// Writes.
GPUWATT_WORDING(cap_written, "{old_watts} W to {watts} W: {cause}");
GPUWATT_WORDING(unknown_cap_written, "an unknown cap to {watts} W: {cause}");
GPUWATT_WORDING(cap_reapplied, "found at {old_watts} W and put back to {watts} W: {cause}");
GPUWATT_WORDING(unknown_cap_reapplied, "found at an unknown cap and put back to {watts} W: {cause}");
GPUWATT_WORDING(by_policy, "policy {policy:public}, {cause}");
GPUWATT_WORDING(other_cap_asked, "{cause}; {watts} W was asked for");
GPUWATT_WORDING(policy_let_go, "policy {policy:public} has let go, so {cap} applies again");
GPUWATT_WORDING(timed_cap_let_go, "the {kind:public} cap is over, so {cap} applies again");
GPUWATT_WORDING(manual_cap, "the permanent cap");
GPUWATT_WORDING(temporary_cap, "the temporary cap");
GPUWATT_WORDING(cap_changed_outside, "{old_watts} W to {watts} W: changed by another program, or by a reset");
GPUWATT_WORDING(cannot_set, "cannot set {value} {unit:public}: {cause}");
GPUWATT_WORDING(reads_back_wrong, "the driver took it, but the {setpoint:public} reads back as {value} {unit:public}");
GPUWATT_WORDING(attempts_failed, "{attempts} attempts have failed: {cause}");
GPUWATT_WORDING(power_over_cap,
                "draws {watts} W although its cap reads {cap_watts} W; setting the cap again rewrites it");
GPUWATT_WORDING(cap_waits_for_card, "a cap of {watts} W is saved, and waits for the card");
GPUWATT_WORDING(cap_expired, "the temporary cap of {watts} W has ended");
GPUWATT_WORDING(one_cap_ended, "the {kind:public} cap is ended");
GPUWATT_WORDING(caps_dropped, "the cap that was asked for is dropped");

// Why a cap is refused.
GPUWATT_WORDING(daemon_read_only, "the daemon runs with --read-only");
GPUWATT_WORDING(change_needs_restart,
                "the daemon runs with --read-only: restart it without that to change caps or policies");
GPUWATT_WORDING(no_usable_range, "the driver gives no usable range for this card's cap");
GPUWATT_WORDING(range_is_one_value, "this card has no usable range: its minimum and maximum are both {watts} W");
GPUWATT_WORDING(cannot_be_capped, "{name:public} ({id:public}) cannot be capped: {cause}");
GPUWATT_WORDING(card_is_integrated, "it is integrated");
GPUWATT_WORDING(no_card_found, "none was found");
GPUWATT_WORDING(no_discrete_card, "no discrete card can be capped: {causes}");
GPUWATT_WORDING(cap_out_of_range,
                "{name:public} ({id:public}) takes {min_watts} to {max_watts} W, not {watts} W. {advice}");
GPUWATT_WORDING(under_minimum,
                R"(The kernel driver sets this minimum from the board's firmware: ask for "min" to get {watts} W)");
GPUWATT_WORDING(over_maximum, R"(The board's firmware sets this maximum: ask for "max" to get {watts} W)");
GPUWATT_WORDING(wrong_unit, "{number} looks like {unit:public}: give watts, such as {watts}");
GPUWATT_WORDING(two_sentences, "{first}. {second}");
GPUWATT_WORDING(range_unread, "{gpu:card} does not answer, so its range is unknown: give a number");
GPUWATT_WORDING(default_unknown, "{gpu:card} does not tell its default cap: give a number");
GPUWATT_WORDING(under_minimum_without_clock,
                "{name:public} ({id:public}) takes no cap under {min_watts} W, and its clock cannot be limited to get "
                "to {watts} W: {cause}");
GPUWATT_WORDING(override_needs_span,
                "override_policies: only a temporary cap can lift policies: add `for`, or remove the policy");
GPUWATT_WORDING(request_not_kept, "{gpu:card}: {cause}. The request was not kept");
GPUWATT_WORDING(card_reserved, "earlier requests have kept the card busy for a minute: nothing was changed");
GPUWATT_WORDING(another_card_refused, "left as it was, since another card refused");
GPUWATT_WORDING(no_card_changed, "{cause}. No card was changed");
GPUWATT_WORDING(see_results, "{cause}; `results` has the other cards");

// Leases.
GPUWATT_WORDING(lease_taken, "{holder} leases the card", "a program leases the card");
GPUWATT_WORDING(lease_ended, "{holder} ends its lease", "a program ends its lease");
GPUWATT_WORDING(lease_dropped, "the lease is ended by hand");
GPUWATT_WORDING(lease_refused, "the card refused the lease's cap");
GPUWATT_WORDING(lease_lapsed, "{holder} did not renew its lease", "a lease was not renewed");
GPUWATT_WORDING(lease_lost, "that lease has lapsed, or the daemon has restarted: take a new one");
GPUWATT_WORDING(lease_ended_by_hand, "the lease on the cap was ended by someone else");
GPUWATT_WORDING(card_leased,
                "{gpu:card} is leased by {holder}: wait for it to end, or end it with `gpuwatt cap --reset`");
GPUWATT_WORDING(too_many_leases, "{gpu:card} has {leases} nested leases already");

// Clock limits.
GPUWATT_WORDING(experimental, "{what} (experimental)");
GPUWATT_WORDING(clock_aims_at, "aiming at {watts} W, under the lowest cap, by limiting the core clock");
GPUWATT_WORDING(clock_limited, "the core clock is limited to {mhz} MHz");
GPUWATT_WORDING(clock_at_game_clock, "the core clock is limited to its game clock of {mhz} MHz");
GPUWATT_WORDING(clock_not_lowered, "the core clock is not lowered");
GPUWATT_WORDING(clock_awaits_load, "the core clock will be limited as a load needs");
GPUWATT_WORDING(no_clock_limit, "no clock limit (experimental) is at work");
GPUWATT_WORDING(to_hold_watts, "to hold {watts} W, {how}");
GPUWATT_WORDING(draws_within_target, "{limit}, where the card draws {watts} W, within the target");
GPUWATT_WORDING(draws_over_target, "{limit}, where the card draws {watts} W, over the target");
GPUWATT_WORDING(clock_limit_lifted, "the limit on the core clock is lifted");
GPUWATT_WORDING(game_clock_lifted,
                "the limit on the core clock is lifted; Linux 6.12 and older keep it until the next boot");
GPUWATT_WORDING(clock_limit_reapplied, "the clock limit was lost, and is back at {mhz} MHz");
GPUWATT_WORDING(clock_disobeys, "the core runs at {mhz} MHz although its limit reads {limit_mhz} MHz");
GPUWATT_WORDING(clock_changed_outside, "another program has changed the card's settings: {change}");
GPUWATT_WORDING(clock_setting, "{setting:public}");
GPUWATT_WORDING(clock_limit_gone, "the limit is gone");
GPUWATT_WORDING(clock_ceiling_is, "its ceiling is {mhz} MHz");
GPUWATT_WORDING(other_clocks_moved, "its other clocks have moved");
GPUWATT_WORDING(clock_tuned, "its owner or another tool has tuned it: {setting:public}");
GPUWATT_WORDING(clock_left_alone, "the clock is left alone, since {cause}");
GPUWATT_WORDING(clock_limit_stays, "{cause}; gpuwatt's limit of {mhz} MHz stays on the card");
GPUWATT_WORDING(clock_limit_left,
                "a clock limit from before a crash may still be on the card, and this run may not lift it: start "
                "gpuwattd with the card in clock_limits and without --read-only, or reboot");
GPUWATT_WORDING(mhz_out_of_reach, "{mhz} MHz is out of reach: the lowest clock limit is now {min_mhz} MHz");
GPUWATT_WORDING(watts_out_of_reach,
                "{watts} W is out of reach: at {mhz} MHz, its lowest clock limit, the card draws {draw_watts} W");
GPUWATT_WORDING(not_in_clock_limits, "it is not in clock_limits. {advice}");
GPUWATT_WORDING(saved_limit_not_held, "its saved limit needs the clock to be limited, but {cause}");
GPUWATT_WORDING(no_safe_clock_limit, "gpuwatt has no safe way to limit this card's clock");
GPUWATT_WORDING(clock_cannot_be_limited, "the clock of {name:public} ({id:public}) cannot be limited: {cause}");
GPUWATT_WORDING(clock_range_unread, "{gpu:card} does not answer, so its range of clocks is unknown");
GPUWATT_WORDING(under_game_clock,
                "{name:public} ({id:public}) can be limited only to its game clock of {min_mhz} MHz, not {mhz} MHz");
GPUWATT_WORDING(clock_out_of_range,
                "{name:public} ({id:public}) takes a clock limit of {min_mhz} to {max_mhz} MHz, not {mhz} MHz");
GPUWATT_WORDING(never_raises_clock, "{cause}: gpuwatt never raises a clock");

// The state of cards.
GPUWATT_WORDING(card_found, "{name:public} is GPU {index}");
GPUWATT_WORDING(card_moved, "{name:public} has moved here from {from:public}, with its caps, policies and history");
GPUWATT_WORDING(card_ambiguous,
                "{gpu:card} may be the card that was at {old:public}, whose caps and policies are not in force: set "
                "them for the new address, or drop them with `gpuwatt cap --reset --gpu all` and `gpuwatt policy`");
GPUWATT_WORDING(card_down, "{state:public}: {cause}");
GPUWATT_WORDING(card_answers_again, "answers again");
GPUWATT_WORDING(card_unread, "it has not answered yet");
GPUWATT_WORDING(card_call_hangs, "a call to its driver has not returned");
GPUWATT_WORDING(driver_dropped_card, "its driver no longer lists it");
GPUWATT_WORDING(overheating,
                "is overheating: its {sensor:public} sensor reads {celsius} °C, and {critical_celsius} °C is critical");
GPUWATT_WORDING(cooled,
                "has cooled: its {sensor:public} sensor reads {celsius} °C, and {critical_celsius} °C is critical");
GPUWATT_WORDING(cooled_asleep, "has gone to sleep, and is no longer overheating");
GPUWATT_WORDING(of_card, "{gpu:card} {predicate}");
GPUWATT_WORDING(no_such_gpu, "there is no GPU {name:public}: use an index or id of {known:public}");
GPUWATT_WORDING(no_gpu_at_all, "there is no GPU {name:public}: none was found, and `gpuwatt doctor` says why");

// The daemon's own state.
GPUWATT_WORDING(control_stalled, "the daemon's control loop has stalled, so nothing is read or enforced");
GPUWATT_WORDING(collector_stalled, "{collector:public} has stopped looking for cards and processes");
GPUWATT_WORDING(time_was_set,
                "the clock was set {direction:public} by {span:public}: schedules follow it, and temporary caps keep "
                "their length");
GPUWATT_WORDING(state_stalled,
                "the disk does not answer a save of state.json: caps and policies stay in force, but cannot be changed "
                "until it does");
GPUWATT_WORDING(state_damaged, "{account}", "the saved caps and policies were damaged: set them again");
GPUWATT_WORDING(state_untouched, "{path} is left untouched and its caps are not in force: {cause}",
                "the saved caps and policies cannot be read, and are not in force");
GPUWATT_WORDING(state_unwritable, "caps and policies cannot be saved: {cause}", "caps and policies cannot be saved");

}  // namespace gpuwatt::why
