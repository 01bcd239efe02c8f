// Energy by day, for the whole box.

import { live } from "../api/live";
import type { Energy, Use } from "../api/types";
import { gapText, total } from "../energy/sums";
import { energyAndCost, fixed } from "../format";
import { routeTo } from "../route";
import { dayOf, timeText, unixSeconds } from "../time";
import { h } from "../ui/dom";
import { errorNotice, share } from "../ui/parts";

export const DAYS_SHOWN = 14;
const LOWEST_SCALE_KWH = 0.1;

export type Day = Use & { start: number; unmeasured_seconds: number };

/** Oldest first, ending with today. */
export function dailyTotals({ periods }: Energy): Day[] {
  return periods.slice(-DAYS_SHOWN).map((period) => ({ ...period, start: unixSeconds(period.start) }));
}

/** `days` is null until the daemon has answered. */
export function energyPanel(days: Day[] | null, error: string | null): HTMLElement {
  const title = h("h2", {}, "Energy by day, in kWh");
  if (!days || error) return h("section", { class: "panel" }, h("header", {}, title), errorNotice(error));
  const currency = live.daemon?.currency;
  const most = Math.max(0, ...days.map(({ kwh }) => kwh ?? 0));
  const digits = most < 1 ? 2 : most < 10 ? 1 : 0;
  const bars = days.map((day) => {
    const date = timeText(day.start, "day");
    const figure = day.kwh === null ? "nothing measured" : energyAndCost(day, currency);
    const title = [`${date}: ${figure}`, day.kwh !== null && gapText(day)].filter(Boolean).join(", ");
    const bar = h("span", {
      class: gapText(day) ? "column incomplete" : "column",
      "data-kwh": day.kwh !== null && fixed(day.kwh, digits),
      "--filled": share(day.kwh, Math.max(most, LOWEST_SCALE_KWH)),
    });
    return h("li", { title, "aria-label": title }, bar, h("span", {}, date.split(" ")[0]));
  });
  const href = routeTo("energy", { from: dayOf(days[0]?.start ?? live.now()), to: dayOf(live.now()) });
  const summary = h("a", { href }, `${energyAndCost(total(days), currency)} in ${DAYS_SHOWN} days`);
  return h(
    "section",
    { class: "panel" },
    h("header", {}, title, most > 0 && summary),
    most > 0 ? h("ol", { class: "days" }, bars) : h("p", { class: "muted" }, "Nothing has been measured yet."),
  );
}
