// The fields for when a policy applies, whatever its type.

import { live } from "../api/live";
import type { Process, When } from "../api/types";
import { sentence } from "../format";
import { type Child, h, patch } from "../ui/dom";
import { checkbox, Choice, field, group, readNumber, row, textInput } from "../ui/form";
import { button } from "../ui/parts";
import { DAYS, formatDays, parseDays } from "./days";

const NAMES_OFFERED = 12;

interface Condition {
  label: string;
  given: boolean;
  fields: Child;
  /** Throws what the reader must mend. */
  read(): When;
  update?(): void;
}

const typed = (input: HTMLInputElement): string | undefined => input.value.trim() || undefined;

function hours(when: When): Condition {
  const dayOptions = DAYS.map((day) => [day, sentence(day)] as const);
  const days = new Choice("Days", "checkbox", dayOptions, parseDays(when.days));
  const from = textInput({ value: when.from, placeholder: "00:00" });
  const to = textInput({ value: when.to, placeholder: "24:00" });
  const months = textInput({ value: when.months, placeholder: "All, or such as jun-sep" });
  const zone = textInput({ value: when.zone, placeholder: live.daemon?.time_zone });
  return {
    label: "On certain days or hours",
    given: Boolean(when.days || when.from || when.months),
    fields: [
      days.element,
      row(field("From", from), field("To", to), field("Time zone", zone)),
      field("Months", months),
    ],
    read() {
      if (days.values.length === 0) throw new Error("Choose at least one day.");
      const window = (typed(from) || typed(to)) && { from: typed(from) ?? "00:00", to: typed(to) ?? "24:00" };
      const someDays = days.values.length < DAYS.length && { days: formatDays(days.values) };
      if (!window && !someDays && !typed(months))
        throw new Error("Leave out a day or give hours, or untick “On certain days or hours”.");
      return { ...someDays, ...window, months: typed(months), zone: typed(zone) };
    },
  };
}

/** A field with a button for each of the names that the cards' processes have now. */
function nameField(label: string, input: HTMLInputElement, namesOf: (process: Process) => (string | null)[]) {
  const offers = h("div", { class: "presets" });
  const offer = (name: string) =>
    button(name, () => {
      input.value = name.replace(/[*?[\\]/g, (special) => (special === "\\" ? "\\\\" : `[${special}]`));
      input.dispatchEvent(new Event("input", { bubbles: true }));
    });
  const update = () => {
    const names = new Set(live.gpus.flatMap(({ processes }) => processes.flatMap(namesOf)));
    const shown = [...names].filter((name): name is string => Boolean(name)).toSorted();
    patch(offers, shown.length > 0 && h("small", {}, "On a card now:"), shown.slice(0, NAMES_OFFERED).map(offer));
  };
  return { update, element: h("div", { class: "field" }, field(label, input), offers) };
}

function holder(when: When): Condition {
  const process = textInput({ value: when.process?.toString(), placeholder: "Any, or such as train.py, ollama" });
  const working = checkbox("Only while it works, not while it merely holds the card", when.working === true);
  const user = textInput({ value: when.user, placeholder: "Anyone" });
  const fields = [
    nameField("Program", process, ({ program, name }) => [program, name]),
    nameField("User", user, ({ user }) => [user]),
  ];
  return {
    label: "While a program or a user holds the card",
    given: Boolean(when.process || when.user || when.working),
    fields: [fields.map(({ element }) => element), working.element],
    update: () => fields.forEach(({ update }) => update()),
    read() {
      if (!typed(process) && !typed(user) && !working.input.checked) throw new Error("Name a program or a user.");
      return { process: typed(process), user: typed(user), working: working.input.checked || undefined };
    },
  };
}

function price(when: When): Condition {
  const above = textInput({ value: when.price_above, inputmode: "decimal" });
  const currency = live.daemon?.currency;
  return {
    label: "While energy is expensive",
    given: when.price_above != null,
    fields: field("Price above", above, `For a kWh${currency ? `, in ${currency}` : ""}.`),
    read: () => ({ price_above: readNumber(above.value, "the price") }),
  };
}

export function conditionFields(when: When): { element: HTMLElement; update(): void; read(): When | undefined } {
  const parts = [hours(when), holder(when), price(when)].map((condition) => ({
    condition,
    chosen: checkbox(condition.label, condition.given),
    details: h("div", { class: "group nested" }, condition.fields),
  }));
  const controls = group(parts.map(({ chosen, details }) => [chosen.element, details]));
  return {
    element: h("fieldset", {}, h("legend", {}, "Apply it only"), controls),
    update() {
      for (const { condition, chosen, details } of parts) {
        details.hidden = !chosen.input.checked;
        condition.update?.();
      }
    },
    read() {
      const entries = parts.flatMap(({ condition, chosen }) =>
        Object.entries(chosen.input.checked ? condition.read() : {}),
      );
      return entries.length > 0 ? Object.fromEntries(entries) : undefined;
    },
  };
}
