// The form for a fixed ceiling on the core clock.

import { change } from "../access";
import { get, gpuPath } from "../api/client";
import type { ClockRequest, ClockStatus, Gpu } from "../api/types";
import { withUnit } from "../format";
import { cardName } from "../names";
import { curlField } from "../ui/command";
import { openDialog } from "../ui/dialog";
import { h } from "../ui/dom";
import { Lifetime } from "../ui/lifetime";
import { notice } from "../ui/parts";
import { toast } from "../ui/toast";
import { clause, explain } from "../wording";
import { ACCEPTED } from "./apply";
import { Picker } from "./picker";

const RISK = "Experimental: this has not run on a real card, and it may undo other overdrive settings.";

export async function openClockDialog(gpu: Gpu): Promise<void> {
  const path = `${gpuPath(gpu.id)}/clock-limit`;
  const clock = await get<ClockStatus>(path);
  const { min_mhz: least, max_mhz: most, manual_mhz: manual, temporary_mhz: temporary } = clock;
  const value = temporary ?? manual ?? most;
  const presets = least === most ? undefined : { Min: least, Max: most };
  const picker = new Picker({ label: "Clock limit", unit: "MHz", least, floor: least, most, value, presets });
  const lifetime = new Lifetime(clock.expires);
  const curl = curlField();
  const request = () => ({ mhz: picker.value, for: lifetime.span }) satisfies ClockRequest;

  async function send(method: string, body?: ClockRequest): Promise<void> {
    const response = await change(method, path, { body });
    const { reason, why, warning, warning_why } = (await response.json()) as ClockStatus;
    const remark =
      response.status === ACCEPTED
        ? "saved, and applied when the card answers again"
        : warning && clause(warning, warning_why);
    toast(`${cardName(gpu)}: ${remark ?? clause(reason, why)}.`, remark ? "warn" : "good");
  }

  async function submit(): Promise<void> {
    const problem = picker.problem();
    if (problem) throw new Error(problem);
    lifetime.check();
    await send("PUT", request());
  }

  const facts = [
    least !== null && least === most && `This card can be limited only to its game clock of ${withUnit(most, "MHz")}.`,
    temporary !== null && manual !== null && `A limit of ${withUnit(manual, "MHz")} returns after the temporary one.`,
  ].map((text) => text && h("p", { class: "muted" }, text));
  const form = [notice("info", RISK), picker.element, facts, lifetime.element, curl.element];
  await openDialog({
    title: "Limit the core clock",
    subtitle: cardName(gpu),
    content: clock.settable
      ? form
      : notice("warn", clock.warning ? explain(clock.warning, clock.warning_why) : explain(clock.reason, clock.why)),
    submit: clock.settable ? { label: "Set limit", run: submit } : undefined,
    other: {
      label: temporary !== null && manual !== null ? "Remove both" : "Remove limit",
      run: () => send("DELETE"),
      hidden: () => (temporary ?? manual) === null,
    },
    update: () => curl.show(path, picker.problem() ? null : request()),
  });
}
