// A sweep's throughput, and its throughput per watt, against the cap.

import uPlot from "uplot";
import type { Sweep } from "../api/types";
import { significant, watts } from "../format";
import { axis, createPlot } from "../ui/plot";
import { themeValue } from "../ui/theme";

export const CURVE_COLORS = { throughput: "accent", perWatt: "orange" };

function padded(low: number | null, high: number | null): uPlot.Range.MinMax {
  if (low === null || high === null) return [0, 1];
  // At least a twentieth of the value, so that noise on a flat curve does not look like a trend.
  const margin = Math.max(0.12 * (high - low), 0.05 * high) || 1;
  return [Math.max(0, low - margin), high + margin];
}

function markRecommended(plot: uPlot, cap: number): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const x = plot.valToPos(cap, "x", true);
  ctx.save();
  ctx.fillStyle = `${themeValue("accent")}1c`;
  ctx.fillRect(x - 14 * scale, bbox.top, 28 * scale, bbox.height);
  ctx.fillStyle = themeValue("text");
  ctx.font = `${11 * scale}px ${themeValue("font")}`;
  ctx.textAlign = "center";
  ctx.textBaseline = "bottom";
  ctx.fillText("Recommended", x, bbox.top - 4 * scale);
  ctx.restore();
}

export function drawCurve(parent: HTMLElement, { points, recommended_watts: recommended }: Sweep): uPlot {
  // A point that something else held lower says nothing of its cap.
  const sorted = points
    .filter((point) => !point.limited_by && point.compared !== false)
    .toSorted((a, b) => a.cap_watts - b.cap_watts);
  const caps = sorted.map((point) => point.cap_watts);
  const [lowest = 0, highest = 0] = [caps[0], caps.at(-1)];
  const margin = Math.max(2, 0.06 * (highest - lowest));
  const line = (scale: keyof typeof CURVE_COLORS): uPlot.Series => {
    const stroke = themeValue(CURVE_COLORS[scale]);
    return { scale, stroke, width: 2, points: { show: true, size: 8, fill: stroke } };
  };
  const side = (scale: keyof typeof CURVE_COLORS, options: uPlot.Axis) =>
    axis({
      scale,
      size: 54,
      stroke: themeValue(CURVE_COLORS[scale]),
      values: (_, ticks) => ticks.map((tick) => significant(tick)),
      ...options,
    });
  const range: uPlot.Range.Function = (_, low, high) => padded(low, high);
  const plot = createPlot(parent, {
    padding: [22, 0, 0, 0],
    series: [{}, line("throughput"), line("perWatt")],
    scales: {
      x: { time: false, range: [lowest - margin, highest + margin] },
      throughput: { range },
      perWatt: { range },
    },
    axes: [
      axis({ size: 28, space: 56, incrs: [1, 2, 5, 10, 20, 50, 100], values: (_, ticks) => ticks.map(watts) }),
      side("throughput", {}),
      side("perWatt", { side: 1, grid: { show: false } }),
    ],
    cursor: { show: false },
    hooks: { drawAxes: [(self) => recommended !== null && markRecommended(self, recommended)] },
  });
  plot.setData([caps, sorted.map((point) => point.throughput), sorted.map((point) => point.throughput_per_watt)]);
  return plot;
}
