// The form that creates or edits a policy.

import { live } from "../api/live";
import type { Policy, PolicyRequest } from "../api/types";
import { isUnderFloor } from "../cap/outlook";
import { watts } from "../format";
import { openDialog } from "../ui/dialog";
import { h, patch } from "../ui/dom";
import { Choice, field, group, textInput } from "../ui/form";
import { Lifetime } from "../ui/lifetime";
import { notice } from "../ui/parts";
import { explainFully } from "../wording";
import { putPolicy, tellOutcome } from "./actions";
import { cardFields } from "./cards";
import { conditionFields } from "./conditions";
import { RULES } from "./rules";

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

function movement({ gpu, watts: read, target_watts: target }: NonNullable<Policy["effects"]>[number]): string[] {
  const cap = live.gpu(gpu)?.power_cap;
  const now = cap && isUnderFloor(cap, cap.target_watts) ? cap.target_watts : read;
  if (target === null || target === now) return [];
  const means = cap && isUnderFloor(cap, target) ? ", by an experimental clock limit" : "";
  return [`${live.label(gpu)} goes ${now === null ? "" : `from ${watts(now)} `}to ${watts(target)}${means}.`];
}

function preview(title: string, { status, effects = [] }: Policy, withReason: boolean): HTMLElement {
  const lines = effects.flatMap(movement);
  if (lines.length < effects.length || lines.length === 0)
    lines.push(`No ${lines.length > 0 ? "other " : ""}cap changes.`);
  for (const { gpu, watts: ceiling } of status.limits) {
    // What holds a card lower at this hour may be gone when the policy applies.
    if (ceiling > (effects.find((effect) => effect.gpu === gpu)?.target_watts ?? ceiling))
      lines.push(`${live.label(gpu)} is held under the ${watts(ceiling)} that this policy allows.`);
  }
  if (withReason) lines.push(explainFully(status.reason, status.why));
  return notice(status.reachable ? "info" : "warn", h("strong", {}, `${title}\n`), lines.join("\n"));
}

export function openPolicyDialog(policy?: Policy): Promise<boolean> {
  const name = textInput({ value: policy?.name, readonly: Boolean(policy), autofocus: !policy });
  const rules = new Map([...RULES].map(([type, make]) => [type, make(policy?.type === type ? policy : undefined)]));
  const types = [...rules].map(([type, { label }]) => [type, label] as const);
  const type = new Choice("Type", "radio", types, [policy?.type ?? "cap"]);
  const cards = cardFields(policy?.gpus);
  const conditions = conditionFields(policy?.when ?? {});
  const lifetime = new Lifetime(policy?.expires);
  const outlook = h("div", { class: "group", role: "status" });

  function update(): void {
    for (const [key, rule] of rules) rule.element.hidden = key !== type.value;
    cards.update(type.value);
    conditions.update();
  }

  function read(): [name: string, PolicyRequest] {
    const key = name.value.trim();
    if (!NAME.test(key))
      throw new Error("Give a name of letters, digits, “_”, “.” and “-” that starts with a letter or digit.");
    lifetime.check();
    const end = lifetime.keepsEnd ? { for: policy?.for, expires: policy?.expires } : { for: lifetime.span };
    const rule = { type: type.value as Policy["type"], ...rules.get(type.value)?.read() };
    return [
      key,
      { ...rule, gpus: cards.read(), when: conditions.read(), ...end, enabled: policy?.enabled, etag: policy?.etag },
    ];
  }

  async function tryOut(): Promise<void> {
    const [key, body] = read();
    const now = await putPolicy(key, body, true);
    // The daemon tries a policy only on the present, so its conditions are left out to see what it does under them.
    const conditional = body.when || body.enabled === false;
    const later = conditional && (await putPolicy(key, { ...body, when: undefined, enabled: true }, true));
    const warnings = now.status.warnings
      .map((warning, at) => explainFully(warning, now.status.warnings_why[at]))
      .join("\n");
    patch(
      outlook,
      preview("If saved now", now, true),
      later && preview("When it applies, with all else as it is now", later, false),
      warnings && notice("warn", warnings),
    );
    outlook.scrollIntoView({ block: "nearest" });
  }

  const fields = group(
    field("Name", name),
    type.element,
    [...rules.values()].map(({ element }) => element),
    cards.element,
    conditions.element,
    lifetime.element,
  );
  fields.oninput = () => patch(outlook);
  return openDialog({
    title: policy ? "Edit the policy" : "New policy",
    subtitle: policy?.enabled === false ? "It is switched off, and stays so." : undefined,
    content: [fields, outlook],
    submit: { label: "Save", run: async () => tellOutcome("Saved", await putPolicy(...read())) },
    other: { label: "Preview", run: tryOut, staysOpen: true, changesNothing: true },
    update,
  });
}
