// What the page says must be so: advice, double presses, colours, figures and who did what.

import assert from "node:assert/strict";
import { api, ask, eventually, token } from "./session";

const capIs = (watts) => eventually(async () => assert.equal(await ask("cap"), watts));
const goTo = (page, name) => page.getByRole("banner").getByRole("link", { name }).click();

export async function advice(session) {
  const { dialog } = session;
  session.expectedFailure = /422/;
  await session.open("", { unlocked: true });
  await session.press("Set cap of GPU 0");
  await dialog.getByLabel("Watts").fill("210");
  await session.see("choose Min to get 261 W", dialog);
  await session.press("Set cap", dialog);
  const text = await eventually(async () => {
    const said = await dialog.getByRole("alert").innerText();
    assert.match(said, /GPU 0 \(RX 7900 XTX.*\) takes 261 to 333 W.* gpuwatt\.toml|gpuwatt\.toml.*restart gpuwatt/s);
    return said;
  });
  // The line is for a file, so it keeps the card's address, and works as it stands.
  await ask("configure", text.match(/clock_limits = \[.*?\]/)[0]);
  await eventually(() => api("PUT", "gpus/0/power-cap", { watts: 210 }));
  session.expectedFailure = /422|net::ERR_/;
  session.complaints = session.complaints.filter((complaint) => !complaint.includes("net::ERR_"));
}

export async function doublePresses(session, page) {
  const end = page.getByRole("button", { name: "End the temporary cap" });
  const layer = () => api("PUT", "gpus/0/power-cap", { watts: 250, for: "2h" });
  await api("PUT", "gpus/0/power-cap", { watts: 210 });
  await session.open("", { unlocked: true });

  /** The second click comes once the first has done its work, as on a quick daemon. */
  async function doubleClick(button, done) {
    await button.hover();
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await done();
    }
  }
  await layer();
  await doubleClick(end, () => end.waitFor({ state: "detached" }));
  await layer();
  await end.focus();
  await page.keyboard.press("Enter");
  await end.waitFor({ state: "detached" });
  await page.keyboard.press("Shift");
  await page.keyboard.press("Enter");

  await api("PUT", "policies/quiet", { type: "cap", watts: 220 });
  await goTo(page, "Policies");
  await doubleClick(page.getByRole("button", { name: "Switch off quiet" }), () => session.see("Switch on"));
  await goTo(page, "Events");
  await session.see("disabled");
  assert.equal((await api("GET", "policies/quiet")).enabled, false);
  assert.equal((await api("GET", "gpus/0/power-cap")).manual_watts, 210);
}

export async function nothingGreen(session, page) {
  await api("PUT", "policies/quiet", { type: "cap", watts: 265 });
  await api("PUT", "gpus/0/clock-limit", { mhz: 2400, for: "1h" });
  await session.open("", { unlocked: true });
  await session.see(/^Until \d/, session.card(0));
  await session.see("Over its cap", session.card(1));
  await session.see("although its cap reads 265 W", session.card(1));

  await goTo(page, "Policies");
  await session.see(/It leaves out GPU 2 .* cannot be capped/);
  assert.equal(await page.locator(".policy .chip.good").count(), 0);
  session.expectedFailure = /503/;
  await ask("event", 1, "reject-writes");
  await session.press("Switch off quiet");
  await session.see(/Switched off “quiet”\.\s+GPU 1.*Cannot set 300 W/, page.locator(".toast.warn"));

  await page.route("**/api/v1/energy*", (route) =>
    route.fulfill({ status: 503, json: { detail: "the disk is busy" } }),
  );
  await goTo(page, "Overview");
  await session.see("The disk is busy");
  assert.equal(await page.getByText("Nothing has been measured yet").count(), 0);
}

