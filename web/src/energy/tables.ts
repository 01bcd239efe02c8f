// The energy by card, user, program or job, and by hour, day or month.

import { send } from "../api/client";
import { live } from "../api/live";
import type { EnergyGroup, EnergyPeriod, Use } from "../api/types";
import { toCsv } from "../csv";
import { energy, money, percent, sentence, UNKNOWN } from "../format";
import { absentCard, recordedCard } from "../records/report";
import { routeWith } from "../route";
import { timeText, unixSeconds, zonedText } from "../time";
import { type Child, h } from "../ui/dom";
import { chip, type Column, exportButton, share, table } from "../ui/parts";
import { GROUPS, leftOut, MAX_NAMES, type Report } from "./report";
import { gapText } from "./sums";

/** `counted` is false for a card that the total leaves out. */
type Row = Use & { title: Child; counted: boolean };

const UNNAMED: Record<string, [label: string, meaning: string]> = {
  none: ["No job", "programs outside any job, container or service"],
  other: ["Others", `those beyond the largest ${MAX_NAMES}, or too small to be kept apart`],
  idle: ["Idle", "no program held the card"],
  unknown: ["Unknown", "it is not known who worked on the card"],
};

export function stepName({ start }: EnergyPeriod, by: string): string {
  const time = unixSeconds(start);
  return by === "hour" ? zonedText(time, "dayAndMinute") : timeText(time, by === "day" ? "weekdayAndDate" : "month");
}

function panel(top: Child, what: string, rows: Row[], { use }: Report, below?: Child): HTMLElement {
  const part = ({ kwh, counted }: Row) =>
    counted && kwh !== null && use.kwh
      ? h("span", { class: "part", "--filled": share(kwh, use.kwh) }, percent(kwh / use.kwh))
      : UNKNOWN;
  const columns: Column<Row>[] = [
    { title: what, cell: ({ title }) => h("span", { class: "tags" }, title) },
    { title: "Energy", numeric: true, cell: ({ kwh }) => energy(kwh) },
    { title: "Cost", numeric: true, cell: ({ cost }) => money(cost, live.daemon?.currency) },
    { title: "Share", numeric: true, cell: part },
  ];
  const list = rows.length > 0 ? table(columns, rows) : h("p", { class: "muted" }, "Nothing was measured.");
  return h("section", { class: "panel table energy" }, h("header", {}, top), list, below);
}

function fileName({ period }: Report, by: string): string {
  return `gpuwatt-energy-by-${by}-${period.from}-to-${period.to}${live.daemon?.demo ? "-simulated" : ""}.csv`;
}

/** The figures that it changes are at the top. */
function narrowingLink(label: string, to: Record<string, string>): HTMLElement {
  return h("a", { href: routeWith(to), onclick: () => scrollTo(0, 0) }, label);
}

function gapChip(use: { unmeasured_seconds?: number }): Child {
  const text = gapText(use);
  return text && chip(text, "warn");
}

function cardRows({ energy, query }: Report): Row[] {
  return energy.gpus.flatMap((card) => {
    const { label, gpu } = card.present ? recordedCard(card.gpu, "", card.simulated) : absentCard(card.gpu, card.name);
    const why = leftOut(card);
    const name = gpu && !query.gpu ? narrowingLink(label, { gpu: gpu.id }) : label;
    const title = [name, why && h("small", {}, `not in the total: ${why}`), gapChip(card)];
    return gpu || card.kwh !== null ? { ...card, title, counted: !why } : [];
  });
}

function groupTitle({ name, kind }: EnergyGroup): Child {
  if (kind === "named") return name === null ? "Private" : narrowingLink(name, { name });
  const [label, meaning] = UNNAMED[kind] ?? [sentence(kind)];
  return [label, h("small", {}, meaning)];
}

function groupRows({ energy: { groups = [] }, query }: Report): Row[] {
  const shown = query.name ? groups.filter(({ kind, name }) => kind === "named" && name === query.name) : groups;
  return shown.map((group) => {
    const title = [groupTitle(group), group.estimated && chip("Estimate", "info")];
    return { ...group, title, counted: true };
  });
}

export function breakdown(report: Report): HTMLElement {
  const { query, energy } = report;
  const what = energy.group ?? "card";
  const tabs = [undefined, ...GROUPS].map((group) => {
    const link = { href: routeWith({ group, name: "" }), "aria-current": group === energy.group && "true" };
    return h("a", link, sentence(group ?? "card"));
  });
  // The daemon's CSV has every name, however many the table leaves out.
  const csv = async () => (await send("GET", "energy", { query: { ...query, format: "csv" } })).text();
  const top = [
    h("nav", { class: "segments", "aria-label": "Split by" }, tabs),
    // That CSV would have the others' energy too. The one by period is for this name alone.
    !query.name && exportButton(fileName(report, what), csv, false, `Export CSV by ${what}`),
  ];
  const notes = [
    energy.groups?.some(({ estimated }) => estimated) && "An estimate includes a share of energy that others used too.",
    energy.groups?.some(({ name }) => name === null) && "Names need a token: press the padlock.",
  ].map((note) => note && h("p", { class: "note muted" }, note));
  return panel(top, sentence(what), energy.group ? groupRows(report) : cardRows(report), report, notes);
}

/** Newest first, from the first that has energy until now. */
export function stepTable(report: Report): HTMLElement {
  const { by, currency } = report.energy;
  const begun = report.steps.filter(({ start }) => unixSeconds(start) <= live.now());
  const first = begun.findIndex(({ kwh }) => kwh !== null);
  const steps = first < 0 ? [] : begun.slice(first);
  const underWay = unixSeconds(report.energy.to) > live.now() ? steps.at(-1) : undefined;
  const rows = steps.toReversed().map((step) => {
    const title = [stepName(step, by), step.partial && chip(step === underWay ? "So far" : "In part"), gapChip(step)];
    return { ...step, title, counted: true };
  });
  const more = { currency, estimated: report.use.estimated, simulated: live.daemon?.demo };
  const csv = () =>
    toCsv(
      ["period", "start", "kwh", "cost", "currency", "partial", "estimated", "simulated", "unmeasured_seconds"],
      steps.map((step) => ({ ...step, ...more, period: step.label })),
    );
  const save = exportButton(fileName(report, by), csv, steps.length === 0, `Export CSV by ${by}`);
  return panel([h("h2", {}, `By ${by}`), save], sentence(by), rows, report);
}
