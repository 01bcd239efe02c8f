// Reads the energy and the prices that the address asks for.

import { get, type Query } from "../api/client";
import { live } from "../api/live";
import type { Energy, EnergyPeriod, Prices, Use } from "../api/types";
import { chosenGpuId } from "../records/filters";
import { choice, currentRoute } from "../route";
import { dayOf, shiftDay } from "../time";
import { faultOf, type Period, readPeriod, stepFor } from "./period";
import { type CardEnergy, periodTotals, total } from "./sums";

export const GROUPS = ["user", "program", "job"] as const;
export const MAX_NAMES = 100;

export interface Report {
  period: Period;
  /** What the daemon was asked. */
  query: Query;
  energy: Energy;
  prices: Prices;
  /** Of the one user, program or job that the address names, or else of the cards. So are `steps`. */
  use: Use & { estimated: boolean };
  steps: EnergyPeriod[];
}

export const chosenPeriod = (): Period => readPeriod(currentRoute().choices, dayOf(live.now()));
export const chosenGroup = () => GROUPS.find((group) => group === choice("group")?.toLowerCase());

/** Why the daemon leaves a card out of its totals, if it does. */
export function leftOut({ in_total: counted, simulated }: CardEnergy): string | null {
  if (counted) return null;
  if (simulated !== live.daemon?.demo) return simulated ? "it is simulated" : "this is the demo";
  return "its power includes the CPU's";
}

export async function readReport(): Promise<Report> {
  const [period, group] = [chosenPeriod(), chosenGroup()];
  const fault = faultOf(period);
  if (fault) throw new Error(fault);
  const range = { from: period.from, to: shiftDay(period.to, 1) };
  const name = group && choice("name");
  const query = {
    ...range,
    by: stepFor(period, choice("by")),
    gpu: chosenGpuId(),
    group,
    name,
    periods: name && "true",
  };
  const [energy, prices] = await Promise.all([
    get<Energy>("energy", { ...query, limit: group && MAX_NAMES }),
    get<Prices>("prices", range),
  ]);
  // The daemon takes the name for a glob, which may match others too.
  const named = name && energy.groups?.filter((each) => each.kind === "named" && each.name === name);
  const use = named
    ? { ...total(named), estimated: named.some((each) => each.estimated) }
    : { kwh: energy.total_kwh, cost: energy.total_cost, estimated: false };
  return { period, query, energy, prices, use, steps: named ? periodTotals(energy, named) : energy.periods };
}
