// Sends a cap to the daemon, and says what became of it.

import { change } from "../access";
import { ApiError, gpuPath, type RequestOptions, send } from "../api/client";
import { live } from "../api/live";
import type { CapRequest, CapResult, CapResults, PowerCap } from "../api/types";
import { watts } from "../format";
import { toast } from "../ui/toast";
import { explainFully } from "../wording";
import { floorWarning } from "./outlook";

export const ACCEPTED = 202;

export const capPath = (gpu: string): string => `${gpuPath(gpu)}/power-cap`;

function remark({ status, power_cap: cap }: CapResult): string | null {
  if (status === ACCEPTED) return "Saved, and applied when the card answers again.";
  if (!cap) return null;
  return cap.warning ? explainFully(cap.warning, cap.warning_why) : floorWarning(cap, cap.target_watts);
}

function outcome(result: CapResult): string {
  const [label, now] = [live.label(result.gpu), result.power_cap?.watts];
  const state = result.status === ACCEPTED || now == null ? `${label}:` : `${label} is now at ${watts(now)}.`;
  return [state, remark(result) ?? (now == null && "done.")].filter(Boolean).join(" ");
}

/** A request to all cards can fail on some, and still change the others. */
function explainRefusal(error: unknown): never {
  if (!(error instanceof ApiError) || error.results.length === 0) throw error;
  const causes = error.results.flatMap(({ error }) =>
    error && error.code !== "conflict" ? explainFully(error.detail, error.why) : [],
  );
  const changed = error.results.filter((result) => !result.error).map(outcome);
  throw new Error([...causes, ...(changed.length > 0 ? changed : ["No card was changed."])].join("\n"));
}

async function changeCap(method: string, gpu: string, options: RequestOptions): Promise<void> {
  const response = await change(method, capPath(gpu), options).catch(explainRefusal);
  const answer = (await response.json()) as PowerCap | CapResults;
  const results = "results" in answer ? answer.results : [{ gpu, status: response.status, power_cap: answer }];
  const unusual = results.filter(remark);
  if (unusual.length > 0) toast(unusual.map(outcome).join("\n"), "warn");
  else toast(results.length > 1 ? `Done for ${results.length} cards.` : results.map(outcome).join());
}

/** `gpu` is an id or "all". Throws what the daemon refuses. */
export const applyCap = (gpu: string, body: CapRequest): Promise<void> => changeCap("PUT", gpu, { body });

/** What the request would come to on each card. It changes nothing, and needs the token already. */
export async function tryCap(gpu: string, body: CapRequest): Promise<CapResult[] | string> {
  try {
    const response = await send("PUT", capPath(gpu), { body, query: { dry_run: "true" } });
    const answer = (await response.json()) as PowerCap | CapResults;
    return "results" in answer ? answer.results : [{ gpu, status: response.status, power_cap: answer }];
  } catch (error) {
    return error instanceof ApiError && error.results.length > 0 ? error.results : (error as Error).message;
  }
}

/** Without `only`, ends all three. */
export const endCap = (gpu: string, only?: "manual" | "temporary" | "lease"): Promise<void> =>
  changeCap("DELETE", gpu, { query: { only } });
