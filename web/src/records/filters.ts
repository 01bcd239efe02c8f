// The filters and the paging of a list. Both live in the address.

import type { Query } from "../api/client";
import { live } from "../api/live";
import type { Gpu } from "../api/types";
import { cardName } from "../names";
import { choice, currentRoute, routeTo, routeWith } from "../route";
import { isDay, shiftDay } from "../time";
import { type Child, h } from "../ui/dom";
import { type Options, select, textInput } from "../ui/form";
import { icon } from "../ui/icons";
import { emptyState } from "../ui/parts";
import { actorName } from "./actors";

const FILTERS = ["gpu", "type", "who", "from", "to"];

/** The card that the address names by its id or index, if it is here. */
export function chosenGpu(): Gpu | undefined {
  const wanted = choice("gpu")?.toLowerCase();
  return live.gpus.find(({ id, index }) => id.toLowerCase() === wanted || String(index) === wanted);
}

export const chosenGpuId = (): string | undefined => chosenGpu()?.id ?? choice("gpu");

/** The address names its last day, and the API the moment after it. */
export function pageQuery(): Query {
  const to = choice("to");
  return { before: choice("before"), from: choice("from"), to: to && shiftDay(to, 1) };
}

function setter(key: string): (event: Event) => void {
  return (event) => {
    const control = event.target as HTMLInputElement;
    // A date that is half typed is not valid yet.
    if (control.validity.valid) location.hash = routeWith({ [key]: control.value.trim(), before: "", id: "" });
  };
}

const labelled = (label: string, ...control: Child[]) => h("label", { class: "filter" }, label, control);

/** A value from the address that is no option becomes one, so that the control never shows another. */
export function selectFilter(label: string, key: string, options: Options, chosen = choice(key) ?? ""): HTMLElement {
  const all: Options = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  return labelled(label, select(all, chosen, { "aria-label": label, onchange: setter(key) }));
}

export function gpuFilter(): Child {
  if (live.gpus.length < 2 && !choice("gpu")) return null;
  const cards = live.gpus.map((gpu) => [gpu.id, cardName(gpu)] as const);
  return selectFilter("Card", "gpu", [["", "All cards"], ...cards], chosenGpuId() ?? "");
}

/** Any name can be typed, and those of `actors` are offered. */
export function whoFilter(actors: (string | null)[]): HTMLElement {
  const names = new Set(actors.map((actor) => actor && actorName(actor)).filter(Boolean));
  const offered = [...names].sort().map((value) => h("option", { value }));
  const input = textInput({ value: choice("who"), placeholder: "Anyone", list: "actors", onchange: setter("who") });
  return labelled("Who", input, h("datalist", { id: "actors" }, offered));
}

export function dayFilters(from = choice("from"), to = choice("to")): Child {
  const day = (label: string, key: string, value: string | undefined) => {
    const type = !value || isDay(value) ? "date" : "text";
    return labelled(label, h("input", { type, value, min: "1971-01-01", max: "2999-12-31", onchange: setter(key) }));
  };
  return [day("From", "from", from), day("To", "to", to)];
}

export const isFiltered = (): boolean => [...FILTERS, "before"].some(choice);

export function filterBar(...filters: Child[]): HTMLElement {
  const clear = FILTERS.some(choice) && h("a", { class: "button", href: routeTo(currentRoute().name) }, "Clear");
  return h("div", { class: "filters", role: "search" }, filters, clear);
}

/** Under a page of `what`: the way to earlier ones, or that there are none. */
export function pager(what: string, { rows, more }: { rows: { id: number }[]; more: boolean }): Child {
  const link = (before: number | undefined, ...label: Child[]) =>
    h("a", { class: "button", href: routeWith({ before, id: "" }), onclick: () => scrollTo(0, 0) }, label);
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    choice("before") && link(undefined, icon("earlier"), "Newest"),
    more && link(rows.at(-1)?.id, `Earlier ${what}`, icon("later")),
    !more && rows.length > 0 && h("small", {}, `No earlier ${what}${FILTERS.some(choice) ? " match" : " are kept"}.`),
  );
}

/** For an address that names something which the daemon does not have. */
export function notHere(what: string, why: string, otherwise: string): HTMLElement {
  const link = h("a", { href: routeTo(currentRoute().name) }, otherwise);
  return emptyState(`${what} is not here`, h("p", {}, why, " ", link));
}

export function missingCard(): Child {
  if (!choice("gpu") || chosenGpu()) return null;
  return notHere(`The card ${choice("gpu")}`, "It has been removed, or is in another slot.", "Show what is here");
}
