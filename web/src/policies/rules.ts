// The fields of each type of policy. The daemon judges their values, and its errors name the field.

import { type PolicyRequest, type Sensor, SENSORS, type Watts } from "../api/types";
import { sentence } from "../format";
import { h } from "../ui/dom";
import { field, group, readNumber, row, select, textInput } from "../ui/form";

export interface RuleFields {
  label: string;
  element: HTMLElement;
  /** Throws what the reader must mend. */
  read(): Partial<PolicyRequest>;
}

const explained = (about: string, fields: HTMLElement): HTMLElement => group(h("p", { class: "muted" }, about), fields);

function readWatts(input: HTMLInputElement): Watts {
  const text = input.value
    .trim()
    .toLowerCase()
    .replace(/\s*w(atts)?$/, "");
  if (text === "min" || text === "max" || text === "default") return text;
  if (!/^\d+$/.test(text)) throw new Error("Give the cap as a whole number of watts, or as min, max or default.");
  return Number(text);
}

function capFields(policy: PolicyRequest | undefined): RuleFields {
  const cap = textInput({ value: policy?.watts });
  return {
    label: "Cap",
    element: explained(
      "A ceiling for each card: always, at certain hours, or while a program runs.",
      field("Cap in watts", cap, "Or min, max or default, which mean each card's own."),
    ),
    read: () => ({ watts: readWatts(cap) }),
  };
}

function thermalFields(policy: PolicyRequest | undefined): RuleFields {
  const sensor = select(
    SENSORS.map((name) => [name, sentence(name)]),
    policy?.sensor,
  );
  const target = textInput({ inputmode: "decimal", value: policy?.target_celsius ?? 80 });
  return {
    label: "Temperature",
    element: explained(
      "Lowers the cap as far as it takes to hold a temperature.",
      row(field("Sensor", sensor), field("Target in °C", target)),
    ),
    read: () => ({
      sensor: sensor.value as Sensor,
      target_celsius: readNumber(target.value.replace(/°?c$/i, ""), "the target"),
    }),
  };
}

function tuneFields(policy: PolicyRequest | undefined): RuleFields {
  const percent = textInput({
    inputmode: "decimal",
    value: Number((100 * (policy?.max_slowdown ?? 0.05)).toPrecision(12)),
  });
  return {
    label: "Tune",
    element: explained(
      "Measures whatever program works on a card, and gives it the lowest cap that keeps it fast enough.",
      field("Slowdown allowed, in %", percent),
    ),
    read: () => ({
      max_slowdown: readNumber(percent.value.replace(/%$/, ""), "the slowdown") / 100,
      settle: policy?.settle,
      measure: policy?.measure,
    }),
  };
}

function budgetFields(policy: PolicyRequest | undefined): RuleFields {
  const total = textInput({ inputmode: "numeric", value: policy?.watts });
  return {
    label: "Budget",
    element: explained("Keeps the sum of the cards' caps within a total.", field("Total in watts", total)),
    read: () => ({ watts: readNumber(total.value.replace(/w(atts)?$/i, ""), "the total") }),
  };
}

export const RULES = new Map([
  ["cap", capFields],
  ["tune", tuneFields],
  ["thermal", thermalFields],
  ["budget", budgetFields],
]);
