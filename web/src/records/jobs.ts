import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { Job } from "../api/types";
import { toCsv } from "../csv";
import { energy, JOULES_PER_KWH, money, percent, rate, sentence, span, UNKNOWN, watts } from "../format";
import { choice, routeTo, type View } from "../route";
import { moment, unixSeconds } from "../time";
import { type Child, h, patch } from "../ui/dom";
import {
  chip,
  type Column,
  emptyState,
  errorNotice,
  exportButton,
  heading,
  notice,
  simulatedChip,
  table,
} from "../ui/parts";
import { actorMatches, actorName } from "./actors";
import * as filters from "./filters";
import { type Page, readList, readRecord } from "./pages";
import { asNumber, asTexts, recordedCards } from "./report";

const PAGE_SIZE = 100;
const RUNNING_REFRESH_SECONDS = 5;
/** Of the job's length, shown before and after it in the history. */
const MARGIN = 0.1;
/** A job on more cards than this names them by their numbers alone. */
const MAX_MODELS = 2;
const NOTABLE_GAP_SECONDS = 1;

/** Away from loopback, the daemon gives names only with the token. */
export const jobName = ({ id, name }: Job): string => name || `#${id}`;

/** The daemon itself records an observed job. */
const whoOf = (job: Job): string => (job.kind === "observed" ? job.user : job.actor) ?? "";

function seconds({ state, started, ended }: Job): number | null {
  if (ended) return unixSeconds(ended) - unixSeconds(started);
  return state === "running" ? live.now() - unixSeconds(started) : null;
}

function title(job: Job): Child {
  const [start, length] = [unixSeconds(job.started), seconds(job) ?? 0];
  const window = { from: Math.floor(start - MARGIN * length), to: Math.ceil(start + (1 + MARGIN) * length) };
  const cards = recordedCards(job.gpus, job.report.gpu_name, job.simulated).map(({ label, gpu }) =>
    gpu
      ? h(
          "a",
          { href: routeTo("history", { gpu: gpu.id, ...window }), title: label },
          job.gpus.length > MAX_MODELS ? `GPU ${gpu.index}` : label,
        )
      : h("span", {}, label),
  );
  const id = h("a", { href: routeTo("jobs", { id: job.id }) }, `#${job.id}`);
  const about = h(
    "span",
    {},
    job.kind,
    whoOf(job) && ` by ${actorName(whoOf(job))}`,
    job.folder && ` in ${job.folder}`,
  );
  return [
    h("span", {}, id, " ", h("strong", {}, job.name)),
    h("small", { class: "tags" }, about, cards, simulatedChip(job)),
  ];
}

function stateChip({ state, stalled, exit_status, idle_since: idle }: Job): HTMLElement {
  if (state === "running" && idle) return chip(`Idle for ${span(live.now() - unixSeconds(idle))}`, "warn");
  if (state === "running") return stalled ? chip("Stalled", "bad") : chip("Running", "good");
  if (state === "failed") return chip(exit_status ? `Failed (${exit_status})` : "Failed", "bad");
  return state === "lost" ? chip("Lost", "warn") : chip(sentence(state));
}

function duration(job: Job): string {
  const length = seconds(job);
  return length === null ? UNKNOWN : span(length);
}

const unmeasured = (job: Job): number => Math.max(job.unmeasured_seconds, asNumber(job.report.unmeasured_seconds) ?? 0);

function use(job: Job): Child {
  const { energy_joules: joules, state, estimated } = job;
  if (joules === null) return UNKNOWN;
  const incomplete = state === "lost" || unmeasured(job) > NOTABLE_GAP_SECONDS;
  return [
    energy(joules / JOULES_PER_KWH),
    incomplete && h("div", {}, chip("Incomplete", "warn")),
    estimated && h("div", {}, chip("Estimate", "info", "Other programs used the card too.")),
  ];
}

const tuningOf = ({ report }: Job) => (report.tuning ?? {}) as Record<string, unknown>;

/** No second run at the first cap was measured, so each of these figures is an estimate. */
function saving(job: Job): HTMLElement[] {
  const figure = (key: string) => asNumber(tuningOf(job)[key]);
  const [cap, baseline, saved] = [figure("cap_watts"), figure("baseline_watts"), figure("energy_saved_joules")];
  const [slowdown, lost] = [figure("slowdown"), figure("time_lost_seconds")];
  if (baseline === null) return [];
  const share =
    saved !== null && job.energy_joules ? ` (${percent(Math.abs(saved) / (saved + job.energy_joules))})` : "";
  const effects = [
    saved !== null && `${energy(Math.abs(saved) / JOULES_PER_KWH)}${share} ${saved < 0 ? "more energy" : "saved"}`,
    slowdown !== null && `${percent(slowdown, 1)} slower`,
    lost !== null && `${span(lost)} lost`,
  ].filter(Boolean);
  const tuned =
    cap === null
      ? `Tuning from ${watts(baseline)} has chosen no cap`
      : `Tuned from ${watts(baseline)} to ${watts(cap)}`;
  if (effects.length === 0) return [h("p", {}, `${tuned}.`)];
  return [h("p", {}, chip("Estimate", "info"), `${tuned}: ${effects.join(", ")}.`)];
}

