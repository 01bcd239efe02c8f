// Which stretch of time the history shows, and at what step.

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86400;

export const RANGES = new Map([
  ["5m", 5 * MINUTE],
  ["1h", HOUR],
  ["6h", 6 * HOUR],
  ["24h", DAY],
  ["7d", 7 * DAY],
  ["30d", 30 * DAY],
  ["1y", 365 * DAY],
]);
export const DEFAULT_RANGE = "1h";

const SHORTEST_SECONDS = 20;
const LONGEST_SECONDS = 3650 * DAY;
const FEWEST_POINTS = 4;
const MAX_POINTS = 750;
const STEPS = [
  ...[0.2, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12, 24, 48, 168].map((hours) => hours * HOUR),
];

/** Unix seconds. `range` is set while the window ends now, and so moves with the clock. */
export interface TimeWindow {
  from: number;
  to: number;
  range: string | null;
}

export function readWindow(choices: URLSearchParams, now: number): TimeWindow {
  const [from, to] = [Number(choices.get("from")), Number(choices.get("to"))];
  if (from > 0 && to > from && from < now) return { ...fit(from, to, now), range: null };
  const asked = choices.get("range") ?? "";
  const range = RANGES.has(asked) ? asked : DEFAULT_RANGE;
  return { from: now - (RANGES.get(range) ?? HOUR), to: now, range };
}

/** The nearest window that is neither too short nor too long, and does not reach into the future. */
export function fit(from: number, to: number, now: number): { from: number; to: number } {
  const length = Math.round(Math.min(Math.max(to - from, SHORTEST_SECONDS), LONGEST_SECONDS));
  const end = Math.max(length + 1, Math.round(Math.min((from + to + length) / 2, now)));
  return { from: end - length, to: end };
}

/** Old history has coarse buckets. A window is widened to whole ones, so that its figures are for what it shows. */
export function widenTo(stepSeconds: number, window: TimeWindow, now: number): TimeWindow {
  if (window.range !== null) return window;
  const spare = Math.max(0, FEWEST_POINTS * stepSeconds - (window.to - window.from)) / 2;
  const from = stepSeconds * Math.floor((window.from - spare) / stepSeconds);
  const to = Math.min(now, stepSeconds * Math.ceil((window.to + spare) / stepSeconds));
  return from >= window.from && to <= window.to ? window : { from, to, range: null };
}

/** At least two samples to a bucket: with one, a sample that came a little late would leave a false gap. */
export function stepFor(spanSeconds: number, intervalSeconds: number): number {
  const least = Math.max(spanSeconds / MAX_POINTS, 2 * intervalSeconds);
  return STEPS.find((step) => step >= least) ?? Math.ceil(least);
}
