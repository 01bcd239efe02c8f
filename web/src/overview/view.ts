import { get } from "../api/client";
import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { Energy, Gpu } from "../api/types";
import { getPolicies } from "../policies/actions";
import { EventList } from "../records/events";
import { readList } from "../records/pages";
import { routeTo, type View } from "../route";
import { type Child, h, patch } from "../ui/dom";
import { emptyState, errorNotice } from "../ui/parts";
import { gpuCard } from "./card";
import { dailyTotals, DAYS_SHOWN, energyPanel } from "./energy";
import { totals } from "./totals";
import { Trend } from "./trend";

const ENERGY_SECONDS = 15;
const TUNING_SECONDS = 3;
const EVENTS_SHOWN = 5;
/** More than are shown, since a policy's steps fold into one row. */
const EVENTS_READ = 100;

function noGpus(): HTMLElement {
  const notes = live.collectors.map(({ name, note }) => note && h("p", {}, h("strong", {}, `${name}: `), note));
  const advice = h("p", {}, "Run ", h("code", {}, "gpuwatt doctor"), " on this machine to see what is missing.");
  return emptyState("No GPU was found", notes, advice);
}

export function overviewView(): View {
  const element = h("div", { class: "view" });
  const trends = new Map<string, Trend>();
  const energy = new Fetched(() => get<Energy>("energy", { from: `-${DAYS_SHOWN}d`, by: "day" }), draw);
  const events = new Fetched(() => readList("events", {}, EVENTS_READ), draw);
  const eventList = new EventList(draw);
  const policies = new Fetched(getPolicies, draw);

  function trendOf(gpu: Gpu): Trend {
    const trend = trends.get(gpu.id) ?? new Trend();
    trends.set(gpu.id, trend);
    return trend;
  }

  function card(gpu: Gpu): HTMLElement {
    const today = energy.error
      ? undefined
      : energy.value?.gpus.find((use) => use.gpu === gpu.id && use.present)?.periods.at(-1);
    return gpuCard(gpu, trendOf(gpu).draw(gpu, live.updated ?? 0), today, policies.value ?? []);
  }

  function latestEvents(): Child {
    const all = h("a", { href: routeTo("events") }, "All events");
    const rows = events.value?.rows ?? [];
    const list = rows.length > 0 ? eventList.draw(rows, EVENTS_SHOWN) : h("p", { class: "muted" }, "None yet.");
    return h(
      "section",
      { class: "panel" },
      h("header", {}, h("h2", {}, "Latest events"), all),
      errorNotice(events.error) || (events.value && list),
    );
  }

  function draw(): void {
    if (live.gpus.length === 0) return patch(element, noGpus());
    const days = energy.value && !energy.error ? dailyTotals(energy.value) : null;
    patch(
      element,
      h("h1", { class: "unseen" }, "Overview"),
      totals(live.gpus, days?.at(-1)),
      h("div", { class: "cards" }, live.gpus.map(card)),
      h("div", { class: "pair" }, energyPanel(days, energy.error), latestEvents()),
    );
  }

  function update(change: Change): void {
    for (const gpu of live.gpus) {
      if (change === "connected") void trendOf(gpu).load(gpu).then(draw);
      trendOf(gpu).add(gpu, live.updated ?? 0);
    }
    if (change !== "event") energy.follow(change, ENERGY_SECONDS);
    events.follow(change, Infinity);
    policies.follow(change, policies.value?.some(({ status }) => status.tuning?.length) ? TUNING_SECONDS : Infinity);
    draw();
  }

  return { element, update };
}