export async function oldFigures(session, page) {
  // Each of these hours has one figure: 360 Wh. Twenty seconds of it cannot be told, so whole hours are shown.
  const from = (await ask("old_hour")) + 3 * 3600 + 100;
  await session.open(`history?from=${from}&to=${from + 20}`);
  await session.see("No finer figures are kept of that time");
  const chart = page.locator(".chart.main");
  await session.see("1.8 kWh", chart);
  assert.equal(await page.locator(".chart.main.blank").count(), 0);

  await api("PUT", "policies/cool", { type: "thermal", target_celsius: 82.5 });
  await goTo(page, "Policies");
  await session.see("at or under 82.5 °C");
}

export async function whoDidIt(session, page) {
  await session.open("events", { unlocked: true });
  await ask("write_cap", 1, 280);
  await session.see("300 W to 280 W: changed by another program");
  await api("PUT", "gpus/0/power-cap", { watts: 290 });
  await api("PUT", "policies/quiet", { type: "cap", watts: 220, gpus: [0], for: "1s" });
  await session.see("220 W to 290 W: policy quiet has let go");

  await page.getByLabel("Card").selectOption({ index: 1 });
  await page.getByText("changed by another program").waitFor({ state: "detached" });
  await session.see("Policy quiet has ended");
  await page.getByLabel("Card").selectOption({ index: 0 });
  for (const [who, text] of [
    ["another program", "changed by another program"],
    ["token from 127.0.0.1", "Policy quiet is set"],
  ]) {
    await page.getByLabel("Who").fill(who);
    await page.getByLabel("Who").press("Tab");
    await session.see(text);
    await eventually(async () => {
      for (const about of await page.locator(".events small").allInnerTexts()) assert.ok(about.endsWith(who), about);
    });
  }
}

export async function plainWords(session, page) {
  const { dialog } = session;
  await page.setExtraHTTPHeaders({ "X-Forwarded-For": "192.0.2.1" });
  await session.open();
  await ask("event", 1, "hang");
  await session.see(/^GPU 1 \(AI PRO R9700\): a call to its driver has not returned/, page.getByRole("alert"));
  await session.press("Set cap of GPU 0");
  await dialog.getByLabel("Watts").fill("250");
  await session.press("Set cap", dialog);
  await dialog.getByLabel("Token").fill(await ask("read_token"));
  await session.press("Unlock", dialog);
  await session.see("That token has the role “read”, so it cannot make changes", dialog);
  assert.doesNotMatch(await page.locator("main, .banners").allInnerTexts().then(String), /gpu_|Bearer|\dT\d.*Z/);
  await dialog.getByLabel("Token").fill(token);
  await session.press("Unlock", dialog);
  await capIs(250);
  session.complaints = session.complaints.filter((complaint) => !complaint.includes("503"));
  session.expectedFailure = /503/;
}

export async function workAndTuning(session, page) {
  const { dialog } = session;
  const card = session.card(0);
  await session.open("", { unlocked: true });
  await session.see("Works", card.getByRole("listitem").filter({ hasText: "train.py" }));
  await session.see("Idle", card.getByRole("listitem").filter({ hasText: "ComfyUI/main.py" }));

  await goTo(page, "Policies");
  await session.press("New policy");
  await page.keyboard.type("eco");
  await dialog.getByLabel("Tune").check();
  await dialog.getByLabel("Slowdown allowed").fill("7,5 %");
  await session.press("Save", dialog);
  await session.see("the lowest cap that slows it by at most 7.5%");
  await session.see(/train\.py at 2\d\d\sW, about \d\.\d% slower, judged by its steps/);

  await eventually(async () => assert.ok((await api("GET", "energy")).savings?.seconds_lost > 0));
  await goTo(page, "Energy");
  await session.see(/Caps saved .* longer\. This covers the [\d.]+% of the energy/);
  await session.see(/Incomplete: .* not measured/);
  await goTo(page, "Jobs");
  await session.see(/observed by \w+ in llm/);

  await goTo(page, "Policies");
  await page.getByRole("button", { name: /^Delete curve/ }).click();
  await session.press("Delete", dialog);
  await session.see("Searching");
}
