// One chart of the history: means as lines, minimum to maximum as bands, and a readout for the cursor.

import uPlot from "uplot";
import type { Series, Values } from "../api/types";
import { significant } from "../format";
import { zonedText } from "../time";
import { h, patch } from "../ui/dom";
import { axis, createPlot, cursorAfterKey, timeAxis } from "../ui/plot";
import { themeValue } from "../ui/theme";
import { describeMarks, drawMarks, type Marks } from "./marks";
import { readout } from "./readout";
import type { ChartSpec, Trace } from "./specs";
import { zoomByTouch } from "./touch";
import type { TimeWindow } from "./window";

const SHORTEST_DRAG_PIXELS = 8;
const MARK_REACH_PIXELS = 6;
const HINT =
  "Figures are for the whole range, and means for the time with readings. Drag or pinch to zoom. " +
  "Triangles mark caps that people set, ticks other changes, and shading jobs.";

export interface Shown {
  gpu: string;
  window: TimeWindow;
  series: Series;
  marks: Marks;
}

export interface ChartActions {
  zoom(from: number, to: number): void;
  /** Puts every chart's cursor on a bucket, or takes it away. */
  point(index: number | null): void;
}

/** A reading between two gaps has no line to be part of, so it gets a dot. */
function lonePoints(plot: uPlot, seriesIndex: number): number[] {
  const values = plot.data[seriesIndex] as Values;
  return values.flatMap((value, at) => (value !== null && values[at - 1] == null && values[at + 1] == null ? at : []));
}

/** Three uPlot series for each trace: its line, minimum and maximum. */
function traceSeries({ color, setting }: Trace): uPlot.Series[] {
  const stroke = themeValue(color);
  const mean: uPlot.Series = { stroke, width: 1.5, points: { show: false, filter: lonePoints, size: 3, fill: stroke } };
  const steps = setting && { paths: uPlot.paths.stepped?.({ align: 1 }) };
  const edge: uPlot.Series = { width: 0, points: { show: false }, ...steps };
  return [
    setting ? { ...mean, ...steps, dash: [5 * uPlot.pxRatio, 4 * uPlot.pxRatio] } : mean,
    { ...edge },
    // A band that is narrower than a pixel fades away, and a short peak with it.
    setting ? { ...edge } : { ...edge, width: 1, stroke: `${stroke}99` },
  ];
}

export class HistoryChart {
  readonly element: HTMLElement;
  private readonly readout = h("div", { class: "readout" });
  private readonly note = h("p", { class: "note muted" });
  private readonly plot: uPlot;
  private shown: Shown | null = null;

  constructor(
    private readonly spec: ChartSpec,
    private readonly actions: ChartActions,
  ) {
    const label = `${spec.title} chart. The arrow keys move its cursor.`;
    const area = h("div", { class: "plot", tabindex: 0, role: "group", "aria-label": label });
    area.onkeydown = (event) =>
      actions.point(cursorAfterKey(event, this.plot.cursor.idx ?? null, this.plot.data[0].length - 1));
    const header = h("header", {}, h("h2", {}, spec.title), this.readout);
    this.element = h("section", { class: spec.main ? "panel chart main" : "panel chart" }, header, area, this.note);
    this.plot = createPlot(area, this.options());
    this.plot.over.ondblclick = () => this.zoomOut();
    zoomByTouch(this.plot, actions.zoom);
  }

  show(shown: Shown): void {
    this.shown = shown;
    const divisor = this.spec.divisor ?? 1;
    const columns = this.spec.traces.flatMap(({ metric, setting }) => {
      const { avg = [], min = [], max = [] } = shown.series.series[metric] ?? {};
      return [setting ? max : avg, min, max].map((values) =>
        values.map((value) => (value === null ? null : value / divisor)),
      );
    });
    const empty = columns.every((values) => values.every((value) => value === null));
    this.element.classList.toggle("blank", empty);
    this.plot.setData([shown.series.time, ...columns]);
    this.drawReadout();
  }

  point(index: number | null): void {
    const time = index === null ? undefined : this.plot.data[0][index];
    this.plot.setCursor({ left: time === undefined ? -10 : Math.max(0, this.plot.valToPos(time, "x")), top: 0 });
  }

  clearSelection(): void {
    this.plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }

  close(): void {
    this.plot.destroy();
  }

  private options(): Omit<uPlot.Options, "width" | "height"> {
    const {
      traces,
      main = false,
      axis: [low, high],
    } = this.spec;
    const bands = traces.map(({ color }, at): uPlot.Band => ({
      series: [3 * at + 3, 3 * at + 2],
      fill: `${themeValue(color)}30`,
    }));
    const roomAbove = (max: number) => (max > high ? 1.06 * max : high);
    return {
      padding: [main ? 18 : 8, 8, 0, 0],
      series: [{}, ...traces.flatMap(traceSeries)],
      bands,
      scales: {
        x: { range: () => [this.shown?.window.from ?? 0, this.shown?.window.to ?? 1] },
        y: { range: (_, min, max) => [Math.min(low, min ?? low), roomAbove(max ?? high)] },
      },
      axes: [timeAxis(), axis({ size: 44, space: 28, values: (_, ticks) => ticks.map((tick) => significant(tick)) })],
      cursor: {
        y: false,
        points: { size: (_, seriesIndex) => (seriesIndex % 3 === 1 ? 7 : 0), width: 0 },
        drag: { setScale: false },
        bind: { dblclick: () => null },
        sync: { key: "history", filters: { pub: (type) => type === "mousemove" } },
      },
      hooks: {
        drawAxes: [(plot) => this.shown && drawMarks(plot, this.shown.marks, main)],
        setCursor: [() => this.drawReadout()],
        setSelect: [() => this.zoomToSelection()],
      },
    };
  }

  private zoomToSelection(): void {
    const { left, width } = this.plot.select;
    if (width < SHORTEST_DRAG_PIXELS) return this.clearSelection();
    this.actions.zoom(this.plot.posToVal(left, "x"), this.plot.posToVal(left + width, "x"));
  }

  private zoomOut(): void {
    if (!this.shown) return;
    const { from, to } = this.shown.window;
    this.actions.zoom(from - (to - from) / 2, to + (to - from) / 2);
  }

  private drawReadout(): void {
    if (!this.shown) return;
    const index = this.plot.cursor.idx ?? null;
    patch(this.readout, readout(this.spec, this.shown, index));
    patch(this.note, this.spec.main && this.noteAt(this.shown, index));
  }

  private noteAt({ series, marks }: Shown, index: number | null): string {
    const time = index === null ? undefined : series.time[index];
    if (time === undefined) return HINT;
    const reach = this.plot.posToVal(MARK_REACH_PIXELS, "x") - this.plot.posToVal(0, "x");
    const when = zonedText(time, series.step_seconds < 60 ? "dayAndSecond" : "dayAndMinute");
    return [when, ...describeMarks(marks, time, Math.max(reach, series.step_seconds))].join(" · ");
  }
}
