// One GPU at a glance.

import { live } from "../api/live";
import { type Gpu, type Policy, type Process, type Sensor, SENSORS, type Use } from "../api/types";
import { capFooter } from "../cap/layers";
import { presentWatts } from "../cap/outlook";
import { bytes, energyAndCost, fixed, GIBIBYTE, sentence, span, UNKNOWN, watts, withUnit } from "../format";
import { cardName } from "../names";
import { tuningLine } from "../policies/tuning";
import { routeTo } from "../route";
import { unixSeconds } from "../time";
import { type Child, h } from "../ui/dom";
import { chip, notice, share, simulatedChip, type Tone } from "../ui/parts";
import { explain } from "../wording";

const NEAR_CRITICAL_CELSIUS = 5;
const PROCESSES_SHOWN = 4;

const STATES: Record<string, { label: string; tone: Tone; about: string }> = {
  idle: { label: "Idle", tone: "plain", about: "The card is left alone so that it can fall asleep." },
  asleep: { label: "Asleep", tone: "plain", about: "The card sleeps to save power, and reading it would wake it." },
  unresponsive: { label: "Not responding", tone: "bad", about: "The card has stopped answering." },
  gone: { label: "Gone", tone: "bad", about: "The card is no longer on the bus." },
};

export function isNearCritical(gpu: Gpu, sensor: Sensor): boolean {
  const critical = gpu.critical_celsius[sensor] ?? Infinity;
  return (gpu.sample.temperature_celsius[sensor] ?? -Infinity) >= critical - NEAR_CRITICAL_CELSIUS;
}

function header(gpu: Gpu): HTMLElement {
  const link = h("a", { href: routeTo("history", { gpu: gpu.id }), title: "Show its history" }, cardName(gpu));
  return h(
    "header",
    {},
    h("h2", {}, link),
    h(
      "p",
      { class: "tags" },
      h("span", { class: "muted" }, gpu.id),
      simulatedChip(gpu),
      gpu.integrated && chip("Integrated", "plain", "Its watts include the CPU, so totals leave it out."),
    ),
  );
}

/** One chip, for the gravest reason. Running into the power cap is what a busy card is meant to do. */
function throttleChip(reasons: string[]): Child {
  const reason = reasons.find((other) => other !== "power") ?? reasons[0];
  const about = `The card slows down to keep to its limits: ${reasons.join(", ")}.`;
  if (reason === "power") return chip("At limit", "plain", about);
  return reason && chip(reason === "thermal" ? "Too hot" : "Throttled", "warn", about);
}

const isOverCap = ({ power_cap }: Gpu): boolean => power_cap.warning_why?.code === "power_over_cap";

function headline(gpu: Gpu): Child {
  const { sample, power_cap: cap, state } = gpu;
  if (state !== "active") {
    const { label = sentence(state), tone = "plain" } = STATES[state] ?? {};
    return h("strong", { class: `state ${tone}` }, label);
  }
  const aim = presentWatts(cap) === cap.watts ? "" : `, aiming at ${watts(presentWatts(cap))}`;
  return [
    h("strong", {}, fixed(sample.power_watts), h("small", {}, " W")),
    h("span", { class: "muted" }, cap.watts === null ? "no cap reported" : `of ${watts(cap.watts)}${aim}`),
    isOverCap(gpu) ? chip("Over its cap", "bad") : throttleChip(sample.throttled_by ?? []),
    gpu.working === false && chip("Resting", "plain", "No program works on the card, whatever its load reads."),
  ];
}

function power(gpu: Gpu): HTMLElement {
  const [draw, cap] = [gpu.sample.power_watts, gpu.power_cap.watts];
  const whole = Math.max(gpu.power_cap.max_watts ?? 0, cap ?? 0, draw ?? 0);
  const gauge = cap !== null && {
    class: isOverCap(gpu) ? "gauge set over" : "gauge set",
    "--filled": share(draw, whole),
    "--cap-at": share(cap, whole),
  };
  return h("div", { class: "power" }, h("p", {}, headline(gpu)), h("div", gauge || { class: "gauge" }));
}

function reading(label: string, value: string, filled?: string, alarming = false): HTMLElement {
  const bar = filled !== undefined && h("span", { class: "meter", "--filled": filled });
  return h("div", { class: alarming && "alarming" }, h("dt", {}, label), h("dd", {}, value, bar));
}

function temperature(gpu: Gpu, sensor: Sensor): HTMLElement {
  const celsius = gpu.sample.temperature_celsius[sensor];
  const filled = share(celsius, gpu.critical_celsius[sensor] ?? 100);
  return reading(sentence(sensor), withUnit(celsius, "°C"), filled, isNearCritical(gpu, sensor));
}

