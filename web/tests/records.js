// Events, jobs and sweeps: filters, paging, links, and what each record says.

import assert from "node:assert/strict";
import { api, ask, eventually } from "./session";

const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();
const shows = (rows, pattern) => eventually(async () => assert.match((await rows.allInnerTexts()).join("|"), pattern));

async function askFor(page, who) {
  await page.getByLabel("Who").fill(who);
  await page.keyboard.press("Enter");
}

export async function events(session, page) {
  const rows = page.locator(".events li");
  await api("PUT", "gpus/0/power-cap", { watts: 233 });
  await session.open("events");
  await shows(rows, /233\sW[^]*GPU 0, AI PRO R9700 · token[^]*\d{3} steps\sbetween 240\sW and 259\sW/);
  assert.ok((await rows.count()) < 6);

  await follow(page, "Earlier events");
  await session.press("500 steps");
  assert.equal(await rows.count(), 501);
  await follow(page, "Earlier events");
  await session.see("No earlier events are kept.");
  await page.reload();
  await session.see(/The cap of \S+ is 280 W/);

  const onlyAda = /^30 Nov[^|]*23:59\sGMT\+9[^|]*ada$/;
  const onlyTheWarning = /^[^|]*The driver refused[^|]*$/;
  await askFor(page, " Ada");
  await shows(rows, onlyAda);
  await page.reload();
  await shows(rows, onlyAda);
  await follow(page, "Clear");
  await page.getByLabel("Type").selectOption("Warnings");
  await shows(rows, onlyTheWarning);
  await page.getByLabel("Card").selectOption({ index: 2 });
  await session.see("No events match");
  await follow(page, "Clear");

  // Days are the daemon's, and the last one counts whole.
  await page.getByLabel("To", { exact: true }).fill("2025-11-30");
  await shows(rows, onlyAda);
  await page.getByLabel("To", { exact: true }).fill("2025-12-01");
  await page.getByLabel("From", { exact: true }).fill("2025-12-01");
  await shows(rows, onlyTheWarning);

  await session.open("events?who=cool");
  await session.see("500 steps");
  const csv = await session.download(page.getByRole("button", { name: "Export CSV" }));
  assert.equal(csv.trim().split("\n").length, 1 + 1200);
  await session.open("events?gpu=0000:99:00.0");
  await session.see("The card 0000:99:00.0 is not here");
}

export async function jobs(session, page) {
  const rows = page.locator("tbody tr");
  async function record(name, gpu, report) {
    const { id } = await api("POST", "jobs", { kind: "run", name, gpus: [gpu] });
    await api("PUT", `jobs/${id}`, { state: "finished", energy_joules: 2.88e6, report });
    return id;
  }
  const gap = await record("gap.py", 1, { unmeasured_seconds: 40, notes: ["The energy leaves out 40 s."] });
  const tuning = { baseline_watts: 300, cap_watts: 240, slowdown: 0.04, energy_saved_joules: 0.72e6 };
  await record("tuned.py", 0, { tuning });
  for (let count = 0; count < 100; count++) await record("later.py", 0, { notes: 7, tuning: "junk" });

  await session.open("jobs");
  await follow(page, "Earlier jobs");
  await session.see("No earlier jobs are kept.");
  await session.see(/Estimate\s*Tuned from 300\sW to 240\sW: 0\.2\skWh \(20%\) saved, 4\.0% slower\./);
  await page.getByLabel("Card").selectOption({ index: 2 });
  const incomplete = new RegExp(
    `^#${gap} gap.py[^|]*GPU 1, RX 7900 XTX[^|]*Incomplete[^|]*\\|[^|]*leaves out 40 s\\.$`,
  );
  await shows(rows, incomplete);
  const csv = await session.download(page.getByRole("button", { name: "Export CSV" }));
  assert.match(csv, /^id,[^\n]*\n[^\n]*,40,,"The energy leaves out 40 s\.",,false\r\n$/);
  await askFor(page, "nobody");
  await session.see("No jobs match");

  await session.open(`jobs?id=${gap}`);
  await shows(rows, incomplete);
  session.expectedFailure = /404/;
  await session.open("jobs?id=9999");
  await session.see("Job 9999 is not here");
}

export async function sweeps(session, page) {
  const points = [250, 300].map((cap) => ({ cap_watts: cap, throughput: cap, seconds: 45 }));
  const save = (more) => api("POST", "sweeps", { gpu: 0, points, recommended_watts: 250, ...more });
  const old = await save({ name: "train.py", unit: "tokens", max_slowdown: 0.05, notes: ["The job's speed drifted."] });
  const foreign = await save({ name: "other", gpu_name: "AMD Radeon RX 6800 XT" });
  for (let count = 0; count < 50; count++) await save({ gpu: 1, name: "later" });
  assert.equal(old.gpu_name, (await api("GET", "gpus/0")).name);

  await session.open(`sweeps?id=${old.id}`, { unlocked: true });
  await session.see(`#${old.id} · train.py · GPU 0, AI PRO R9700`, page.locator(".verdict"));
  await session.see("The job's speed drifted.");
  await shows(page.locator(".measured"), /train\.py[^]*tokens per second[^]*2, measured for 1 min 30 s[^]*5\.0%/);
  await session.press("Apply 250 W");
  await session.see("Applied 250 W");
  assert.equal(await ask("cap"), 250);
  // The standing cap is still 250 W, but the card is not.
  await api("PUT", "gpus/0/power-cap", { watts: 300, for: "2h" });
  await session.see("The card is at 300 W now");
  await session.press("Apply 250 W");
  await session.see("Applied 250 W");
  assert.equal(await ask("cap"), 250);
  await api("PUT", "policies/office", { type: "cap", watts: 230, gpus: [0] });
  await session.see(/The card is at 230\sW now: policy office, at all times/);

  await session.open(`sweeps?id=${foreign.id}`);
  await session.see(/RX 6800 XT at 0000:\S+, no longer here/, page.locator(".verdict"));
  assert.equal(await page.getByRole("button", { name: /Apply/ }).count(), 0);

  await session.open("sweeps");
  await session.see("later · GPU 1", page.locator(".verdict"));
  await follow(page, "Earlier sweeps");
  await session.see("No earlier sweeps are kept.");
  await page.getByLabel("To", { exact: true }).fill("2025-01-01");
  await session.see("No sweeps match");
  session.expectedFailure = /404/;
  await session.open("sweeps?id=9999");
  await session.see("Sweep 9999 is not here");
}
