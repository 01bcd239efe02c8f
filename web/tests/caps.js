// Caps and clock limits, on the model of the driver.

import assert from "node:assert/strict";
import { api, ask, eventually, token } from "./session";

const capsAre = (...expected) => eventually(async () => assert.deepEqual(await ask("caps"), expected));
const capOf = (gpu) => api("GET", `gpus/${gpu}/power-cap`);

async function setCap(session, watts, ...choices) {
  await session.press("Set cap of GPU 0");
  await session.dialog.getByLabel("Watts").fill(String(watts));
  for (const choice of choices) await session.dialog.getByLabel(choice).check();
  await submit(session);
}

async function submit(session, label = "Set cap") {
  await session.press(label, session.dialog);
  await session.dialog.waitFor({ state: "detached" });
}

export async function layers(session) {
  const card = session.card(0);
  await session.open("", { unlocked: true });
  await setCap(session, 210);
  await setCap(session, 250, "2 h");
  await session.see("Temporary cap: 250 W", card);
  await session.see("Manual cap: 210 W", card);
  await session.press("End the temporary cap");
  await capsAre(210);

  // All four at once, with the policy lowest.
  await api("PUT", "gpus/0/power-cap", { watts: 280 });
  await api("PUT", "gpus/0/power-cap", { watts: 270, for: "1h" });
  await api("POST", "gpus/0/leases", { watts: 260, holder: "a sweep", ttl_seconds: 3600 });
  await api("PUT", "policies/quiet", { type: "cap", watts: 220 });
  await session.see("Policy “quiet”: 220 W", card.locator("[aria-current]"));
  for (const text of ["Lease: 260 W", "Leased by a sweep", "Temporary cap: 270 W", /^Until \d/]) {
    await session.see(text, card);
  }
  await session.press("Remove the manual cap");
  await card.getByText("Manual cap").waitFor({ state: "detached" });
  await session.press("Switch off quiet");
  await submit(session, "Switch off");
  await capsAre(260);
  await session.press("End the lease");
  await submit(session, "End lease");
  await capsAre(270);
  await session.press("End the temporary cap");
  await capsAre(300);
  await session.see("No cap set", card);
}

export async function temporaryCap(session) {
  await api("PUT", "policies/quiet", { type: "cap", watts: 220 });
  const before = await api("PUT", "gpus/0/power-cap", { watts: 250, for: "2h", override_policies: true });
  await session.open("", { unlocked: true });
  await setCap(session, 260);
  await capsAre(260);
  const after = await capOf(0);
  assert.deepEqual([after.source, after.manual_watts], ["temporary", null]);
  // The page knows the daemon's time only to within the time that a request takes.
  assert.ok(Math.abs(Date.parse(after.expires) - Date.parse(before.expires)) < 30_000, after.expires);

  await session.see("Temporary cap: 260 W");
  await session.press("Set cap of GPU 0");
  await session.dialog.getByLabel("For good").check();
  await session.see("This also ends the temporary cap of 260 W", session.dialog);
  await session.see("Policies are then no longer set aside", session.dialog);
}

export async function allCards(session) {
  const { dialog } = session;
  const openForAll = async () => {
    await session.press("Set cap of GPU 0");
    await dialog.getByLabel("Apply to all").check();
  };
  await session.open("", { unlocked: true });
  for (const [preset, ...expected] of [
    ["Min 210 W", 210, 261],
    ["Default 300 W", 300, 290],
  ]) {
    await openForAll();
    await session.press(preset, dialog);
    await session.see(`→ ${expected[1]} W`, dialog.getByRole("listitem").filter({ hasText: "GPU 1, RX 7900 XTX" }));
    await submit(session);
    await capsAre(...expected);
  }

  session.expectedFailure = /422|502|503/;
  await openForAll();
  await session.see("stays at 300 W", dialog);
  await dialog.getByLabel("Watts").fill("220");
  await session.see("takes 261 to 333 W, not 220 W", dialog);
  await session.press("Set cap", dialog);
  await session.see(/GPU 1 \(RX 7900 XTX.*\) takes 261[^]*No card was changed/, dialog.getByRole("alert"));
  await capsAre(300, 290);

  await ask("event", 1, "reject-writes");
  await dialog.getByLabel("Watts").fill("270");
  await session.press("Set cap", dialog);
  await session.see(/GPU 1 .*stays as it was\.\s+GPU 0, AI PRO R9700 is now at 270\sW/, dialog.getByRole("alert"));
  await capsAre(270, 290);
  await session.press("Remove all", dialog);
  await session.see("Every manual cap, temporary cap and lease ends", dialog);
  await submit(session, "Remove caps");
  await capsAre(300, 290);
}

