#pragma once

// Of policies.

#include "common/reason.hpp"

namespace gpuwatt::why {

GPUWATT_WORDING(policy_expired, "policy {policy:public} has ended, and is removed");
GPUWATT_WORDING(policy_set, "policy {policy:public} is set: {terms}");
GPUWATT_WORDING(policy_removed, "policy {policy:public} is removed");
GPUWATT_WORDING(policy_unreachable, "policy {policy:public} is unreachable: {cause}");
GPUWATT_WORDING(policy_reachable, "policy {policy:public} is reachable again: {cause}");
GPUWATT_WORDING(policy_stands_down, "policy {policy:public} could not be met, and does not apply now: {cause}");
GPUWATT_WORDING(policy_unusable, "saved policy {policy:public} is not in force: {cause}");
GPUWATT_WORDING(policy_from_file,
                "policy {policy:public} comes from the configuration file: edit it there, and reload the daemon");
GPUWATT_WORDING(policy_exists, "policy {policy:public} exists already: choose another name, or edit that one");
GPUWATT_WORDING(policy_changed, "policy {policy:public} has changed since it was read: read it again");
GPUWATT_WORDING(policy_gone, "policy {policy:public} does not exist any more");
GPUWATT_WORDING(no_such_policy, "there is no policy {policy:public}: `gpuwatt policy` lists them");
GPUWATT_WORDING(too_many_policies, "there are {policies} policies already: remove one first");
GPUWATT_WORDING(budget_exceeded, "the cards of policy {policy:public} may draw more than its {watts} W");

// Why a card has its cap.
GPUWATT_WORDING(no_cap_asked, "no cap was asked for");
GPUWATT_WORDING(cap_by_hand, "set by hand");
GPUWATT_WORDING(cap_for_a_while, "set for a while, until {until:public}");
GPUWATT_WORDING(cap_leased, "leased by {holder}", "leased");
GPUWATT_WORDING(own_cap_kept, "the card's own cap, which no policy needs to lower");
GPUWATT_WORDING(own_cap_restored, "going back to the cap that the card had before");
GPUWATT_WORDING(cap_waits_for_lease, "the cap that was set by hand waits for the lease to end");
GPUWATT_WORDING(cap_outside_range,
                "the {watts} W that was asked for is outside the card's range, now {min_watts} to {max_watts} W");
GPUWATT_WORDING(held_under_request, "policy {policy:public} holds the card at {watts} W, under what was asked for");

// When a policy applies.
GPUWATT_WORDING(all_of, "{parts}");
GPUWATT_WORDING(at_all_times, "at all times");
GPUWATT_WORDING(in_hours, "in its hours");
GPUWATT_WORDING(outside_hours, "outside its hours");
GPUWATT_WORDING(until_time, "until {until:public}");
GPUWATT_WORDING(while_price_above, "while the price is above {price}");
GPUWATT_WORDING(while_held, "while a {holder} holds the card");
GPUWATT_WORDING(while_worked, "while a {holder} works on the card");
GPUWATT_WORDING(any_process, "process");
GPUWATT_WORDING(process_named, "process named {pattern}", "process that it names");
GPUWATT_WORDING(process_of_user, "{process} of the user {user}", "process that it names");

// What a policy does now.
GPUWATT_WORDING(policy_disabled, "it is disabled");
GPUWATT_WORDING(policy_never_matches, "{mistake}", "its pattern for a process can never match");
GPUWATT_WORDING(price_not_above, "the price is {price}, not above {above}");
GPUWATT_WORDING(no_price_now, "no price is known now");
GPUWATT_WORDING(no_price_ever, "no price of energy is known, so price_above is never met");
GPUWATT_WORDING(no_holder, "no {holder} holds a card");
GPUWATT_WORDING(no_worker, "no {holder} works on a card");
GPUWATT_WORDING(no_card_yet, "no card that it covers can be capped now");
GPUWATT_WORDING(no_card_takes_cap, "no card that it covers can be capped now: {cause}");
GPUWATT_WORDING(listed_card_takes_no_cap, "{gpu:card} can no longer be capped: {cause}");
GPUWATT_WORDING(covered_card_takes_no_cap, "it leaves out {gpu:card}, which cannot be capped: {cause}");
GPUWATT_WORDING(policy_cap_refused, "the driver refuses a cap of {watts} W on {gpu:card}");
GPUWATT_WORDING(policy_waits_for_card, "it waits for {gpu:card}, which is {state:public}");
GPUWATT_WORDING(policy_lacks_card, "{rest}; there is no card {id:public}");
GPUWATT_WORDING(lifted_by_lease, "a lease lifts it on {gpu:card}");
GPUWATT_WORDING(lifted_by_temporary_cap, "a temporary cap lifts it on {gpu:card}");
GPUWATT_WORDING(on_card, "{gpu:card}: {cause}");

// What a policy is.
GPUWATT_WORDING(policy_terms, "{terms:public}");
GPUWATT_WORDING(while_running, "while running {pattern}", "while a program that it names runs");
GPUWATT_WORDING(for_user, "for the user {user}", "for one user");
GPUWATT_WORDING(on_cards, "on {gpus:public}");

// Caps.
GPUWATT_WORDING(under_floor, "{watts} W is under the {floor_watts} W floor of {gpu:card}");
GPUWATT_WORDING(will_stop_at_floor,
                "{watts} W is under the {floor_watts} W floor of {gpu:card}, so the card will stop there");
GPUWATT_WORDING(will_limit_nothing,
                "{watts} W is over the {max_watts} W maximum of {gpu:card}, so it will limit nothing");

// Temperatures.
GPUWATT_WORDING(holding_temperature, "holding {sensor:public} at {celsius} °C");
GPUWATT_WORDING(holding_temperature_or_under, "holding {sensor:public} at {celsius} °C or under");
GPUWATT_WORDING(sensor_missing, "{gpu:card} has no {sensor:public} sensor");
GPUWATT_WORDING(sensor_refused,
                "{name:public} ({gpu:public}) has no {sensor:public} sensor: choose one that it has "
                "({sensors:public}), or list other cards in gpus");
GPUWATT_WORDING(sensor_silent, "the {sensor:public} sensor of {gpu:card} gives no reading");
GPUWATT_WORDING(stays_at_floor, "{cause}, so the card stays at its floor");
GPUWATT_WORDING(too_hot_at, "{gpu:card} cannot hold {sensor:public} at {celsius} °C even at {watts} W");
GPUWATT_WORDING(too_hot_at_floor, "{gpu:card} cannot hold {sensor:public} at {celsius} °C even at its {watts} W floor");
GPUWATT_WORDING(and_also, "{first}; {second}");

// Budgets.
GPUWATT_WORDING(budget_for_card, "{watts} W for 1 card");
GPUWATT_WORDING(budget_for_cards, "{watts} W for {cards} cards");
GPUWATT_WORDING(budget_share, "its share of {watts} W");
GPUWATT_WORDING(budget_idle_share, "its share of {watts} W, while it idles");
GPUWATT_WORDING(budget_too_low, "the cards cannot be held under {least_watts} W together, and the budget is {watts} W");
GPUWATT_WORDING(draw_unknown, "nothing is known of what {gpu:card} may draw");
GPUWATT_WORDING(budget_of_unknown_draw,
                "nothing is known of what {gpu:card} may draw, so no budget can hold it: list the other cards in gpus");
GPUWATT_WORDING(
    budget_under_floors,
    "a budget of {watts} W is under the {least_watts} W that the cards' floors add up to ({floors:public})");

}  // namespace gpuwatt::why
