// The connection to the daemon: when it breaks, and when nobody looks.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ask, eventually, url } from "./session";

export async function restart(session, page) {
  const card = session.card(0);
  await session.open("", { unlocked: true });
  await session.see("15 W", card);
  session.expectedFailure = /net::ERR_/;

  await ask("kill");
  await session.see("No connection to the daemon");
  assert.ok(await card.getByRole("button").isDisabled());
  await ask("set_load", 90, 222);
  await ask("start");
  await session.see("222 W", card);
  await page.getByText("No connection").waitFor({ state: "detached" });

  // A daemon that is frozen, like a network that is gone, closes no connection.
  await ask("freeze");
  await session.see("No connection to the daemon");
  await ask("set_load", 90, 111);
  await ask("thaw");
  await session.see("111 W", card);

  session.expectedFailure = null;
  await session.press("Set cap of GPU 0");
  await session.press("Min 210 W", session.dialog);
  await session.press("Set cap", session.dialog);
  await session.see("Manual cap: 210 W", card);
  assert.equal(await ask("cap"), 210);
}

export async function readToken(session, page) {
  session.expectedFailure = /401/;
  await page.goto(url);
  await session.press("Enter a token");
  await session.dialog.getByLabel("Token").fill(await ask("token"));
  await session.press("Unlock", session.dialog);
  await session.see("15 W", session.card(0));
}

/** A relay in front of the daemon that counts what passes. */
async function startMeter() {
  const meter = { bytes: 0, streams: new Set() };
  const server = createServer((browser) => {
    const daemon = connect(new URL(url).port, "127.0.0.1");
    browser.on("data", (data) => data.includes("/api/v1/stream") && meter.streams.add(daemon));
    // A socket that is no longer piped anywhere is paused, and would never read its own end.
    browser.on("close", () => daemon.destroy());
    daemon.on("close", () => meter.streams.delete(daemon));
    for (const [from, to] of [
      [browser, daemon],
      [daemon, browser],
    ]) {
      from.on("data", (data) => (meter.bytes += data.length));
      from.on("error", () => to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(meter, { url: `http://127.0.0.1:${server.address().port}` });
}

export async function hiddenTab(_, page) {
  // Longer than the page's longest wait between reconnections, and than a refresh of this view.
  const WATCH_MS = 6_000;
  const meter = await startMeter();
  const streamsAre = (count) => eventually(() => assert.equal(meter.streams.size, count));

  // Playwright keeps its own pages visible, so these two tabs are opened without it.
  const browser = await page.context().browser().newBrowserCDPSession();
  const tab = await browser.send("Target.createTarget", { url: `${meter.url}/#history?range=5m` });
  await streamsAre(1);
  await browser.send("Target.activateTarget", await browser.send("Target.createTarget", { url: "about:blank" }));
  await streamsAre(0);

  // Answers that were on their way may still arrive.
  await eventually(async () => {
    const before = meter.bytes;
    await sleep(500);
    assert.equal(meter.bytes, before);
  });
  const before = meter.bytes;
  await sleep(WATCH_MS);
  assert.equal(meter.bytes - before, 0);

  await browser.send("Target.activateTarget", tab);
  await streamsAre(1);
}
