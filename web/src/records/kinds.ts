// The kinds of event that the filter offers, and which events are routine.

import type { DaemonEvent, EventType } from "../api/types";

export const WARNINGS: EventType[] = [
  ...(["cap_reapplied", "cap_fitted", "cap_failed", "power_over_cap"] as const),
  ...(["clock_limit_reapplied", "clock_limit_failed", "clock_limit_stopped", "clock_limit_unreachable"] as const),
  ...(["policy_unreachable", "budget_exceeded", "gpu_unresponsive", "gpu_gone", "overheating"] as const),
  ...(["job_failed", "job_lost", "job_idle", "stalled", "daemon_crashed", "config_rejected", "clock_step"] as const),
  ...(["state_damaged", "history_damaged", "history_lost"] as const),
];

export const KINDS: Record<string, EventType[]> = {
  Warnings: WARNINGS,
  "Caps set or ended": ["cap_set", "cap_pending", "cap_cleared", "cap_expired"],
  "Other cap changes": ["cap_changed", "cap_changed_outside", "cap_reapplied", "cap_fitted"],
  "Clock limits": ["clock_limit_set", "clock_limit_released", ...WARNINGS.filter((type) => /^clock_limit/.test(type))],
  Leases: ["lease_taken", "lease_ended", "lease_lapsed"],
  Policies: ["policy_set", "policy_removed", "policy_expired", "policy_unreachable", "policy_reachable"],
  Cards: ["gpu_found", "gpu_moved", "gpu_unresponsive", "gpu_gone", "gpu_recovered", "overheating", "cooled"],
  Jobs: ["job_started", "job_ended", "job_failed", "job_lost", "job_idle", "job_resumed", "stalled"],
  Prices: ["prices_changed"],
  Configuration: ["config_reloaded", "config_rejected"],
  "Starts and crashes": ["daemon_started", "daemon_crashed"],
};

export const isRoutine = ({ type, actor }: DaemonEvent): boolean => type === "cap_changed" && /^policy\b/.test(actor);

/** Each run of routine steps becomes one group, and every other event a group of its own. */
export function fold(events: DaemonEvent[]): DaemonEvent[][] {
  const groups: DaemonEvent[][] = [];
  for (const event of events) {
    const group = groups.at(-1);
    if (group?.[0] && isRoutine(group[0]) && isRoutine(event)) group.push(event);
    else groups.push([event]);
  }
  return groups;
}
