import { Fetched } from "../api/fetched";
import { type Change, live } from "../api/live";
import type { DaemonEvent } from "../api/types";
import { toCsv } from "../csv";
import { watts } from "../format";
import { choice, type View } from "../route";
import { moment, unixSeconds } from "../time";
import { type Child, h, patch } from "../ui/dom";
import { button, chip, emptyState, errorNotice, exportButton, heading } from "../ui/parts";
import { explain } from "../wording";
import { actorName, isPerson } from "./actors";
import * as filters from "./filters";
import { fold, KINDS, WARNINGS } from "./kinds";
import { type Page, readList } from "./pages";

const PAGE_SIZE = 500;
const FEWEST_FOLDED = 3;

const when = ({ time }: DaemonEvent): string => moment(unixSeconds(time), live.now());
const distinct = (texts: (string | null)[]): string[] => [...new Set(texts.filter((text) => text !== null))];

function row(event: DaemonEvent, kind: string | false, words: Child, ...about: Child[]): HTMLElement {
  const time = h("time", { datetime: event.time }, when(event));
  return h("li", { class: kind }, time, h("span", {}, words), h("small", {}, about));
}

function eventRow(event: DaemonEvent, folded = false): HTMLElement {
  const { type, gpu, actor, message, why } = event;
  const words = [WARNINGS.includes(type) && chip("Warning", "warn"), explain(message, why)];
  const who = isPerson(actor) ? h("strong", {}, actorName(actor)) : actorName(actor);
  return row(event, folded && "step", words, gpu && `${live.label(gpu)} · `, who);
}

function foldRow(steps: DaemonEvent[], toggle: Child): Child {
  const [newest, oldest] = [steps[0], steps.at(-1)];
  if (!newest || !oldest) return null;
  const caps = steps.flatMap((step) => step.new_watts ?? []);
  const cards = distinct(steps.map((step) => step.gpu));
  const where = cards.length === 1 ? live.label(cards[0] ?? "") : `${cards.length} cards`;
  const who = distinct(steps.map((step) => actorName(step.actor))).join(", ");
  const words = [toggle, ` between ${watts(Math.min(...caps))} and ${watts(Math.max(...caps))}, since ${when(oldest)}`];
  return row(newest, "fold", words, `${where} · ${who}`);
}

/** Events, newest first, with the policies' routine steps folded. It remembers which folds are open. */
export class EventList {
  /** An event in each open fold. The newest and the oldest of a fold both change as more arrive. */
  private readonly opened = new Set<number>();

  constructor(private readonly redraw: () => void) {}

  draw(events: DaemonEvent[], mostRows = Infinity): HTMLElement {
    const entries = fold(events).flatMap((group) =>
      group.length < FEWEST_FOLDED ? group.map((event) => [eventRow(event)]) : [this.folded(group)],
    );
    return h("ol", { class: "events" }, entries.slice(0, mostRows));
  }

  private folded(steps: DaemonEvent[]): Child[] {
    const open = steps.some(({ id }) => this.opened.has(id));
    const toggle = () => {
      for (const { id } of steps) this.opened[open ? "delete" : "add"](id);
      this.redraw();
    };
    const control = button(`${steps.length} steps`, toggle, { class: "link", "aria-expanded": String(open) });
    return [foldRow(steps, control), open ? steps.map((step) => eventRow(step, true)) : []];
  }
}

function readEvents(most: number, before?: string): Promise<Page<DaemonEvent>> {
  const who = choice("who");
  const narrowed = { gpu: choice("gpu"), type: choice("type"), actor: who };
  return readList("events", { ...filters.pageQuery(), ...narrowed, before }, most);
}

async function eventsCsv(): Promise<string> {
  const { rows } = await readEvents(Infinity);
  return toCsv(["id", "time", "type", "gpu", "actor", "message", "old_watts", "new_watts"], rows);
}

export function eventsView(): View {
  const element = h("div", { class: "view" });
  const events = new Fetched(() => readEvents(PAGE_SIZE, choice("before")), draw);
  const list = new EventList(draw);

  function results(page: Page<DaemonEvent>): Child {
    const none = emptyState(filters.isFiltered() ? "No events match" : "No events yet");
    return [
      page.rows.length > 0 ? h("div", { class: "panel" }, list.draw(page.rows)) : none,
      filters.pager("events", page),
    ];
  }

  function draw(): void {
    const rows = events.value?.rows ?? [];
    const kinds = Object.entries(KINDS).map(([label, types]) => [types.join(), label] as const);
    const csv = exportButton("gpuwatt-events.csv", eventsCsv, rows.length === 0);
    patch(
      element,
      heading("Events", "What changed, when, and who changed it.", csv),
      filters.filterBar(
        filters.whoFilter(rows.map(({ actor }) => actor)),
        filters.selectFilter("Type", "type", [["", "All types"], ...kinds]),
        filters.gpuFilter(),
        filters.dayFilters(),
      ),
      filters.missingCard() || errorNotice(events.error) || (events.value && results(events.value)),
    );
  }

  function update(change: Change): void {
    // No new event can belong on an earlier page.
    const settled = change === "event" && choice("before");
    if (!settled && !filters.missingCard()) events.follow(change, Infinity);
    if (change !== "sample") draw();
  }

  return { element, update };
}
