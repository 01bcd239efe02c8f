// The form that sets a cap.

import { live } from "../api/live";
import type { CapRequest, CapResult, Gpu, PowerCap } from "../api/types";
import { cardName } from "../names";
import { curlField } from "../ui/command";
import { openDialog } from "../ui/dialog";
import { h, patch } from "../ui/dom";
import { Cancelled, checkbox, group } from "../ui/form";
import { Lifetime } from "../ui/lifetime";
import { notice } from "../ui/parts";
import { applyCap, capPath, endCap, tryCap } from "./apply";
import { capChange, capWarnings, leastWatts } from "./outlook";
import { Picker } from "./picker";

const TYPING_PAUSE_MS = 250;

function wattsPicker(cap: PowerCap): Picker {
  return new Picker({
    label: "Watts",
    unit: "W",
    least: leastWatts(cap),
    floor: cap.floor_watts,
    most: cap.max_watts,
    value: cap.temporary?.watts ?? cap.manual_watts ?? cap.watts ?? cap.last_read_watts ?? cap.default_watts,
    presets: { Min: cap.floor_watts, Default: cap.default_watts, Max: cap.max_watts },
  });
}

/** The cards that the API's "all" means. */
const cappable = (): Gpu[] => live.gpus.filter((gpu) => gpu.power_cap.settable && !gpu.integrated);

async function removeAll(): Promise<void> {
  const removed = await openDialog({
    title: "Remove the caps of all cards?",
    content: h("p", {}, "Every manual cap, temporary cap and lease ends. Policies stay."),
    submit: { label: "Remove caps", run: () => endCap("all"), danger: true },
  });
  if (!removed) throw new Cancelled();
}

export function openCapDialog(gpu: Gpu): void {
  const cap = gpu.power_cap;
  const picker = wattsPicker(cap);
  const lifetime = new Lifetime(cap.temporary?.expires);
  const override = checkbox(
    "Set policies aside meanwhile, except budgets and temperatures",
    cap.temporary_overrides_policies,
  );
  const all = checkbox(`Apply to all ${cappable().length} cards`);
  const outlook = group();
  const curl = curlField();

  const target = () => (all.input.checked ? "all" : gpu.id);
  function request(): CapRequest {
    // Min, Default and Max go by name, since each card has its own.
    const watts = (picker.preset?.toLowerCase() ?? picker.value) as CapRequest["watts"];
    const { span } = lifetime;
    if (span === undefined) return { watts };
    return override.input.checked ? { watts, for: span, override_policies: true } : { watts, for: span };
  }

  /** `question` is all that the answer depends on. */
  let trial: { question: string; timer?: number; answer?: CapResult[] | string } = { question: "" };
  function tryOut(cards: Gpu[]): void {
    const standing = cards.map(({ power_cap: cap }) => [cap.limits, cap.lease, cap.min_watts, cap.max_watts]);
    const question = JSON.stringify([target(), picker.value, { ...request(), for: lifetime.chosen }, standing]);
    // Trying a cap on a card that was never read would wake it.
    const mayTry = live.daemon?.authorized && cards.every(({ power_cap: cap }) => cap.floor_watts !== null);
    if (question === trial.question || !mayTry) return;
    clearTimeout(trial.timer);
    const mine: typeof trial = (trial = { question });
    if (picker.problem()) return;
    mine.timer = setTimeout(async () => {
      mine.answer = await tryCap(target(), request());
      update();
    }, TYPING_PAUSE_MS);
  }

  function update(): void {
    override.element.hidden = lifetime.span === undefined;
    const cards = all.input.checked ? cappable() : [live.gpu(gpu.id) ?? gpu];
    tryOut(cards);
    const { answer = [] } = trial;
    const tried = (card: Gpu) => (typeof answer === "string" ? undefined : answer.find((each) => each.gpu === card.id));
    const warnings = (card: Gpu) => capWarnings(card, request(), tried(card));
    const line = (card: Gpu) =>
      h(
        "li",
        {},
        h("span", {}, cardName(card)),
        h("span", {}, capChange(card, tried(card))),
        warnings(card).map((text) => h("small", { class: "warning" }, text)),
      );
    const notices = (typeof answer === "string" ? [answer] : cards.flatMap(warnings)).map((text) =>
      notice("warn", text),
    );
    patch(
      outlook,
      all.input.checked && typeof answer !== "string" ? h("ul", { class: "card-list" }, cards.map(line)) : notices,
    );
    curl.show(capPath(target()), picker.problem() ? null : request());
  }

  async function submit(): Promise<void> {
    const problem = picker.problem();
    if (problem) throw new Error(problem);
    lifetime.check();
    clearTimeout(trial.timer);
    trial.answer = [];
    await applyCap(target(), request());
  }

  void openDialog({
    title: "Set the power cap",
    subtitle: cardName(gpu),
    content: [
      picker.element,
      cap.takes_less && h("small", {}, "Experimental: a number under Min also limits the core clock."),
      lifetime.element,
      override.element,
      cappable().length > 1 && !gpu.integrated && all.element,
      outlook,
      curl.element,
    ],
    submit: { label: "Set cap", run: submit },
    other: { label: "Remove all", run: removeAll, changesNothing: true, hidden: () => !all.input.checked },
    update,
  }).then(() => clearTimeout(trial.timer));
}
