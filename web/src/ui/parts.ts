// The small pieces that every view is made of.

import { type Child, h, type Properties } from "./dom";
import { icon, type IconName } from "./icons";
import { type Tone, toastFailure } from "./toast";

export type { Tone };

export function chip(text: string, tone: Tone = "plain", title?: string): HTMLElement {
  return h("span", { class: `chip ${tone}`, title }, text);
}

export function simulatedChip({ simulated }: { simulated: boolean }): Child {
  return simulated && chip("Simulated", "info", "These figures come from a model, not from a card.");
}

export function notice(tone: Tone, ...content: Child[]): HTMLElement {
  return h("p", { class: `notice ${tone}` }, content);
}

export function errorNotice(message: string | null): Child {
  return message && notice("bad", message);
}

export function button(label: Child, onclick: () => void, properties: Properties = {}): HTMLButtonElement {
  return h("button", { type: "button", onclick, ...properties }, label);
}

export function iconButton(name: IconName, label: string, onclick: () => void, disabled = false): HTMLElement {
  return button(icon(name), onclick, { class: "square", "aria-label": label, title: label, disabled });
}

export function heading(title: string, about: string, ...tools: Child[]): HTMLElement {
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about));
  return h("header", { class: "heading" }, words, h("div", { class: "tools" }, tools));
}

export function emptyState(title: string, ...advice: Child[]): HTMLElement {
  return h("div", { class: "panel empty" }, h("h2", {}, title), advice);
}

/** One figure of a list with the class `totals`. */
export function tile(label: string, value: string, about: string, alarming = false): HTMLElement {
  const figure = h("dd", {}, h("strong", {}, value), h("span", { class: "muted" }, about));
  return h("div", { class: alarming ? "panel alarming" : "panel" }, h("dt", {}, label), figure);
}

/** A share of `whole` for a CSS width, held between 0 and 100%. */
export function share(part: number | null, whole: number | null): string {
  return `${part && whole ? Math.max(0, Math.min(100, (100 * part) / whole)).toFixed(1) : 0}%`;
}

export interface Column<Row> {
  title: string;
  cell(row: Row): Child;
  numeric?: boolean;
}

/**
 * At a phone's width, each row becomes a block in which the cells carry their own titles. `remarks` go under a row,
 * across all its columns.
 */
export function table<Row>(columns: Column<Row>[], rows: Row[], remarks?: (row: Row) => HTMLElement[]): HTMLElement {
  const align = (column: Column<Row>) => column.numeric && "numeric";
  const cells = (row: Row) =>
    columns.map((column) => h("td", { class: align(column), "data-title": column.title }, column.cell(row)));
  const under = (lines: HTMLElement[]) =>
    lines.length > 0 && h("tr", { class: "remarks" }, h("td", { colspan: columns.length }, lines));
  const titles = columns.map((column) => h("th", { class: align(column), scope: "col" }, column.title));
  const body = rows.map((row) => [h("tr", {}, cells(row)), remarks && under(remarks(row))]);
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}

export function exportButton(
  fileName: string,
  csv: () => string | Promise<string>,
  disabled: boolean,
  label = "Export CSV",
): HTMLElement {
  const save = async () => {
    const href = URL.createObjectURL(new Blob([await csv()], { type: "text/csv" }));
    h("a", { href, download: fileName }).click();
    URL.revokeObjectURL(href);
  };
  const attempt = () => save().catch(toastFailure);
  return button([icon("download"), "CSV"], attempt, { "aria-label": label, disabled });
}
