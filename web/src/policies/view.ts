import { get } from "../api/client";
import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { CurveList, Policy } from "../api/types";
import { sentence, watts } from "../format";
import type { View } from "../route";
import { moment, unixSeconds } from "../time";
import { type Child, h, patch } from "../ui/dom";
import { icon } from "../ui/icons";
import { button, chip, emptyState, errorNotice, heading, type Tone } from "../ui/parts";
import { toastFailure } from "../ui/toast";
import { explain } from "../wording";
import { confirmRemoval, describe, getPolicies, policyWarnings, switchPolicy, whole } from "./actions";
import { openPolicyDialog } from "./dialog";
import { RULES } from "./rules";
import { curvesPanel, tuningLine } from "./tuning";

const REFRESH_SECONDS = 3;
const CURVES_SECONDS = 15;
const ABOUT = "Each active policy is a ceiling on the cap, and the lowest one wins.";
const EXAMPLES =
  "A policy can find each program's best cap, lower the cap in office hours, hold a temperature, or share a budget.";

const STATES: Record<string, [label: string, Tone]> = {
  in_force: ["Active", "good"],
  waiting: ["Waiting", "plain"],
  disabled: ["Off", "plain"],
  lifted: ["Set aside", "warn"],
  waiting_for_card: ["Waits for a card", "warn"],
  unreachable: ["Cannot be met", "bad"],
  refused: ["Refused", "bad"],
};

function summary(policy: Policy): HTMLElement {
  const { name, status, expires } = policy;
  const [label, usualTone] = STATES[status.state] ?? [sentence(status.state), "warn"];
  const warnings = policyWarnings(policy);
  const tone = usualTone === "good" && warnings.length > 0 ? "warn" : usualTone;
  const end = expires && chip(`Removes itself at ${moment(unixSeconds(expires), live.now())}`);
  const limits = status.limits.map((limit) => chip(`${live.label(limit.gpu)}: ${watts(limit.watts)}`));
  return h(
    "div",
    {},
    h("div", { class: "tags" }, h("h2", {}, name), chip(label, tone), end),
    h("p", {}, describe(policy)),
    policy.enabled && h("p", { class: "tags muted" }, h("span", {}, explain(status.reason, status.why)), limits),
    status.tuning?.map((tuning) => tuningLine(tuning, live.label(tuning.gpu))),
    warnings.map((warning) => h("p", { class: "warning" }, warning)),
  );
}

export function policiesView(): View {
  const element = h("div", { class: "view" });
  const policies = new Fetched(getPolicies, draw);
  const curves = new Fetched(() => get<CurveList>("curves"), draw);
  const cannotChange = () => live.link === "lost" || Boolean(live.daemon?.read_only);
  const attempt = (run: () => Promise<unknown>) => () =>
    void run()
      .catch(toastFailure)
      .then(() => policies.reload());

  function tools(policy: Policy): Child {
    if (policy.origin === "file") return h("span", { class: "muted" }, "Set in the configuration file");
    const action = (label: string, run: () => Promise<unknown>) =>
      button(label, attempt(run), { "aria-label": `${label} ${policy.name}`, disabled: cannotChange() });
    return [
      action(policy.enabled ? "Switch off" : "Switch on", () => switchPolicy(policy, !policy.enabled)),
      RULES.has(policy.type) && action("Edit", () => whole(policy).then(openPolicyDialog)),
      action("Remove", () => confirmRemoval(policy)),
    ];
  }

  function draw(): void {
    const create = button([icon("plus"), "New policy"], attempt(openPolicyDialog), {
      class: "primary",
      disabled: cannotChange(),
    });
    const rows = policies.value?.map((policy) =>
      h(
        "article",
        { class: "panel policy", "aria-label": policy.name },
        summary(policy),
        h("div", { class: "tools" }, tools(policy)),
      ),
    );
    patch(
      element,
      heading("Policies", ABOUT, create),
      errorNotice(policies.error),
      rows?.length === 0 ? emptyState("No policies yet", h("p", {}, EXAMPLES)) : rows,
      errorNotice(curves.error && `The curves cannot be shown. ${curves.error}`),
      curvesPanel(curves.value?.curves ?? [], cannotChange(), () => void curves.reload()),
    );
  }

  function update(cause: Change): void {
    policies.follow(cause, REFRESH_SECONDS);
    curves.follow(cause, CURVES_SECONDS);
    if (cause !== "sample") draw();
  }

  return { element, update };
}