function readings(gpu: Gpu): HTMLElement {
  const { busy_percent: busy, fan_rpm, fan_percent } = gpu.sample;
  // ROCm gives a program the larger of an integrated GPU's two pools.
  const pool = (gpu.sample.gtt_total_bytes ?? 0) > (gpu.sample.vram_total_bytes ?? 0) ? "gtt" : "vram";
  const used = gpu.sample[`${pool}_used_bytes`];
  const total = gpu.sample[`${pool}_total_bytes`];
  const vram = used !== null && total ? `${fixed(used / GIBIBYTE, 1)} / ${fixed(total / GIBIBYTE)} GiB` : bytes(used);
  const fan = fan_rpm === null ? withUnit(fan_percent, "%") : withUnit(fan_rpm, "rpm");
  return h(
    "dl",
    { class: "readings" },
    reading("Load", withUnit(busy, "%"), share(busy, 100)),
    reading(pool.toUpperCase(), vram, share(used, total)),
    reading("Fan", fan, fan_percent === null ? undefined : share(fan_percent, 100)),
    SENSORS.map((sensor) => temperature(gpu, sensor)),
  );
}

function absence(gpu: Gpu): HTMLElement {
  const state = STATES[gpu.state];
  const about = gpu.trouble ? explain(gpu.trouble, gpu.trouble_why) : (state?.about ?? "The card gives no readings.");
  return notice(state?.tone ?? "plain", about);
}

function heldBytes({ vram_bytes, gtt_bytes }: Process): number | null {
  return gtt_bytes ? gtt_bytes + (vram_bytes ?? 0) : vram_bytes;
}

function activity({ working, idle_since: since }: Process): Child {
  if (working === null) return null;
  if (working) return chip("Works", "good");
  const idleSeconds = since === null ? 0 : live.now() - unixSeconds(since);
  return chip(idleSeconds < 60 ? "Idle" : `Idle ${span(60 * Math.floor(idleSeconds / 60))}`);
}

function processes(all: Process[]): Child {
  const byImportance = (a: Process, b: Process) =>
    Number(b.working) - Number(a.working) || (heldBytes(b) ?? 0) - (heldBytes(a) ?? 0);
  const shown = all.toSorted(byImportance).slice(0, PROCESSES_SHOWN);
  const rows = shown.map((process) =>
    h(
      "li",
      {},
      h("span", { title: process.name ?? "Unlock the page to see names" }, process.program ?? "Unnamed"),
      h("span", { class: "muted" }, [process.user, process.pid].filter(Boolean).join(" · ")),
      activity(process),
      h("span", {}, heldBytes(process) !== null && bytes(heldBytes(process))),
    ),
  );
  const more = all.length - shown.length;
  return h("ul", { class: "processes" }, rows, more > 0 && h("li", { class: "muted" }, `and ${more} more`));
}

function processCount({ processes: { length }, unseen }: Gpu): string {
  if (length > 0) return String(length);
  return unseen ? UNKNOWN : "None";
}

function facts(gpu: Gpu, today: Use | undefined): HTMLElement {
  const fact = (label: string, value: Child) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
  const list = h(
    "dl",
    {},
    gpu.state === "active" && fact("Core clock", withUnit(gpu.sample.core_clock_mhz, "MHz")),
    fact("Today", today ? energyAndCost(today, live.daemon?.currency) : UNKNOWN),
    (gpu.state === "active" || gpu.processes.length > 0) && fact("Processes", processCount(gpu)),
  );
  const notes = [
    gpu.power_advice && explain(gpu.power_advice, gpu.power_advice_why),
    gpu.unseen && explain(gpu.unseen, gpu.unseen_why),
  ].map((note) => note && h("small", {}, note));
  return h("div", { class: "facts" }, list, gpu.processes.length > 0 && processes(gpu.processes), notes);
}

export function gpuCard(gpu: Gpu, trend: HTMLElement, today: Use | undefined, policies: Policy[]): HTMLElement {
  const tunings = policies.flatMap(({ status }) => status.tuning?.filter((each) => each.gpu === gpu.id) ?? []);
  return h(
    "article",
    { class: `panel card ${gpu.state}`, "aria-label": cardName(gpu) },
    header(gpu),
    h("div", { class: "draw" }, power(gpu), trend),
    h(
      "div",
      { class: "details" },
      gpu.state === "active" ? readings(gpu) : absence(gpu),
      facts(gpu, today),
      tunings.map((each) => tuningLine(each, "Tuning")),
    ),
    capFooter(gpu, policies),
  );
}