function remarks(job: Job): HTMLElement[] {
  const lost = job.state === "lost" ? ["It stopped reporting, so its figures end at its last report."] : [];
  return [
    ...saving(job),
    ...asTexts(job.report.failures).map((text) => h("p", {}, chip("Failure", "bad"), sentence(text))),
    ...[...lost, ...asTexts(job.report.notes)].map((text) => h("p", {}, chip("Note", "warn"), sentence(text))),
  ];
}

const COLUMNS: Column<Job>[] = [
  { title: "Job", cell: title },
  { title: "State", cell: stateChip },
  { title: "Started", cell: (job) => moment(unixSeconds(job.started), live.now()) },
  { title: "Length", numeric: true, cell: duration },
  { title: "Energy", numeric: true, cell: use },
  { title: "Cost", numeric: true, cell: (job) => money(job.cost, live.daemon?.currency) },
  { title: "Mean power", numeric: true, cell: (job) => watts(job.mean_watts) },
  { title: "Last cap", numeric: true, cell: (job) => watts(job.cap_watts) },
  { title: "Throughput", numeric: true, cell: (job) => rate(job.throughput, job.unit, "s") },
  { title: "Per watt", numeric: true, cell: (job) => rate(job.throughput_per_watt, job.unit, "J") },
];

function readJobs(most: number, before?: string): Promise<Page<Job>> {
  const [who, kind, gpu] = [choice("who"), choice("type"), filters.chosenGpuId()];
  const keep = (job: Job) =>
    (!who || actorMatches(whoOf(job), who)) && (!kind || job.kind === kind) && (!gpu || job.gpus.includes(gpu));
  return readList("jobs", { ...filters.pageQuery(), before }, most, who || kind || gpu ? keep : undefined);
}

/** The one job that the address names, or else those that match its filters. */
async function readChosen(most: number, before?: string): Promise<Page<Job>> {
  const id = choice("id");
  if (!id) return readJobs(most, before);
  const job = await readRecord("jobs", id);
  return { rows: job ? [job] : [], more: false };
}

async function jobsCsv(): Promise<string> {
  const identity = ["id", "kind", "name", "gpus", "simulated", "state", "exit_status", "started", "ended"] as const;
  const figures = [
    "energy_joules",
    "cost",
    "mean_watts",
    "cap_watts",
    "unit",
    "throughput",
    "throughput_per_watt",
  ] as const;
  const rows = (await readChosen(Infinity)).rows.map((job) => ({
    ...job,
    gpus: job.gpus.join(" "),
    unmeasured_seconds: unmeasured(job),
    estimated_saved_joules: asNumber(tuningOf(job).energy_saved_joules),
    notes: asTexts(job.report.notes).join(" "),
  }));
  return toCsv(
    [...identity, ...figures, "actor", "unmeasured_seconds", "estimated_saved_joules", "notes", "user", "estimated"],
    rows,
  );
}

function noJobs(): HTMLElement {
  if (choice("id")) return filters.notHere(`Job ${choice("id")}`, "Old jobs are deleted in time.", "Show all jobs");
  if (filters.isFiltered()) return emptyState("No jobs match");
  const example = h("code", {}, "gpuwatt run -- python train.py");
  return emptyState(
    "No jobs yet",
    h("p", {}, "Any program that works for ten minutes appears here, and so does ", example, "."),
  );
}

function results(page: Page<Job>): Child {
  const hidden = live.daemon?.role === "guest" && page.rows.length > 0;
  return [
    hidden && notice("info", "Names, and notes such as that a job's energy is incomplete, need a token."),
    page.rows.length > 0 ? h("div", { class: "panel table jobs" }, table(COLUMNS, page.rows, remarks)) : noJobs(),
    !choice("id") && filters.pager("jobs", page),
  ];
}

export function jobsView(): View {
  const element = h("div", { class: "view" });
  const jobs = new Fetched(() => readChosen(PAGE_SIZE, choice("before")), draw);

  function draw(): void {
    const rows = jobs.value?.rows ?? [];
    const kinds = ["observed", "run", "load", "sweep"].map((kind) => [kind, sentence(kind)] as const);
    const all = choice("id") && h("a", { class: "button", href: routeTo("jobs") }, "All jobs");
    const csv = exportButton("gpuwatt-jobs.csv", jobsCsv, rows.length === 0);
    patch(
      element,
      heading("Jobs", "Every long or measured run, with the energy that it used.", all, csv),
      !all &&
        filters.filterBar(
          filters.whoFilter(rows.map(whoOf)),
          filters.selectFilter("Type", "type", [["", "All types"], ...kinds]),
          filters.gpuFilter(),
          filters.dayFilters(),
        ),
      errorNotice(jobs.error) || (jobs.value && results(jobs.value)),
    );
  }

  function update(change: Change): void {
    // A job's start and its end are events. Only its figures in between come without one.
    const unfinished = jobs.value?.rows.some(({ ended }) => ended === null);
    jobs.follow(change, unfinished ? RUNNING_REFRESH_SECONDS : Infinity);
    if (change !== "sample") draw();
  }

  return { element, update };
}
