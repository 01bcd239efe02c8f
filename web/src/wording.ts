// Words the daemon's reasons for the page: with names for cards, times in the daemon's zone, and its forms' own words.

import type { Gpu, Reason } from "./api/types";
import { sentence } from "./format";
import { cardInSentence } from "./names";
import { unixSeconds, zonedText, zoneName } from "./time";

/** The daemon's sentence for each code, and its cards. The live connection keeps both fresh. */
export const vocabulary: { sentences: Record<string, string>; cards: Gpu[] } = { sentences: {}, cards: [] };

/** Where the daemon's advice is for the API or the command. */
const PAGE_SENTENCES: Record<string, string> = {
  under_minimum: "The kernel driver sets this minimum from the board's firmware: choose Min to get {watts} W",
  over_maximum: "The board's firmware sets this maximum: choose Max to get {watts} W",
  request_not_kept: "{gpu:card}: {cause}. This card stays as it was",
  policy_disabled: "it is switched off",
  policy_changed: "policy {policy} was changed elsewhere meanwhile: close this, and look at it again",
  no_price_ever: "no price of energy is known, so its price is never met",
  sensor_refused: "{gpu:card} has no {sensor} sensor: choose one that it has ({sensors}), or choose other cards",
  budget_of_unknown_draw:
    "nothing is known of what {gpu:card} may draw, so no budget can hold it: choose the other cards",
  token_needed_to_change: "changing things needs the daemon's token: press the padlock",
  token_needed_to_read: "reading this needs a token: press the padlock",
  token_wrong: "the token that this browser keeps is not valid any more: press the padlock",
};

const FIELD_LABELS: Record<string, string> = {
  "when.process": "Program: ",
  "when.zone": "Time zone: ",
  "when.months": "Months: ",
  "when.price_above": "Price: ",
  target_celsius: "Target: ",
  max_slowdown: "Slowdown: ",
  mhz: "Clock limit: ",
  for: "Duration: ",
};

function wordValue(value: unknown, name: string, kind: string | undefined): string | null {
  if (Array.isArray(value)) {
    const parts = (value as (Reason | string)[]).map((part) => (typeof part === "string" ? part : word(part)));
    return parts.includes(null) ? null : parts.join(", ");
  }
  if (typeof value !== "string") return typeof value === "number" ? String(value) : null;
  if (kind === "card") return cardInSentence(value, vocabulary.cards);
  if (kind === "time") return zonedText(unixSeconds(value), "dateAndMinute");
  return name === "until" ? [value, zoneName(Date.now() / 1000)].filter(Boolean).join("\u00a0") : value;
}

/** Null if its code is unknown, or a value is withheld. */
function word({ code, subject, values }: Reason): string | null {
  const ofField = code === "key_wrong" && subject !== null && `${FIELD_LABELS[subject] ?? ""}{fault}`;
  const template = ofField || (PAGE_SENTENCES[code] ?? vocabulary.sentences[code]);
  let whole = template !== undefined;
  const text = (template ?? "")
    .replace("{name:public} ({id:public})", "{id:card}")
    .replace(/\{(\w+)(?::(\w+))?\}/g, (_, name: string, kind?: string) => {
      const value = wordValue(values[name], name, kind);
      whole &&= value !== null;
      return value ?? "";
    });
  return whole ? text : null;
}

/** A reason as a clause. `text` is the daemon's own sentence for it, which stands where the page cannot do better. */
export const clause = (text: string, why: Reason | null | undefined): string => (why && word(why)) ?? text;

export const explain = (text: string, why: Reason | null | undefined): string => sentence(clause(text, why));

/** With its full stop. */
export const explainFully = (text: string, why: Reason | null | undefined): string =>
  explain(text, why).replace(/\.?$/, ".");
