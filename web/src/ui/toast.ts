import { h } from "./dom";
import { Cancelled } from "./form";

export type Tone = "plain" | "good" | "info" | "warn" | "bad";

const SHOWN_MS = 7_000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** Tells, for a few seconds, how a change ended. */
export function toast(message: string, tone: Tone = "good"): void {
  const element = h("p", { class: `toast ${tone}` }, message);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), SHOWN_MS);
}

export function toastFailure(error: unknown): void {
  if (!(error instanceof Cancelled)) toast((error as Error).message, "bad");
}
