// What a request for a cap would do to a card, to be told before it is sent.

import type { CapRequest, CapResult, Gpu, PowerCap } from "../api/types";
import { watts } from "../format";
import { explainFully } from "../wording";

/** Null while the card's range is unknown. */
function resolveWatts(cap: PowerCap, asked: CapRequest["watts"]): number | null {
  if (typeof asked === "number") return Number.isFinite(asked) ? asked : null;
  return { min: cap.floor_watts, default: cap.default_watts, max: cap.max_watts }[asked];
}

/** The least that the daemon accepts. Null while the card's range is unknown. */
export function leastWatts(cap: PowerCap): number | null {
  if (cap.floor_watts === null) return null;
  return cap.takes_less ? 1 : Math.max(1, cap.min_watts ?? 1);
}

export function floorWarning(cap: PowerCap, asked: number | null): string | null {
  if (asked === null || cap.floor_watts === null || asked >= cap.floor_watts) return null;
  const floor = watts(cap.floor_watts);
  if (cap.takes_less) {
    return `Experimental: the cap goes to ${floor}, and the core clock is limited to get the card towards ${watts(asked)}.`;
  }
  if (cap.min_watts) return null;
  return `The driver gives this card no minimum. Under ${floor} it may become very slow or unstable.`;
}

/** Whether it takes a clock limit to get the card there. */
export const isUnderFloor = (cap: PowerCap, wanted: number | null): boolean =>
  cap.takes_less && wanted !== null && wanted < (cap.floor_watts ?? 0);

/** Under the floor, the cap itself reads higher than what the card is held to. */
export const presentWatts = (cap: PowerCap): number | null =>
  isUnderFloor(cap, cap.target_watts) ? cap.target_watts : cap.watts;

/** `tried` is the daemon's dry run, once there is one. */
export function capWarnings({ power_cap: cap }: Gpu, request: CapRequest, tried: CapResult | undefined): string[] {
  const [after, refusal] = [tried?.power_cap, tried?.error];
  if (refusal && refusal.code !== "conflict") return [explainFully(refusal.detail, refusal.why)];
  const warnings = [
    cap.floor_watts === null && "The card has not been read yet, so its range is unknown. Setting a cap wakes it.",
    floorWarning(cap, resolveWatts(cap, request.watts)),
    cap.temporary && request.for === undefined && `This also ends the temporary cap of ${watts(cap.temporary.watts)}.`,
    cap.temporary_overrides_policies && !request.override_policies && "Policies are then no longer set aside.",
    after?.warning && explainFully(after.warning, after.warning_why),
  ];
  return warnings.filter((warning) => typeof warning === "string");
}

/** "290 W → 261 W". */
export function capChange({ power_cap: cap }: Gpu, tried: CapResult | undefined): string {
  const [now, after] = [presentWatts(cap), tried?.power_cap?.target_watts];
  if (after == null) return tried?.error ? "stays as it is" : "";
  if (now === null) return watts(after);
  return now === after ? `stays at ${watts(now)}` : `${watts(now)} → ${watts(after)}`;
}
