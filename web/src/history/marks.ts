// Cap changes and jobs, drawn over the history.

import uPlot from "uplot";
import { live } from "../api/live";
import type { DaemonEvent, Job } from "../api/types";
import { fixed, watts } from "../format";
import { actorName, isPerson } from "../records/actors";
import { jobName } from "../records/jobs";
import { readList } from "../records/pages";
import { unixSeconds } from "../time";
import { themeValue } from "../ui/theme";

/** With more changes than this in view, their lines would hide the chart. */
const MAX_LINES = 24;
const MAX_CHANGES = 5000;
const LABEL_HEIGHT = 16;

export interface Marks {
  changes: { time: number; text: string; byPerson: boolean }[];
  jobs: { from: number; to: number; name: string }[];
  /** Set if there were too many changes: some before this time are left out. */
  completeFrom: number | null;
}

export const NO_MARKS: Marks = { changes: [], jobs: [], completeFrom: null };

function changeMark({ time, old_watts, new_watts, actor }: DaemonEvent): Marks["changes"][number] {
  const text = `cap ${fixed(old_watts)} → ${watts(new_watts)} by ${actorName(actor)}`;
  return { time: unixSeconds(time), text, byPerson: isPerson(actor) };
}

function jobMark(job: Job): Marks["jobs"][number] {
  const to = job.state === "running" ? Infinity : unixSeconds(job.ended ?? job.started);
  return { from: unixSeconds(job.started), to, name: jobName(job) };
}

/** People's changes are read apart from the others, so that a busy policy cannot crowd them out. */
export async function readMarks(gpu: string, range: { from: number; to: number }): Promise<Marks> {
  const type = "cap_set,cap_changed,cap_reapplied,cap_changed_outside";
  const changesBy = (actor: string) => readList("events", { gpu, type, actor, ...range }, MAX_CHANGES);
  const overlaps = (job: Job) => job.gpus.includes(gpu) && jobMark(job).to >= range.from;
  const [jobs, ...pages] = await Promise.all([
    readList("jobs", { to: range.to }, Infinity, overlaps),
    ...["user", "token", "policy", "daemon", "outside"].map(changesBy),
  ]);
  const cuts = pages.flatMap(({ rows, more }) => (more ? unixSeconds(rows.at(-1)?.time ?? "") : []));
  const events = pages.flatMap(({ rows }) => rows).filter((event) => event.new_watts !== event.old_watts);
  return {
    changes: events.map(changeMark),
    jobs: jobs.rows.map(jobMark),
    completeFrom: cuts.length > 0 ? Math.max(...cuts) : null,
  };
}

/** What is marked within `reach` seconds of `time`. */
export function describeMarks({ changes, jobs }: Marks, time: number, reach: number): string[] {
  const distance = (change: { time: number }) => Math.abs(change.time - time);
  const nearest = changes
    .filter((change) => distance(change) <= reach)
    .sort((a, b) => Number(b.byPerson) - Number(a.byPerson) || distance(a) - distance(b));
  return [
    ...nearest.slice(0, 1).map(({ text }) => text),
    ...jobs.filter(({ from, to }) => from <= time + reach && time - reach <= to).map(({ name }) => `job ${name}`),
  ];
}

function drawJobs(plot: uPlot, jobs: Marks["jobs"], named: boolean): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const labelHeight = named ? LABEL_HEIGHT * scale : 0;
  ctx.font = `${11 * scale}px ${themeValue("font")}`;
  ctx.textAlign = "left";
  ctx.textBaseline = "middle";
  for (const { from, to, name } of jobs) {
    const left = Math.max(bbox.left, plot.valToPos(from, "x", true));
    const right = Math.min(bbox.left + bbox.width, plot.valToPos(Math.min(to, live.now()), "x", true));
    if (right < left) continue;
    const width = Math.max(scale, right - left);
    ctx.fillStyle = `${themeValue("violet")}12`;
    ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.fillStyle = `${themeValue("violet")}30`;
    ctx.fillRect(left, bbox.top - labelHeight, width, labelHeight);
    ctx.fillStyle = themeValue("text");
    const fits = named && ctx.measureText(name).width + 16 * scale < width;
    if (fits) ctx.fillText(name, left + 8 * scale, bbox.top - labelHeight / 2);
  }
}

function drawChanges(plot: uPlot, changes: Marks["changes"], pointed: boolean): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const color = themeValue("cap");
  const places = (byPerson: boolean) => {
    const times = changes.filter((change) => change.byPerson === byPerson).map(({ time }) => time);
    const pixels = new Set(times.map((time) => Math.round(plot.valToPos(time, "x", true))));
    return [...pixels].filter((x) => x >= bbox.left && x <= bbox.left + bbox.width);
  };
  ctx.fillStyle = `${color}77`;
  for (const x of pointed ? places(false) : []) ctx.fillRect(x, bbox.top, scale, 3 * scale);
  const byPeople = places(true);
  for (const x of byPeople) {
    ctx.fillStyle = `${color}55`;
    if (byPeople.length <= MAX_LINES) ctx.fillRect(x, bbox.top, scale, bbox.height);
    ctx.fillStyle = color;
    if (pointed) ctx.fill(new Path2D(`M${x - 5 * scale} ${bbox.top}h${11 * scale}l${-5.5 * scale} ${8 * scale}z`));
  }
}

export function drawMarks(plot: uPlot, marks: Marks, named: boolean): void {
  plot.ctx.save();
  drawJobs(plot, marks.jobs, named);
  drawChanges(plot, marks.changes, named);
  plot.ctx.restore();
}
