import type uPlot from "uplot";
import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { Gpu, Sweep, SweepPoint } from "../api/types";
import { applyCap } from "../cap/apply";
import { percent, rate, sentence, span, sum, watts } from "../format";
import { cardName } from "../names";
import { choice, routeWith, type View } from "../route";
import { moment, unixSeconds } from "../time";
import { type Child, h, patch } from "../ui/dom";
import { select } from "../ui/form";
import { button, chip, type Column, emptyState, errorNotice, heading, notice, simulatedChip, table } from "../ui/parts";
import { toastFailure } from "../ui/toast";
import { clause, explain } from "../wording";
import { CURVE_COLORS, drawCurve } from "./curve";
import * as filters from "./filters";
import { type Page, readList, readRecord } from "./pages";
import { asNumber, asText, asTexts, type RecordedCard, recordedCards } from "./report";

const PAGE_SIZE = 50;
const REFRESH_SECONDS = 15;

/** All that were capped together. */
const cardIds = ({ gpu, gpus }: Sweep): string[] => [...new Set([gpu, ...asTexts(gpus)])];
const cardsOf = (sweep: Sweep): RecordedCard[] => recordedCards(cardIds(sweep), sweep.gpu_name, sweep.simulated);

function name(sweep: Sweep): string {
  const cards = cardsOf(sweep).map(({ label }) => label);
  const when = moment(unixSeconds(sweep.time), live.now());
  return [`#${sweep.id}`, sweep.name, cards.join(" and "), when].filter(Boolean).join(" · ");
}

/** The sweep's own sentence, or one made from its points where the tool that saved it gave none. */
function recommendation({ summary, points, recommended_watts: cap }: Sweep): string {
  if (summary) return sentence(summary);
  if (cap === null) return "This sweep recommends no cap.";
  const best = Math.max(...points.map(({ throughput }) => throughput ?? 0));
  const kept = points.find((point) => point.cap_watts === cap)?.throughput;
  return `Cap at ${watts(cap)}${kept ? `: it keeps ${percent(kept / best, 1)} of the best throughput` : ""}.`;
}

function applyControl(gpu: Gpu, cap: number, named: boolean): Child {
  const { settable, source, reason, why: reasonWhy, watts: read, manual_watts, target_watts, in_force } = gpu.power_cap;
  if (!settable) return [chip("Cannot be capped"), h("small", {}, explain(reason, reasonWhy))];
  const where = named ? ` to ${cardName(gpu)}` : "";
  if (manual_watts === cap && target_watts === cap && in_force) return chip(`Applied ${watts(cap)}${where}`, "good");
  const apply = () => applyCap(gpu.id, { watts: cap }).catch(toastFailure);
  const present = in_force ? target_watts : read;
  const state = present === null ? `The card is ${gpu.state}` : `The card is at ${watts(present)} now`;
  const policy = source?.startsWith("policy:") ? `policy ${source.slice("policy:".length)}, ` : "";
  const why = target_watts === null ? "" : `: ${policy}${clause(reason, reasonWhy)}`;
  return [button(`Apply ${watts(cap)}${where}`, apply, { class: "primary" }), h("small", {}, `${state}${why}.`)];
}

function verdict(sweep: Sweep): HTMLElement {
  const [cards, cap] = [cardsOf(sweep), sweep.recommended_watts];
  // One model's best cap says nothing about another's, nor a simulated card's about a real one.
  const control = ({ gpu }: RecordedCard) =>
    cap !== null && (gpu ? applyControl(gpu, cap, cards.length > 1) : chip("That card is not here"));
  const about = h("p", { class: "tags muted" }, name(sweep), simulatedChip(sweep));
  const words = h("div", {}, about, h("h2", {}, recommendation(sweep)));
  return h("section", { class: "panel verdict" }, words, h("div", { class: "apply" }, cards.map(control)));
}

function warnings({ failures, notes, complete }: Sweep): Child {
  const count = asTexts(failures).length + asTexts(notes).length;
  if (live.daemon?.role === "guest" && count > 0) {
    return notice(
      "warn",
      `This sweep has ${count === 1 ? "a warning" : `${count} warnings`}. Press the padlock to read.`,
    );
  }
  return [
    asTexts(failures).map((failure) => notice("bad", sentence(failure))),
    complete === false && notice("warn", "This sweep did not reach all of its caps."),
    asTexts(notes).map((note) => notice("warn", sentence(note))),
  ];
}

/** The line that a job printed is never saved to the daemon, so a job is known here by its name and its unit. */
function whatWasMeasured(sweep: Sweep): HTMLElement {
  const seconds = sum(sweep.points.map((point) => asNumber(point.seconds)));
  const [drift, allowed] = [asNumber(sweep.drift), asNumber(sweep.max_slowdown)];
  const listed = (...parts: unknown[]) => parts.map(asText).filter(Boolean).join(", ");
  const facts = Object.entries({
    Workload: listed(sweep.name, sweep.size),
    Counted: sweep.unit && `${sweep.unit} per second`,
    Kernels: listed(sweep.blas_library || sweep.matrix_kernel, sweep.runtime, sweep.architecture),
    Caps: `${sweep.points.length}${seconds ? `, measured for ${span(seconds)} in all` : ""}`,
    "Slowdown allowed": allowed !== null && percent(allowed, 1),
    "Drift from start to end": drift !== null && percent(drift, 1),
  }).map(([term, text]) => text && h("div", {}, h("dt", {}, term), h("dd", {}, text)));
  const header = h("header", {}, h("h2", {}, "What was measured"));
  return h("section", { class: "panel" }, header, h("dl", { class: "measured" }, facts));
}

