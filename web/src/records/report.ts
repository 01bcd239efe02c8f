// The free part of a job's or a sweep's report. The daemon keeps it as any tool gave it, so no key's type is certain.

import { live } from "../api/live";
import type { Gpu } from "../api/types";
import { cardName, modelName } from "../names";

export const asText = (value: unknown): string => (typeof value === "string" ? value : "");
export const asNumber = (value: unknown): number | null => (typeof value === "number" ? value : null);
export const asTexts = (value: unknown): string[] => (Array.isArray(value) ? value.map(asText).filter(Boolean) : []);

export interface RecordedCard {
  label: string;
  /** Unless it has been removed, or another model has its slot. */
  gpu: Gpu | undefined;
}

/** `name` is the card's at the time, or empty if the record has none. */
export function recordedCard(id: string, name: string, simulated: boolean): RecordedCard {
  const gpu = live.gpu(id);
  if (gpu?.simulated === simulated && (!name || name === gpu.name)) return { label: cardName(gpu), gpu };
  return absentCard(id, name);
}

export function absentCard(id: string, name: string): RecordedCard {
  return { label: `${name ? modelName(name) : "A card"} at ${id}, no longer here`, gpu: undefined };
}

/** A report's `gpu_name` has the name of each card, with "and" between. */
export function recordedCards(ids: string[], gpuName: unknown, simulated: boolean): RecordedCard[] {
  const names = asText(gpuName).split(" and ");
  return ids.map((id, at) => recordedCard(id, names[at] ?? "", simulated));
}
