// All that has a say in a card's cap, strongest first, each with its own way to end it.

import { live } from "../api/live";
import type { Gpu, Policy, PowerCap } from "../api/types";
import { span, watts, withUnit } from "../format";
import { cardName } from "../names";
import { confirmSwitchOff } from "../policies/actions";
import { moment, unixSeconds } from "../time";
import { openDialog } from "../ui/dialog";
import { type Child, h } from "../ui/dom";
import { button, chip } from "../ui/parts";
import { toastFailure } from "../ui/toast";
import { explain } from "../wording";
import { endCap } from "./apply";
import { openClockDialog } from "./clock";
import { openCapDialog } from "./dialog";

interface Layer {
  /** As the API names it. */
  source: string;
  title: string;
  /** Without it, a layer that wins gets the daemon's reason. */
  about?: string;
  /** What a layer without `about` says while it does not win. */
  otherwise?: string;
  tags?: Child;
  end?: { label: string; name: string; run(): Promise<unknown> };
}

function confirmEndOfLease(gpu: Gpu): Promise<boolean> {
  return openDialog({
    title: "End the lease?",
    subtitle: cardName(gpu),
    content: h("p", {}, "The program that holds it, such as a sweep or a tuned job, loses its cap and may stop."),
    submit: { label: "End lease", run: () => endCap(gpu.id, "lease"), danger: true },
  });
}

function askedLayers(gpu: Gpu): Layer[] {
  const { lease, temporary, manual_watts: manual, temporary_overrides_policies: overrides } = gpu.power_cap;
  const aside = (lifts: boolean) => lifts && chip("Sets policies aside");
  const layers = [
    lease && {
      source: "lease",
      title: `Lease: ${watts(lease.watts)}`,
      about: `Leased by ${lease.holder || "a program"}`,
      tags: aside(lease.override_policies),
      end: { label: "End", name: "the lease", run: () => confirmEndOfLease(gpu) },
    },
    temporary && {
      source: "temporary",
      title: `Temporary cap: ${watts(temporary.watts)}`,
      about: `Until ${moment(unixSeconds(temporary.expires), live.now())}`,
      tags: [chip(`${span(unixSeconds(temporary.expires) - live.now())} left`), aside(overrides)],
      end: { label: "End", name: "the temporary cap", run: () => endCap(gpu.id, "temporary") },
    },
    manual === null
      ? null
      : {
          source: "manual",
          title: `Manual cap: ${watts(manual)}`,
          about: "Set for good",
          end: { label: "Remove", name: "the manual cap", run: () => endCap(gpu.id, "manual") },
        },
  ];
  return layers.filter((layer) => layer !== null);
}

function policyLayer({ source, watts: ceiling }: PowerCap["limits"][number], policies: Policy[]): Layer {
  const name = source.slice("policy:".length);
  const policy = policies.find((each) => each.name === name);
  const otherwise = policy?.type === "budget" ? `Its share of ${watts(Number(policy.watts))}` : undefined;
  const layer = { source, title: `Policy “${name}”: ${watts(ceiling)}`, otherwise };
  if (policy?.origin !== "api") return { ...layer, tags: policy && chip("In the configuration file") };
  return { ...layer, end: { label: "Switch off", name, run: () => confirmSwitchOff(policy) } };
}

/** What the card has while nothing of gpuwatt's lowers it. */
function ownLayer(cap: PowerCap): Layer {
  const own = cap.target_watts ?? cap.watts;
  if (!cap.settable) return { source: "none", title: "Cannot be capped" };
  if (own === null || cap.default_watts === null) return { source: "none", title: "No cap set by gpuwatt" };
  if (own === cap.default_watts) return { source: "none", title: "No cap set" };
  return {
    source: "none",
    title: `Set outside gpuwatt: ${watts(own)}`,
    about: `Its default is ${watts(cap.default_watts)}`,
  };
}

function unmetChip({ power_cap: cap, state }: Gpu): Child {
  if (cap.target_watts === null || cap.in_force) return null;
  if (state === "idle" || state === "asleep") return chip("Waits for the card");
  return state === "active" && cap.clock_limit ? chip("Over its target", "warn") : chip("Not in force", "bad");
}

function action(label: string, name: string, run: () => Promise<unknown>): HTMLElement {
  const disabled = live.link === "lost" || Boolean(live.daemon?.read_only);
  return button(label, () => void run().catch(toastFailure), { "aria-label": `${label} ${name}`, disabled });
}

function remarks(words: string | undefined | false, ...chips: Child[]): HTMLElement {
  return h("p", { class: "tags" }, words && h("span", { class: "muted" }, words), chips);
}

function layerRow(gpu: Gpu, { source, title, about, otherwise, tags, end }: Layer): HTMLElement {
  const wins = source === gpu.power_cap.source;
  const reason = about ?? (wins ? explain(gpu.power_cap.reason, gpu.power_cap.why) : otherwise);
  return h(
    "li",
    { "aria-current": wins && "true" },
    h(wins ? "strong" : "span", {}, title),
    end && action(end.label, end.name, end.run),
    remarks(reason, wins && unmetChip(gpu), tags),
  );
}

function clockRow({ power_cap: { clock_limit: limit }, state }: Gpu): Child {
  if (!limit) return null;
  const title = h("span", {}, `Clock limit: ${withUnit(limit.mhz, "MHz")}`);
  const verdict = state === "active" && (limit.holding ? chip("Holding", "good") : chip("Not holding", "warn"));
  const mean = limit.mean_watts !== null && `Draws ${watts(limit.mean_watts)} on average`;
  const end = limit.expires && chip(`Until ${moment(unixSeconds(limit.expires), live.now())}`);
  return h("li", {}, title, remarks(mean, chip("Experimental", "info"), verdict, end));
}

export function capFooter(gpu: Gpu, policies: Policy[]): HTMLElement {
  const cap = gpu.power_cap;
  const layers = [...askedLayers(gpu), ...cap.limits.map((limit) => policyLayer(limit, policies))];
  if (cap.source === "none") layers.push(ownLayer(cap));
  const rows = layers.map((layer) => layerRow(gpu, layer));
  const warning = cap.warning && h("li", { class: "warning" }, explain(cap.warning, cap.warning_why));
  const setCap = { class: "primary", "aria-label": `Set cap of GPU ${gpu.index}`, disabled: live.link === "lost" };
  return h(
    "footer",
    {},
    h("ul", { class: "layers" }, rows, clockRow(gpu), warning),
    h(
      "div",
      { class: "tools" },
      cap.takes_clock_limit && action("Limit clock", `of GPU ${gpu.index}`, () => openClockDialog(gpu)),
      cap.settable && button("Set cap", () => openCapDialog(gpu), setCap),
    ),
  );
}