function legend({ unit }: Sweep): Child {
  const key = (color: string, text: string) => h("span", { class: "key", "--color": `var(--${color})` }, text);
  const keys = [
    key(CURVE_COLORS.throughput, `Throughput, ${unit ?? "1"}/s (left)`),
    key(CURVE_COLORS.perWatt, `Per watt, ${unit ?? "1"}/J (right)`),
  ];
  return [h("h2", {}, "Speed and efficiency against the cap"), h("div", { class: "readout" }, keys)];
}

function pointsTable(sweep: Sweep): HTMLElement {
  const cap = ({ cap_watts, limited_by, compared }: SweepPoint) =>
    h(
      "span",
      { class: "tags" },
      watts(cap_watts),
      cap_watts === sweep.recommended_watts && chip("Recommended", "good"),
      cap_watts === sweep.most_efficient_watts && chip("Most efficient"),
      limited_by && chip(`Held lower by ${limited_by}`, "warn"),
      compared === false && chip("Not compared", "warn"),
    );
  const columns: Column<SweepPoint>[] = [
    { title: "Cap", cell: cap },
    { title: "Power", numeric: true, cell: (point) => watts(point.power_watts) },
    { title: "Throughput", numeric: true, cell: (point) => rate(point.throughput, sweep.unit, "s") },
    { title: "Standard error", numeric: true, cell: (point) => percent(point.spread, 1) },
    { title: "Slowdown", numeric: true, cell: (point) => percent(point.slowdown, 1) },
    { title: "Per watt", numeric: true, cell: (point) => rate(point.throughput_per_watt, sweep.unit, "J") },
  ];
  const rows = sweep.points.toSorted((a, b) => a.cap_watts - b.cap_watts);
  return h("div", { class: "panel table" }, table(columns, rows));
}

function chooser(listed: Sweep[], chosen: Sweep): Child {
  const sweeps = listed.some(({ id }) => id === chosen.id) ? listed : [...listed, chosen];
  const onchange = (event: Event) => {
    location.hash = routeWith({ id: (event.target as HTMLSelectElement).value });
  };
  const options = sweeps.map((sweep) => [String(sweep.id), name(sweep)] as const);
  return sweeps.length > 1 && select(options, String(chosen.id), { "aria-label": "Sweep", onchange });
}

function noSweeps(): HTMLElement {
  const id = choice("id");
  if (id) return filters.notHere(`Sweep ${id}`, "Old sweeps are deleted in time.", "Show the latest");
  if (filters.isFiltered()) return emptyState("No sweeps match");
  const advice = h("p", {}, "Run ", h("code", {}, "gpuwatt sweep"), " to measure this card at several caps.");
  return emptyState("No sweeps yet", advice);
}

/** A page of sweeps, and the one to show: that which the address names, however old, or else the first. */
async function load(): Promise<Page<Sweep> & { chosen: Sweep | null }> {
  const [id, gpu] = [choice("id"), filters.chosenGpuId()];
  const keep = gpu ? (sweep: Sweep) => cardIds(sweep).includes(gpu) : undefined;
  const page = await readList("sweeps", filters.pageQuery(), PAGE_SIZE, keep);
  return { ...page, chosen: id ? await readRecord("sweeps", id) : (page.rows[0] ?? null) };
}

export function sweepsView(): View {
  const [top, bottom] = [h("div", { class: "view" }), h("div", { class: "view" })];
  const [header, area] = [h("header"), h("div", { class: "plot" })];
  const chart = h("section", { class: "panel chart main", hidden: true }, header, area);
  const sweeps = new Fetched(load, draw);
  let curve: { id: number; plot: uPlot } | null = null;

  function draw(): void {
    if (!top.isConnected) return;
    const page = sweeps.error ? null : sweeps.value;
    const sweep = page?.chosen;
    const paged = page && (page.more || choice("before")) && filters.pager("sweeps", page);
    patch(
      top,
      heading("Sweeps", "What each cap costs in speed, and what it saves.", sweep && chooser(page.rows, sweep)),
      filters.filterBar(filters.gpuFilter(), filters.dayFilters(), paged),
      errorNotice(sweeps.error),
      sweep ? [verdict(sweep), warnings(sweep)] : page && noSweeps(),
    );
    patch(header, sweep && legend(sweep));
    patch(bottom, sweep && [pointsTable(sweep), whatWasMeasured(sweep)]);
    chart.hidden = !sweep;
    if (curve?.id === sweep?.id) return;
    curve?.plot.destroy();
    curve = sweep ? { id: sweep.id, plot: drawCurve(area, sweep) } : null;
  }

  function update(change: Change): void {
    sweeps.follow(change, REFRESH_SECONDS);
    draw();
  }

  return { element: h("div", { class: "view" }, top, chart, bottom), update, close: () => curve?.plot.destroy() };
}
