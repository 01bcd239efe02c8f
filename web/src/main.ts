// Starts the page, opens the view that the address names, and passes each change on to it.

import { getProblems } from "./api/client";
import { Fetched } from "./api/fetched";
import { type Change, live } from "./api/live";
import { energyView } from "./energy/view";
import { sentence } from "./format";
import { banners, footer, topBar } from "./frame";
import { historyView } from "./history/view";
import { overviewView } from "./overview/view";
import { policiesView } from "./policies/view";
import { eventsView } from "./records/events";
import { jobsView } from "./records/jobs";
import { sweepsView } from "./records/sweeps";
import { currentRoute, type View } from "./route";
import { setTimeZone } from "./time";
import { h, patch } from "./ui/dom";
import { ignoreRepeatedPresses } from "./ui/repeats";
import { startTheme } from "./ui/theme";
import { toasts } from "./ui/toast";

const VIEWS = new Map<string, () => View>([
  ["overview", overviewView],
  ["history", historyView],
  ["energy", energyView],
  ["policies", policiesView],
  ["sweeps", sweepsView],
  ["jobs", jobsView],
  ["events", eventsView],
]);
const HEALTH_SECONDS = 15;

const bar = h("div", { class: "bar" });
const alerts = h("div", { class: "banners", role: "alert" });
const main = h("main");
const foot = h("footer", { class: "foot" });
const problems = new Fetched(getProblems, drawFrame);
let open: { name: string; view: View } | null = null;

function viewName(): string {
  const { name } = currentRoute();
  return VIEWS.has(name) ? name : "overview";
}

function drawFrame(): void {
  document.title = [sentence(viewName()), live.daemon?.hostname, "gpuwatt"].filter(Boolean).join(" · ");
  main.classList.toggle("stale", live.link !== "live");
  patch(bar, topBar([...VIEWS.keys()], viewName()));
  patch(alerts, banners(problems.value ?? []));
  patch(foot, footer());
}

function closeView(): void {
  open?.view.close?.();
  open = null;
}

function showView(): void {
  drawFrame();
  if (live.updated === null) return;
  const name = viewName();
  if (open?.name !== name) {
    closeView();
    open = { name, view: (VIEWS.get(name) ?? overviewView)() };
    main.replaceChildren(open.view.element);
  }
  open.view.update(live.link === "live" ? "connected" : "link");
}

function onChange(change: Change): void {
  if (document.hidden) return drawFrame();
  problems.follow(change, HEALTH_SECONDS);
  if (change === "connected" && live.daemon) {
    setTimeZone(live.daemon.time_zone);
    return showView();
  }
  drawFrame();
  open?.view.update(change);
}

// A canvas does not follow the styles, so a new theme opens the view afresh.
startTheme(() => {
  closeView();
  showView();
});

document.addEventListener("DOMContentLoaded", () => {
  document.body.append(h("header", { class: "top" }, bar), alerts, main, foot, toasts);
  addEventListener("hashchange", showView);
  ignoreRepeatedPresses();
  drawFrame();
  live.start(onChange);
});
