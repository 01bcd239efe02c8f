#pragma once

// Of the search for a cap.

#include "common/reason.hpp"

namespace gpuwatt::why {

GPUWATT_WORDING(tuning_no_worker, "no program works on the card");
GPUWATT_WORDING(tuning_unseen_worker, "the card works for a program that cannot be seen");
GPUWATT_WORDING(tuning_several_workers, "several programs work on the card, so none can be measured");
GPUWATT_WORDING(tuning_stands_aside, "it stands aside while a command measures the card");
GPUWATT_WORDING(tuning_lifted, "a cap that overrides policies lifts it");
GPUWATT_WORDING(tuning_leased, "it searches once the lease has ended");
GPUWATT_WORDING(tuning_clock_limited, "it searches once the clock limit is lifted");
GPUWATT_WORDING(tuning_held_lower, "it searches once the card may have {watts} W; another limit holds it lower");
GPUWATT_WORDING(tuning_other_policy, "policy {policy:public} tunes the card");
GPUWATT_WORDING(tuning_at_floor, "the card's own cap of {watts} W is the lowest there is");
GPUWATT_WORDING(tuning_no_signal,
                "nothing tells the program's speed: it reports no steps, and the card gives no core clock");
GPUWATT_WORDING(
    tuning_clock_stuck,
    "nothing tells the program's speed: it reports no steps, and the card's clock reads the same at every cap");
GPUWATT_WORDING(tuning_unsteady, "the program's work keeps changing, so it waits before it searches again");
GPUWATT_WORDING(tuning_measuring, "measuring {program} at {watts} W, step {step} of at most {steps}",
                "measuring at {watts} W, step {step} of at most {steps}");
GPUWATT_WORDING(tuning_holding, "the lowest cap at which {program} is at most {percent} % slower",
                "the lowest cap at which the program is at most {percent} % slower");
GPUWATT_WORDING(tuning_holding_several, "the highest of the caps of the programs that work");
GPUWATT_WORDING(no_such_curve, "there is no curve {id}");
GPUWATT_WORDING(curves_unsaved, "what is learned of programs cannot be saved: {cause}");

}  // namespace gpuwatt::why
