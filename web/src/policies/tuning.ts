// What a tune policy is doing, and what it has learned.

import { change } from "../access";
import { live } from "../api/live";
import type { Curve, Tuning } from "../api/types";
import { percent, watts } from "../format";
import { modelName } from "../names";
import { moment, unixSeconds } from "../time";
import { openDialog } from "../ui/dialog";
import { type Child, h } from "../ui/dom";
import { button, chip, type Column, simulatedChip, table } from "../ui/parts";
import { toast } from "../ui/toast";
import { clause } from "../wording";

const SIGNALS: Record<string, string> = { steps: "its steps", memory: "memory activity", clock: "the core clock" };
const SOURCES: Record<string, string> = { policy: "the tune policy", run: "run --tune", sweep: "a sweep" };

export function tuningLine(
  { program, phase, cap_watts: cap, slowdown, signal, reason, why }: Tuning,
  label: string,
): HTMLElement {
  const certainty = signal === "clock" ? "at most" : "about";
  const slower = slowdown === null ? "" : `, ${certainty} ${percent(slowdown, 1)} slower`;
  const held = phase === "holding" && program !== null && `${program} at ${watts(cap)}${slower}`;
  const by = signal === null || phase === "waiting" ? "" : `, judged by ${SIGNALS[signal] ?? signal}`;
  const state = { holding: chip("Holding", "good"), searching: chip("Searching", "info") }[phase as string];
  return h(
    "p",
    { class: "tags tuning" },
    state ?? chip("Waiting"),
    h("span", {}, `${label}: ${held || clause(reason, why)}${by}.`),
  );
}

function confirmDeletion({ id, program }: Curve): Promise<boolean> {
  const run = async () => {
    await change("DELETE", `curves/${id}`);
    toast("Deleted the curve.");
  };
  return openDialog({
    title: `Delete the curve of ${program ?? "this program"}?`,
    content: h("p", {}, "A tune policy measures the program again when it next works."),
    submit: { label: "Delete", run, danger: true },
  });
}

function speeds({ points }: Curve): Child {
  const byCap = new Map(points.toSorted((a, b) => b.cap_watts - a.cap_watts).map((point) => [point.cap_watts, point]));
  return h(
    "span",
    { class: "tags" },
    [...byCap].map(([cap, { speed }]) => chip(`${watts(cap)}: ${percent(speed)}`)),
  );
}

export function curvesPanel(curves: Curve[], disabled: boolean, reload: () => void): Child {
  const remove = (curve: Curve) =>
    button("Delete", () => void confirmDeletion(curve).then(reload), {
      "aria-label": `Delete curve ${curve.id}`,
      disabled,
    });
  const columns: Column<Curve>[] = [
    { title: "Program", cell: (curve) => h("strong", {}, curve.program ?? "Private") },
    { title: "Card", cell: (curve) => [modelName(curve.gpu_name), simulatedChip(curve)] },
    { title: "Speed at each cap", cell: speeds },
    { title: "Judged by", cell: ({ signal }) => SIGNALS[signal] ?? signal },
    {
      title: "Measured",
      cell: ({ source, time }) => `${moment(unixSeconds(time), live.now())}, by ${SOURCES[source] ?? source}`,
    },
    { title: "", cell: remove },
  ];
  const header = h("header", {}, h("h2", {}, "Curves: what a cap costs each program"));
  return curves.length > 0 && h("section", { class: "panel table curves" }, header, table(columns, curves));
}
