// Changes to a policy. Each applies only to the policy as the page read it, so that nobody's edit is overwritten.

import { change } from "../access";
import { get } from "../api/client";
import { live } from "../api/live";
import type { Gpus, Policy, PolicyList, PolicyRequest } from "../api/types";
import { cardInSentence } from "../names";
import { timeZone, zoneName } from "../time";
import { openDialog } from "../ui/dialog";
import { h } from "../ui/dom";
import { toast } from "../ui/toast";
import { explain, explainFully } from "../wording";
import { describePolicy } from "./describe";

const policyPath = (name: string): string => `policies/${encodeURIComponent(name)}`;

export const getPolicies = async (): Promise<Policy[]> => (await get<PolicyList>("policies")).policies;

/** Names the zone of its hours, if the reader's clock shows another time. */
export function describe(policy: Policy): string {
  const zone = policy.when?.zone ?? (policy.when?.from && zoneName(live.now()) ? timeZone() : null);
  const name = (id: string) => cardInSentence(id, live.gpus);
  return describePolicy({ ...policy, when: { ...policy.when, zone } }, name, live.daemon?.currency);
}

/** A guest is shown a policy without its private parts and its tag, so that one is read again, with the token. */
export async function whole(policy: Policy): Promise<Policy> {
  return policy.etag ? policy : ((await (await change("GET", policyPath(policy.name))).json()) as Policy);
}

/** Without the `etag` of the policy to replace, the name must be free. */
export async function putPolicy(name: string, body: PolicyRequest, dryRun = false): Promise<Policy> {
  const headers = { [body.etag ? "If-Match" : "If-None-Match"]: body.etag ?? "*" };
  const response = await change("PUT", policyPath(name), { body, headers, query: dryRun ? { dry_run: "true" } : {} });
  return (await response.json()) as Policy;
}

/** Without one that only repeats why the policy cannot be met. */
export function policyWarnings({ status }: Policy): string[] {
  return status.warnings.flatMap((warning, at) => {
    const why = status.warnings_why[at];
    return why?.code === "will_stop_at_floor" && status.why?.code === "under_floor" ? [] : explain(warning, why);
  });
}

/** A policy is saved whether or not the driver then takes the cap. */
async function tell(done: string, troubles: string[] = []): Promise<void> {
  const { gpus = [] } = await get<Gpus>("gpus").catch((): Partial<Gpus> => ({}));
  const refusals = gpus.flatMap(({ id, power_cap: { warning, warning_why: why } }) =>
    warning && why?.code === "cannot_set" ? `${live.label(id)}: ${explainFully(warning, why)}` : [],
  );
  const lines = [done, ...troubles, ...refusals];
  toast(lines.join("\n"), lines.length > 1 ? "warn" : "good");
}

export function tellOutcome(done: string, policy: Policy): Promise<void> {
  const { name, status } = policy;
  const isMet = status.reachable && status.state !== "refused";
  const troubles = isMet ? policyWarnings(policy) : [explain(status.reason, status.why)];
  return tell(
    `${done} “${name}”.`,
    troubles.map((trouble) => explainFully(trouble, null)),
  );
}

export async function switchPolicy(policy: Policy, enabled: boolean): Promise<void> {
  const saved = await putPolicy(policy.name, { ...(await whole(policy)), enabled });
  await (enabled ? tellOutcome("Switched on", saved) : tell(`Switched off “${policy.name}”.`));
}

export function confirmSwitchOff(policy: Policy): Promise<boolean> {
  return openDialog({
    title: `Switch off “${policy.name}”?`,
    content: [h("p", {}, describe(policy)), h("p", { class: "muted" }, "It is kept under Policies.")],
    submit: { label: "Switch off", run: () => switchPolicy(policy, false) },
  });
}

export function confirmRemoval(policy: Policy): Promise<boolean> {
  const run = async () => {
    await change("DELETE", policyPath(policy.name), { headers: { "If-Match": (await whole(policy)).etag ?? "*" } });
    await tell(`Removed “${policy.name}”.`);
  };
  const content = h("p", {}, describe(policy));
  return openDialog({ title: `Remove “${policy.name}”?`, content, submit: { label: "Remove", run, danger: true } });
}
