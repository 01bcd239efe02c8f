// Adds up the daemon's energy report, and says what it leaves out.

import type { Energy, EnergyPeriod, Use } from "../api/types";
import { span, sum } from "../format";

/** A restart leaves a few seconds unmeasured. */
const NOTABLE_GAP_SECONDS = 60;

export type CardEnergy = Energy["gpus"][number];

/** The cost is unknown if any of the energy has no price. */
export function total(uses: (Use | undefined)[]): Use {
  const unpriced = uses.some((use) => use?.kwh && use.cost === null);
  return { kwh: sum(uses.map((use) => use?.kwh)), cost: unpriced ? null : sum(uses.map((use) => use?.cost)) };
}

/** Each of the report's periods, with what some groups used in it. A group lists only some periods. */
export function periodTotals({ periods }: Energy, users: { periods?: EnergyPeriod[] }[]): EnergyPeriod[] {
  const byStart = users.map(({ periods = [] }) => new Map(periods.map((period) => [period.start, period])));
  return periods.map((period) => ({
    ...period,
    ...total(byStart.map((periods) => periods.get(period.start))),
  }));
}

/** "3 h 20 min not measured", or null if the figure lacks nothing of note. */
export function gapText({ unmeasured_seconds: seconds = 0 }: { unmeasured_seconds?: number }): string | null {
  return seconds < NOTABLE_GAP_SECONDS ? null : `${span(seconds)} not measured`;
}
