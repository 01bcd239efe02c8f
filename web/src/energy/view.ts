import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { PriceSpan } from "../api/types";
import { energy, energyAndCost, money, percent, price, sentence, span } from "../format";
import * as filters from "../records/filters";
import { choice, routeWith, type View } from "../route";
import { dayOf, timeText, unixSeconds, zonedText, zoneName } from "../time";
import { type Child, h, patch } from "../ui/dom";
import { chip, errorNotice, heading, iconButton, notice, simulatedChip, tile } from "../ui/parts";
import { type Span, SpanChart } from "./chart";
import { DEFAULT_PRESET, faultOf, neighbour, PRESETS, stepFor, stepsFor } from "./period";
import { chosenPeriod, readReport, type Report } from "./report";
import { gapText } from "./sums";
import { breakdown, stepName, stepTable } from "./tables";

const REFRESH_SECONDS = 60;
const PRICE_SOURCES: Record<string, string> = {
  dated: "dated price",
  tariff: "tariff",
  price_per_kwh: "standing rate",
};

function controls(): Child {
  const period = chosenPeriod();
  const preset = choice("from") || choice("to") ? null : (choice("period") ?? DEFAULT_PRESET);
  const presets = [...PRESETS].map(([name, { label }]) => {
    const href = routeWith({ period: name, from: "", to: "", by: "" });
    return h("a", { href, "aria-current": name === preset && "true" }, label);
  });
  const move = (direction: -1 | 1) => () => {
    location.hash = routeWith({ period: "", ...neighbour(period, direction) });
  };
  const faulty = faultOf(period) !== null;
  const steps = stepsFor(period).map((step) => [step, sentence(step)] as const);
  return [
    h(
      "div",
      { class: "toolbar periods" },
      h("nav", { class: "segments", "aria-label": "Period" }, presets),
      h(
        "div",
        { class: "tools" },
        iconButton("earlier", "Earlier", move(-1), faulty),
        iconButton("later", "Later", move(1), faulty || period.to >= dayOf(live.now())),
      ),
    ),
    filters.filterBar(
      filters.dayFilters(period.from, period.to),
      filters.gpuFilter(),
      !faulty && filters.selectFilter("Step", "by", steps, stepFor(period, choice("by"))),
    ),
  ];
}

function caption({ energy: { from, to, group }, query: { gpu, name } }: Report): string {
  const days = new Set([unixSeconds(from), unixSeconds(to) - 1].map((time) => timeText(time, "date")));
  const zone = zoneName(unixSeconds(from));
  const cards = gpu ? live.label(String(gpu)) : "all cards";
  const who = name ? `The ${group} ${name} on ${cards}` : sentence(cards);
  return `${who}, ${[...days].join(" to ")}${zone && `, in ${zone}`}. The rest of the machine is not counted.`;
}

function tiles({ use: { kwh, cost, estimated }, energy: { currency, to }, prices }: Report): HTMLElement {
  const about = [estimated && "estimate", unixSeconds(to) > live.now() && "so far"].filter(Boolean).join(", ");
  return h(
    "dl",
    { class: "totals" },
    tile("Energy", energy(kwh), kwh === null ? "nothing measured" : about),
    tile("Cost", money(cost, currency), cost === null ? "" : about),
    tile("Mean price", price(kwh && cost !== null ? cost / kwh : null, currency), "per kWh"),
    tile("Price now", price(prices.now_per_kwh, currency), "per kWh"),
  );
}

const isPriced = ({ prices }: Report): boolean => prices.effective.some(({ per_kwh }) => per_kwh !== null);

function priceNotice(report: Report): Child {
  const { use, energy: whole } = report;
  if (!use.kwh || use.cost !== null) return null;
  const remedy = ["Set one with ", h("code", {}, "gpuwatt prices --rate 0.30 --from DATE"), "."];
  if (!isPriced(report)) return notice("plain", "No price is known for this period. ", remedy);
  const part = report.query.name ? "Some of the energy" : energy(whole.unpriced_kwh);
  return notice("warn", `${part} has no price, so the whole cost is unknown. `, remedy);
}

function gapNotice({ energy: whole }: Report): Child {
  const gap = gapText(whole);
  return gap && notice("warn", `Incomplete: ${gap}, while gpuwatt was stopped or could not read a card.`);
}

