import { get, gpuPath, type Query, send } from "../api/client";
import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { Gpu, Series } from "../api/types";
import { span } from "../format";
import { cardName } from "../names";
import { chosenGpu, missingCard } from "../records/filters";
import { choice, currentRoute, routeTo, type View } from "../route";
import { dayOf, moment, zoneName } from "../time";
import { type Child, h, patch } from "../ui/dom";
import { select } from "../ui/form";
import { emptyState, errorNotice, exportButton, heading, iconButton, notice, simulatedChip } from "../ui/parts";
import { HistoryChart, type Shown } from "./chart";
import { type Marks, NO_MARKS, readMarks } from "./marks";
import { CHARTS, METRICS } from "./specs";
import { fit, RANGES, readWindow, stepFor, type TimeWindow, widenTo } from "./window";

const LONGEST_REFRESH_SECONDS = 60;
/** With more marks than this, they are not read again at each event. */
const MANY_MARKS = 1000;

function shownGpu(): Gpu | undefined {
  return choice("gpu") ? chosenGpu() : (live.gpus.find((gpu) => !gpu.integrated) ?? live.gpus[0]);
}

const chosenWindow = (): TimeWindow => readWindow(currentRoute().choices, live.now());
const stepOf = ({ from, to }: TimeWindow): number => stepFor(to - from, live.daemon?.interval_seconds ?? 1);
const bounds = ({ from, to }: TimeWindow) => ({ from: Math.floor(from), to: Math.ceil(to) });
const seriesQuery = (window: TimeWindow): Query => ({
  metrics: METRICS,
  ...bounds(window),
  step: `${stepOf(window)}s`,
});

function go(gpu: string, { from, to, range }: TimeWindow): void {
  location.hash = routeTo("history", range ? { gpu, range } : { gpu, from, to });
}

function zoom(from: number, to: number): void {
  go(shownGpu()?.id ?? "", { ...fit(from, to, live.now()), range: null });
}

function toolbar(gpu: Gpu, window: TimeWindow): Child {
  const { from, to, range } = window;
  const half = (to - from) / 2;
  const options = live.gpus.map((card) => [card.id, cardName(card)] as const);
  const onchange = (event: Event) => go((event.target as HTMLSelectElement).value, window);
  const ranges = [...RANGES.keys()].map((name) =>
    h("a", { href: routeTo("history", { gpu: gpu.id, range: name }), "aria-current": name === range && "true" }, name),
  );
  const query = { ...seriesQuery(window), format: "csv" };
  const csv = async () => (await send("GET", `${gpuPath(gpu.id)}/series`, { query })).text();
  const fileName = `gpuwatt-gpu${gpu.index}${gpu.simulated ? "-simulated" : ""}.csv`;
  return [
    live.gpus.length > 1 && select(options, gpu.id, { "aria-label": "GPU", onchange }),
    h("nav", { class: "segments", "aria-label": "Range" }, ranges),
    h(
      "div",
      { class: "tools" },
      iconButton("earlier", "Earlier", () => zoom(from - half, to - half)),
      iconButton("minus", "Zoom out", () => zoom(from - half, to + half)),
      iconButton("plus", "Zoom in", () => (range ? zoom(from + half, to) : zoom(from + half / 2, to - half / 2))),
      iconButton("later", "Later", () => zoom(from + half, to + half), range !== null),
    ),
    h("div", { class: "last" }, exportButton(fileName, csv, false)),
  ];
}

function caption({ gpu, window: { from, to, range }, series }: Omit<Shown, "marks">): string {
  const last = [`the last ${span(to - from)}`, zoneName(to)].filter(Boolean).join(", in ");
  const when = range ? last : `${moment(from, live.now())} to ${moment(to, live.now())}`;
  const widened = !range && to - from > chosenWindow().to - chosenWindow().from;
  const lines = `${widened ? "No finer figures are kept of that time. " : ""}Lines are means over ${span(series.step_seconds)}; bands run from minimum to maximum.`;
  return `${live.label(gpu)}, ${when}. ${lines}`;
}

function marksLeftOut({ gpu, window }: Omit<Shown, "marks">, { completeFrom }: Marks): Child {
  if (completeFrom === null) return null;
  const events = h("a", { href: routeTo("events", { gpu, from: dayOf(window.from), to: dayOf(window.to) }) }, "Events");
  const cut = moment(completeFrom, live.now());
  return notice(
    "plain",
    `Too many cap changes to mark: some before ${cut} are left out. Zoom in, or see `,
    events,
    ".",
  );
}

async function loadSeries(): Promise<Omit<Shown, "marks">> {
  const [gpu, asked] = [shownGpu()?.id ?? "", chosenWindow()];
  const read = (window: TimeWindow) => get<Series>(`${gpuPath(gpu)}/series`, seriesQuery(window));
  const series = await read(asked);
  const window = widenTo(series.step_seconds, asked, live.now());
  return { gpu, window, series: window === asked ? series : await read(window) };
}

async function loadMarks(): Promise<Marks & { gpu: string }> {
  const gpu = shownGpu()?.id ?? "";
  return { gpu, ...(await readMarks(gpu, bounds(chosenWindow()))) };
}

export function historyView(): View {
  const actions = {
    zoom(from: number, to: number) {
      for (const chart of charts) chart.clearSelection();
      zoom(from, to);
    },
    point(index: number | null) {
      for (const chart of charts) chart.point(index);
    },
  };
  const charts = CHARTS.map((spec) => new HistoryChart(spec, actions));
  const top = h("div", { class: "view" });
  const grid = h(
    "div",
    { class: "charts" },
    charts.map(({ element }) => element),
  );
  const history = new Fetched(loadSeries, drawCharts);
  const marks = new Fetched(loadMarks, drawCharts);
  const shownMarks = () => (marks.value && marks.value.gpu === history.value?.gpu ? marks.value : NO_MARKS);

  function drawTop(): void {
    const gpu = shownGpu();
    grid.hidden = !gpu || history.error !== null;
    if (!gpu) return patch(top, missingCard() || emptyState("No GPU was found"));
    patch(
      top,
      heading("History", history.value ? caption(history.value) : cardName(gpu), simulatedChip(gpu)),
      h("div", { class: "toolbar" }, toolbar(gpu, chosenWindow())),
      errorNotice(history.error ?? (marks.error && `Cap changes and jobs are not marked: ${marks.error}`)),
      history.value && marksLeftOut(history.value, shownMarks()),
    );
  }

  function drawCharts(): void {
    if (!top.isConnected) return;
    drawTop();
    if (!history.value) return;
    for (const chart of charts) chart.show({ ...history.value, marks: shownMarks() });
  }

  function update(change: Change): void {
    drawTop();
    if (!shownGpu()) return;
    const window = chosenWindow();
    const refreshSeconds = window.range ? Math.min(Math.max(1, stepOf(window)), LONGEST_REFRESH_SECONDS) : Infinity;
    if (change !== "event") history.follow(change, refreshSeconds);
    const deferred = change === "event" && shownMarks().changes.length > MANY_MARKS;
    if (!deferred) marks.follow(change, window.range ? LONGEST_REFRESH_SECONDS : Infinity);
  }

  const close = () => charts.forEach((chart) => chart.close());
  return { element: h("div", { class: "view" }, top, grid), update, close };
}
