// What surrounds every view: the top bar, the banners under it, and the footer.

import { askForToken, forgetToken } from "./access";
import { live } from "./api/live";
import type { Problem } from "./api/types";
import { sentence } from "./format";
import { routeTo } from "./route";
import { moment, timeZone } from "./time";
import { type Child, h } from "./ui/dom";
import { button, chip, iconButton, notice } from "./ui/parts";
import { isDark, toggleTheme } from "./ui/theme";
import { explain } from "./wording";

const LINK_WORDS = { connecting: "Connecting", live: "Live", lost: "Offline" };

function lock(): Child {
  if (live.daemon?.read_only) return chip("Read-only", "plain", "The daemon runs with --read-only, and writes no cap.");
  return live.daemon?.token_accepted
    ? iconButton("unlocked", "Lock: forget the token", forgetToken)
    : iconButton("locked", "Unlock changes", () => void askForToken(), !live.daemon);
}

export function topBar(viewNames: string[], current: string): Child {
  const tabs = viewNames.map((name) =>
    h("a", { href: routeTo(name), "aria-current": name === current && "page" }, sentence(name)),
  );
  return [
    h(
      "div",
      { class: "brand" },
      h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }),
      h("strong", {}, "gpuwatt"),
      h("span", { class: "muted" }, live.daemon?.hostname),
    ),
    h("nav", { "aria-label": "Views" }, tabs),
    h(
      "div",
      { class: "tools" },
      h("span", { class: `link-state ${live.link}` }, LINK_WORDS[live.link]),
      lock(),
      iconButton(isDark() ? "sun" : "moon", isDark() ? "Light theme" : "Dark theme", toggleTheme),
    ),
  ];
}

export function banners(problems: Problem[]): Child {
  if (live.link === "lost" && live.needsToken) {
    const enter = button("Enter a token", () => void askForToken(), { class: "link" });
    return notice("bad", "This daemon shows nothing without a token. ", enter);
  }
  if (live.link === "lost") {
    const age = live.updated === null ? "" : `What you see is from ${moment(live.updated, live.now())}. `;
    const retry = button("Try now", () => live.reconnect(), { class: "link" });
    return notice("bad", h("strong", {}, "No connection to the daemon. "), age, "Trying again. ", retry);
  }
  return problems.map(({ detail, why }) => notice("warn", explain(detail, why)));
}

export function footer(): Child {
  return [
    h("span", {}, `gpuwatt ${live.daemon?.version ?? ""}`),
    h("span", {}, `Times are in ${timeZone()}`),
    h("a", { href: "api/v1/openapi.json" }, "API"),
    h("a", { href: "metrics" }, "Metrics"),
  ];
}
