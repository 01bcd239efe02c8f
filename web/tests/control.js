// Setting caps and policies.

import assert from "node:assert/strict";
import { api, ask, eventually, token } from "./session";

export async function caps(session, page) {
  const { dialog } = session;
  const [field, slider] = [dialog.getByLabel("Watts"), dialog.getByRole("slider")];
  const card = session.card(0);
  await session.open();
  await session.see("No cap set", card);

  // With the keyboard alone. The button keeps the focus while samples redraw its card.
  await card.getByRole("button").focus();
  await ask("set_load", 90, 123);
  await session.see("123 W", card);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Home");
  assert.equal(await field.inputValue(), "210");
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await session.see(/sudo cat \S+\/state\/token$/, dialog);
  await page.keyboard.type("not the token ✗\n");
  await session.see("not this daemon's token", dialog);
  await dialog.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await session.see("not this daemon's token", dialog);
  assert.equal(await ask("cap"), 300);
  await dialog.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await session.see("Manual cap: 210 W", card);
  await session.see("of 210 W", card);
  assert.equal(await ask("cap"), 210);
  await eventually(async () => assert.equal(await page.locator(":focus").innerText(), "Set cap"));

  // The daemon judges while the reader types, and the token is not asked for again.
  await page.reload();
  await session.press("Set cap of GPU 0");
  await field.fill("150");
  await session.see("takes 210 to 300 W, not 150 W", dialog);

  // The range moves while the form is open, so it is the daemon that refuses.
  await field.fill("290");
  assert.equal(await slider.inputValue(), "290");
  await ask("set_range", 210, 270, 270);
  session.expectedFailure = /422/;
  await session.press("Set cap", dialog);
  await session.see("takes 210 to 270 W, not 290 W", dialog.getByRole("alert"));
  session.expectedFailure = null;
  assert.equal(await ask("cap"), 210);
  await ask("set_range", 210, 300, 300);

  await field.fill("240");
  const line = await dialog.locator("code").textContent();
  assert.ok(!line.includes(token));
  await ask("run_line", line);
  assert.equal(await ask("cap"), 240);

  await field.fill("260");
  await dialog.getByLabel("2 h").check();
  await session.press("Set cap", dialog);
  await session.see("Temporary cap: 260 W", card);
  await session.see(/^(2 h|1 h 5\d min) left$/, card);
  assert.equal(await ask("cap"), 260);

  await session.press("End the temporary cap");
  await session.see("of 240 W", card);
  await session.press("Remove the manual cap");
  await session.see("No cap set", card);
  assert.equal(await ask("cap"), 300);

  await session.press("Lock: forget the token");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
}

export async function policies(session) {
  const { dialog } = session;
  const fill = (label, value) => dialog.getByLabel(label, { exact: true }).fill(value);
  const capsAre = (expected) => eventually(async () => assert.deepEqual(await ask("caps"), expected));
  await session.open("policies", { unlocked: true });
  await session.see("Set in the configuration file");

  await session.press("New policy");
  await fill("Name", "fixed");
  await fill("Cap in watts", "210");
  session.expectedFailure = /412/;
  await session.press("Save", dialog);
  await session.see("already", dialog);
  await fill("Name", "office");
  await dialog.getByLabel("On certain days").check();
  for (const day of ["Sat", "Sun"]) await dialog.getByLabel(day).uncheck();
  await fill("From", "9 o'clock");
  await fill("To", "18:00");
  session.expectedFailure = /400/;
  await session.press("Save", dialog);
  await session.see("is not a time of day", dialog);
  session.expectedFailure = null;
  await fill("From", "09:00");
  await session.press("Save", dialog);
  await session.see("Caps every card at 210 W on Mon to Fri from 09:00 to 18:00.");
  assert.deepEqual((await api("GET", "policies/office")).when, { days: "mon-fri", from: "09:00", to: "18:00" });

  // Now for every hour and one card, so that its effect does not depend on when the test runs.
  await session.press("Edit office");
  assert.equal(await dialog.getByLabel("Sat").isChecked(), false);
  await dialog.getByLabel("On certain days").uncheck();
  await fill("Cap in watts", "230");
  await dialog.getByLabel("Every discrete card").uncheck();
  await dialog.getByLabel("GPU 1").check();
  await session.press("Preview", dialog);
  await session.see(/R9700 goes from \d+\sW to 230\sW/, dialog);
  assert.equal((await api("GET", "policies/office")).watts, 210);
  await session.press("Save", dialog);
  await capsAre([290, 230]);

  await session.press("Remove office");
  await session.press("Remove", dialog);
  await capsAre([290, 290]);

  await session.press("New policy");
  await fill("Name", "cool");
  await dialog.getByLabel("Temperature").check();
  await dialog.getByLabel("Sensor").selectOption("memory");
  await session.press("Save", dialog);
  await session.see("Keeps the memory temperature of every card at or under 80 °C.");

  await session.press("New policy");
  await fill("Name", "circuit");
  await dialog.getByLabel("Budget").check();
  await fill("Total in watts", "420");
  await session.press("Save", dialog);
  await session.see("Shares 420 W among all cards.");
  await capsAre([210, 210]);
}