function savingsNotice({ energy: { savings, total_kwh: all, currency }, query }: Report): Child {
  if (!savings || query.name) return null;
  const size = { kwh: Math.abs(savings.kwh), cost: savings.cost === null ? null : Math.abs(savings.cost) };
  const effect = `Caps ${savings.kwh < 0 ? "cost" : "saved"} ${energyAndCost(size, currency)}`;
  const share = all && savings.covered_kwh / all;
  const covered = `This covers the ${percent(share, share && share < 0.1 ? 1 : 0)} of the energy for which a curve is known.`;
  return notice(
    "plain",
    chip("Estimate", "info"),
    ` ${effect}, and work took ${span(savings.seconds_lost)} longer. ${covered}`,
  );
}

/** The changes of the standing rate within the period. */
function ratesNote({ prices: { rates }, energy: { from, to, currency } }: Report): Child {
  const within = rates.filter((rate) => rate.from !== null && rate.from > from && rate.from < to);
  const changes = within.map(
    (rate) => `${price(rate.per_kwh, currency)} on ${zonedText(unixSeconds(rate.from ?? ""), "dayAndMinute")}`,
  );
  return changes.length > 0 && h("p", { class: "muted" }, `The standing rate changed to ${changes.join(", and to ")}.`);
}

function energySpans({ steps, energy: { to, by, currency } }: Report): Span[] {
  return steps.map((step, at) => {
    const figure = step.kwh === null ? "nothing measured" : energyAndCost(step, currency);
    const words = [
      stepName(step, by),
      h("strong", {}, figure),
      step.partial && step.kwh !== null && chip("In part"),
      gapText(step),
    ];
    return { from: unixSeconds(step.start), to: unixSeconds(steps[at + 1]?.start ?? to), value: step.kwh, words };
  });
}

function priceSpan({ per_kwh: value, source = "none", ...times }: PriceSpan): Span {
  const [from, to] = [unixSeconds(times.from), unixSeconds(times.to)];
  const figure = value === null ? "no price" : price(value, live.daemon?.currency);
  const when = `${timeText(from, "dayAndMinute")} to ${zonedText(to, "dayAndMinute")}`;
  return { from, to, value, words: [when, h("strong", {}, figure), PRICE_SOURCES[source]] };
}

export function energyView(): View {
  const [top, tables] = [h("div", { class: "view" }), h("div", { class: "halves" })];
  const [bars, steps] = [new SpanChart("Energy", "bars"), new SpanChart("Price", "steps")];
  const results = h("div", { class: "view" }, bars.element, steps.element, tables);
  const fetched = new Fetched(readReport, draw);

  function draw(): void {
    if (!top.isConnected) return;
    const missing = filters.missingCard();
    const report = missing || fetched.error ? null : fetched.value;
    const everyone = report?.query.name && h("a", { class: "button", href: routeWith({ name: "" }) }, "Show all");
    const simulated = simulatedChip({ simulated: live.daemon?.demo ?? false });
    patch(
      top,
      heading(
        "Energy",
        report ? caption(report) : "What the cards used, and what it cost.",
        simulated,
        everyone || null,
      ),
      controls(),
      missing || errorNotice(fetched.error),
      report && [tiles(report), gapNotice(report), priceNotice(report), savingsNotice(report), ratesNote(report)],
    );
    results.hidden = !report;
    if (!report) return;
    const { currency, by } = report.energy;
    const cut = report.prices.more ? ", for the end of the period only" : "";
    bars.show(`Energy by ${by}, in kWh`, energySpans(report));
    steps.show(`Price per kWh${currency ? `, in ${currency}` : ""}${cut}`, report.prices.effective.map(priceSpan));
    steps.element.hidden = !isPriced(report);
    patch(tables, breakdown(report), stepTable(report));
  }

  function update(change: Change): void {
    if (change !== "event" && !filters.missingCard()) fetched.follow(change, REFRESH_SECONDS);
    if (change === "connected" || change === "link") draw();
  }

  const close = () => [bars, steps].forEach((chart) => chart.close());
  return { element: h("div", { class: "view" }, top, results), update, close };
}
