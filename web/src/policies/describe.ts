import type { PolicyRequest, Watts, When } from "../api/types";
import { sentence, significant, watts } from "../format";
import { formatDays, parseDays } from "./days";

const NAMED_WATTS = { min: "the minimum", max: "the maximum", default: "the default" };

const amount = (value: Watts | undefined): string => (typeof value === "string" ? NAMED_WATTS[value] : watts(value));

function conditions(when: When, currency: string): string[] {
  const { months, days, from, to, zone, process, user, working, price_above: price } = when;
  const dayNames = formatDays(parseDays(days)).replace(/\w+/g, sentence).replaceAll("-", " to ").replaceAll(",", ", ");
  const parts = [
    months && `in ${months.replace(/[a-z]+/gi, sentence).replaceAll("-", " to ")}`,
    days && `on ${dayNames}`,
    from && `from ${from} to ${to}`,
    zone && `(${zone})`,
    (process || user || working) && `while ${process ? `“${process}”` : "a program"} ${working ? "works" : "runs"}`,
    user && `as the user “${user}”`,
    price != null && `when a kWh costs more than ${price} ${currency}`.trim(),
  ];
  return parts.filter((part): part is string => Boolean(part));
}

function rule(policy: PolicyRequest, label: (id: string) => string): string {
  const listed = Array.isArray(policy.gpus) ? policy.gpus.map(String).map(label).join(", ") : null;
  switch (policy.type) {
    case "cap":
      return `Caps ${listed ?? "every card"} at ${amount(policy.watts)}`;
    case "thermal": {
      const target = `${policy.target_celsius}\u00a0°C`;
      return `Keeps the ${policy.sensor ?? "junction"} temperature of ${listed ?? "every card"} at or under ${target}`;
    }
    case "tune": {
      const slowdown = significant(100 * (policy.max_slowdown ?? 0));
      return `Gives each program on ${listed ?? "any card"} the lowest cap that slows it by at most ${slowdown}%`;
    }
    case "budget":
      return `Shares ${amount(policy.watts)} among ${listed ?? "all cards"}`;
    default:
      return `A policy of type ${policy.type}`;
  }
}

/** The policy in a sentence. `label` names a GPU by its id. */
export function describePolicy(policy: PolicyRequest, label: (id: string) => string, currency?: string | null): string {
  return `${[rule(policy, label), ...conditions(policy.when ?? {}, currency ?? "")].join(" ")}.`;
}