export async function warnings(session, page) {
  const { dialog } = session;
  await session.open("", { unlocked: true });
  await session.see("Set outside gpuwatt: 180 W", session.card(1));

  await session.see("Asleep", session.card(0));
  await session.press("Set cap of GPU 0");
  await session.see("its range is unknown", dialog);
  await session.press("Min", dialog);
  await submit(session);
  await capsAre(210, 180);

  await session.press("Set cap of GPU 1");
  await dialog.getByLabel("Watts").fill("15");
  await session.see("Under 110 W it may become very slow", dialog);

  await api("PUT", "policies/supply", { type: "budget", watts: 200, gpus: [1] });
  await api("PUT", "policies/quiet", { type: "cap", watts: 160, gpus: [1] });
  await dialog.getByLabel("Watts").fill("240");
  await session.see("Policy quiet holds the card at 160 W", dialog);
  await dialog.getByLabel("2 h").check();
  await dialog.getByLabel("aside").check();
  await session.see("Policy supply holds the card at 200 W", dialog);
  await page.keyboard.press("Escape");
  await session.see("Its share of 200 W", session.card(1));
}

export async function underTheFloor(session, page) {
  const { dialog } = session;
  const card = session.card(0);
  await session.open("", { unlocked: true });
  await session.press("Limit clock of GPU 0");
  await session.see("Experimental", dialog);
  await dialog.getByLabel("Clock limit").fill("9000");
  session.expectedFailure = /422/;
  await session.press("Set limit", dialog);
  await session.see("gpuwatt never raises a clock", dialog);
  await dialog.getByLabel("Clock limit").fill("1800");
  await submit(session, "Set limit");
  await session.see("Clock limit: 1800 MHz", card);
  await session.see(/^Experimental$/, card);
  assert.equal(await ask("mhz"), 1800);
  await session.press("Limit clock of GPU 0");
  await submit(session, "Remove limit");
  await card.getByText("Clock limit:").waitFor({ state: "detached" });
  assert.equal(await session.card(1).getByText("Limit clock").count(), 0);

  await session.press("Set cap of GPU 0");
  await dialog.getByLabel("Watts").fill("220");
  await session.see("Experimental: the cap goes to 261 W", dialog);
  await submit(session);
  await session.see("Manual cap: 220 W", card);
  await capsAre(261, 300);
  await eventually(async () => assert.ok((await ask("mhz")) < 2343));
  await session.see(/^Clock limit: \d+\sMHz/, card);
  await session.see("of 261 W, aiming at 220 W", card);

  // What would change is told from the 220 W that the card is held to, not from its cap.
  await page.getByRole("link", { name: "Policies" }).click();
  await session.press("New policy");
  await page.keyboard.type("quiet");
  await dialog.getByLabel("Every discrete card").uncheck();
  await dialog.getByLabel("GPU 0").check();
  for (const [watts, outcome] of [
    ["240", /No cap changes\.\s+GPU 0.* is held under the 240\sW that this policy allows/],
    ["200", /from 220\sW to 200\sW, by an experimental clock limit/],
  ]) {
    await dialog.getByLabel("Cap in watts").fill(watts);
    await session.press("Preview", dialog);
    await session.see(outcome, dialog);
  }
}

export async function dialogs(session, page) {
  const { dialog } = session;
  const closed = () => dialog.waitFor({ state: "detached" });
  await session.open("policies");
  await page.getByRole("link", { name: "Overview" }).click();

  // Typing replaces the number. Back closes one dialog at a time, and none leaves an entry behind.
  await session.press("Set cap of GPU 0");
  await page.keyboard.type("240\n");
  await session.see("Unlock changes", dialog);
  await page.goBack();
  await session.see("Set the power cap", dialog);
  assert.equal(await dialog.getByLabel("Watts").inputValue(), "240");
  await page.goBack();
  await closed();
  await session.press("Set cap of GPU 0");
  await session.press("Cancel", dialog);
  await closed();
  await page.goBack();
  await session.see("No policies yet");
  await page.goForward();

  // A request that is under way cannot be called off, so its outcome is told although the dialog is gone.
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/power-cap", (route) => held.then(() => route.continue()));
  await session.press("Set cap of GPU 0");
  await page.keyboard.type("230\n");
  await dialog.getByLabel("Token").fill(token);
  await session.press("Unlock", dialog);
  await session.see("Set the power cap", dialog);
  assert.equal(await dialog.getByRole("button", { name: "Cancel" }).count(), 0);
  await submit(session, "Close");
  release();
  await session.see("GPU 0, AI PRO R9700 is now at 230 W");

  session.expectedFailure = /net::ERR_/;
  await session.press("Set cap of GPU 0");
  await ask("kill");
  await session.see("No connection to the daemon", dialog);
  await submit(session, "Cancel");
  await page.getByRole("contentinfo").scrollIntoViewIfNeeded();
  assert.ok((await page.evaluate(() => scrollY)) > 200);
  assert.ok((await page.getByText("No connection to the daemon").boundingBox()).y >= 0);
}
dialogs.device = { viewport: { width: 360, height: 640 } };
