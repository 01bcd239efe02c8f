// A modal form. It has an entry in the browser's history, so Back closes it.

import { live } from "../api/live";
import { type Child, h, patch } from "./dom";
import { Cancelled, newId } from "./form";
import { button, iconButton, notice } from "./parts";
import { toastFailure } from "./toast";

export interface DialogAction {
  label: string;
  /** The dialog closes when this succeeds, and shows the message of what it throws. */
  run(): Promise<void>;
  staysOpen?: boolean;
  /** Without this, Cancel turns into Close once the action has begun, since nothing takes a request back. */
  changesNothing?: boolean;
  danger?: boolean;
  hidden?(): boolean;
}

export interface DialogSpec {
  title: string;
  subtitle?: string;
  content: Child;
  submit?: DialogAction;
  other?: DialogAction;
  /** Called at the start, whenever a control changes, and with each sample. */
  update?(): void;
}

function selectNumber({ target }: Event): void {
  if (target instanceof HTMLInputElement && /^-?[\d.]+$/.test(target.value)) target.select();
}

/** Resolves, once the dialog is closed, with whether one of its actions succeeded. */
export function openDialog({ title, subtitle, content, submit, other, update }: DialogSpec): Promise<boolean> {
  const titleId = newId();
  const entry = `${titleId} ${performance.timeOrigin}`;
  const closed = new AbortController();
  const dialog = h("dialog", { "aria-labelledby": titleId });
  const failure = h("div", { role: "alert" });
  const offline = notice("bad", "No connection to the daemon.");
  const cancel = button(submit ? "Cancel" : "Close", leave);
  const otherButton = other && button(other.label, () => void attempt(other), { class: "other" });
  let [succeeded, leaving] = [false, false];

  function leave(): void {
    if (!leaving && history.state === entry) history.back();
    leaving = true;
  }

  async function attempt(action: DialogAction): Promise<void> {
    if (dialog.ariaBusy || leaving) return;
    dialog.ariaBusy = "true";
    if (!action.changesNothing) cancel.textContent = "Close";
    patch(failure);
    try {
      await action.run();
      succeeded = !action.staysOpen;
      if (succeeded) leave();
    } catch (error) {
      if (!dialog.open) toastFailure(error);
      else if (!(error instanceof Cancelled)) patch(failure, notice("bad", (error as Error).message));
      failure.scrollIntoView({ block: "nearest" });
    }
    dialog.ariaBusy = null;
  }

  function refresh(): void {
    offline.hidden = live.link !== "lost" || live.needsToken;
    if (otherButton) otherButton.hidden = other.hidden?.() ?? false;
    update?.();
  }

  const onsubmit = (event: Event) => {
    event.preventDefault();
    if (submit) void attempt(submit);
  };
  const oninput = () => {
    patch(failure);
    refresh();
  };
  const words = h("div", {}, h("h2", { id: titleId }, title), subtitle && h("p", { class: "muted" }, subtitle));
  const header = h("header", {}, words, iconButton("close", "Close the dialog", leave));
  const body = h("div", { class: "body" }, content, failure);
  const primary = submit && h("button", { class: submit.danger ? "primary danger" : "primary" }, submit.label);
  const footer = h("footer", {}, otherButton, cancel, primary);
  dialog.append(h("form", { novalidate: true, onsubmit, oninput }, header, offline, body, footer));
  dialog.addEventListener("focusin", selectNumber);
  dialog.oncancel = (event) => {
    event.preventDefault();
    leave();
  };

  // Every way out goes through the history, so that the entry is gone by the time that the page can be used again.
  history.pushState(entry, "");
  addEventListener("popstate", () => history.state === entry || dialog.close(), { signal: closed.signal });
  live.watch(refresh, closed.signal);
  document.body.append(dialog);
  refresh();
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      leave();
      closed.abort();
      dialog.remove();
      resolve(succeeded);
    };
  });
}
