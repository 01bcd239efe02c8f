// The daemon's present state, kept fresh through the stream.
//
// The page has no polling timers: whatever refreshes does so on a message from the stream. So closing the stream
// while the tab is hidden stops every request.

import { cardName } from "../names";
import { vocabulary } from "../wording";
import { ApiError, get } from "./client";
import { type Message, readStream } from "./stream";
import type { Daemon, Gpu, Gpus } from "./types";

export type Link = "connecting" | "live" | "lost";
/** `connected` is the first sample on a new connection: anything may have happened since the last one. */
export type Change = "connected" | "sample" | "event" | "link";
type Listener = (change: Change) => void;

const ANSWER_TIMEOUT_MS = 5_000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5_000;

class Live {
  link: Link = "connecting";
  /** Whether the daemon refused the last connection for want of a token. */
  needsToken = false;
  daemon: Daemon | null = null;
  gpus: Gpu[] = [];
  collectors: Gpus["collectors"] = [];
  /** When `gpus` arrived, in unix seconds. */
  updated: number | null = null;

  private readonly listeners = new Set<Listener>();
  private connection: AbortController | null = null;
  private clockOffsetMs = 0;
  private retryMs = FIRST_RETRY_MS;
  private timer = 0;

  start(listener: Listener): void {
    this.listeners.add(listener);
    document.addEventListener("visibilitychange", () => {
      if (this.link === "live") this.setLink("connecting");
      this.reconnect();
    });
    this.reconnect();
  }

  watch(listener: Listener, until: AbortSignal): void {
    this.listeners.add(listener);
    until.addEventListener("abort", () => this.listeners.delete(listener));
  }

  reconnect(): void {
    clearTimeout(this.timer);
    this.connection?.abort();
    this.connection = document.hidden ? null : new AbortController();
    if (this.connection) void this.follow(this.connection);
  }

  /** Unix seconds by the daemon's clock, which need not agree with this computer's. */
  now(): number {
    return (Date.now() + this.clockOffsetMs) / 1000;
  }

  gpu(id: string | null): Gpu | undefined {
    return this.gpus.find((gpu) => gpu.id === id);
  }

  /** "GPU 1, RX 7900 XTX", or the id of a card that the daemon no longer has. */
  label(id: string): string {
    const gpu = this.gpu(id);
    return gpu ? cardName(gpu) : id;
  }

  private async follow(connection: AbortController): Promise<void> {
    this.after(ANSWER_TIMEOUT_MS, () => connection.abort());
    try {
      const daemon = await get<Daemon>("daemon", {}, { signal: connection.signal });
      if (daemon.started !== this.daemon?.started) {
        vocabulary.sentences = await get<Record<string, string>>("wording", {}, { signal: connection.signal });
      }
      this.daemon = daemon;
      this.needsToken = false;
      this.clockOffsetMs = Date.parse(daemon.time) - Date.now();
      let change: Change = "connected";
      await readStream(connection.signal, (messages) => {
        // A dead network or a frozen daemon is only silent. A new connection tells which: it gets a sample at once.
        this.after(ANSWER_TIMEOUT_MS + 2000 * daemon.interval_seconds, () => this.reconnect());
        if (this.takeSample(messages)) {
          this.announce(change);
          change = "sample";
        }
        if (messages.some(({ name }) => name === "event")) this.announce("event");
      });
    } catch (error) {
      // A stream that breaks is handled like one that ends.
      this.needsToken = error instanceof ApiError && error.status === 401;
    }
    if (this.connection !== connection) return;
    this.setLink("lost");
    this.after(this.retryMs, () => this.reconnect());
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
  }

  private takeSample(messages: Message[]): boolean {
    const latest = messages.findLast(({ name }) => name === "gpus");
    if (!latest) return false;
    ({ gpus: this.gpus, collectors: this.collectors } = JSON.parse(latest.data) as Gpus);
    vocabulary.cards = this.gpus;
    this.updated = this.now();
    this.link = "live";
    this.retryMs = FIRST_RETRY_MS;
    return true;
  }

  private setLink(link: Link): void {
    this.link = link;
    this.announce("link");
  }

  /** In a task of its own, so that a fault in drawing is reported as one, and not taken for a broken stream. */
  private announce(change: Change): void {
    queueMicrotask(() => this.listeners.forEach((listener) => listener(change)));
  }

  private after(delayMs: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(action, delayMs);
  }
}

export const live = new Live();
