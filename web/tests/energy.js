// The Energy view. Its history is made in tests/e2e/web/test_web_records.py: 1 and 2 December 2025, in Tokyo.

import assert from "node:assert/strict";
import { api, eventually } from "./session";

const DECEMBER = "energy?from=2025-12-01&to=2025-12-31";
const follow = (page, name) => page.getByRole("link", { name, exact: true });
const shows = (part, pattern) => eventually(async () => assert.match(await part.innerText(), pattern));

export async function energy(session, page) {
  const [totals, split, steps] = [".totals", ".energy >> nth=0", ".energy >> nth=1"].map((part) => page.locator(part));
  const [bars, prices] = [page.locator(".bars"), page.locator(".steps")];
  const night = { from: "2025-12-02T00:00+09:00", to: "2025-12-02T06:00+09:00", per_kwh: 0.1 };
  await api("PUT", "prices", { prices: [night] });

  await session.open("energy");
  await shows(totals, /Wh\s+so far/);
  await session.open(DECEMBER);
  await session.see("All cards, 1 Dec 2025 to 31 Dec 2025, in GMT+9.");
  await shows(totals, /14\.4\skWh\s+Cost\s+€3\.96\s+Mean price\s+€0\.275\s+per kWh\s+Price now\s+€0\.30/);
  await shows(split, /GPU 0, AI PRO R9700\s+9\.6\skWh\s+€2\.64[^]*GPU 1, RX[^]*4\.8\skWh[^]*GPU 2[^]*not in the total/);
  await shows(steps, /Tue,? 2 Dec 2025\s+7\.2\skWh\s+€1\.80\s+Mon,? 1 Dec 2025\s+7\.2\skWh\s+€2\.16/);

  // A day's cost, and a price, by touch and by keyboard.
  const { width } = await bars.locator(".u-over").boundingBox();
  await bars.locator(".u-over").tap({ position: { x: (1.5 * width) / 31, y: 50 } });
  await shows(bars, /2 Dec 2025\s+7\.2\skWh · €1\.80/);
  await bars.getByRole("group").press("ArrowLeft");
  await shows(bars, /1 Dec 2025\s+7\.2\skWh · €2\.16/);
  for (const key of ["Home", "ArrowRight"]) await prices.getByRole("group").press(key);
  await shows(prices, /2 Dec.* 00:00 to 2 Dec.* 06:00\sGMT\+9\s+€0\.10\s+dated price/);

  await follow(page, "User").tap();
  await shows(split, /ada\s+7\.2\skWh\s+€1\.98\s+bo\s+Estimate\s+2\.4\skWh\s+€0\.66\s+Idle[^]*4\.8\skWh/);
  const csv = (by) => session.download(page.getByRole("button", { name: `Export CSV by ${by}` }));
  assert.match(await csv("user"), /^ada,named,7\.20*,1\.980*,EUR,false,0$/m);
  await follow(page, "ada").press("Enter");
  await page.reload();
  await session.see("The user ada on all cards");
  await shows(totals, /7\.2\skWh\s+Cost\s+€1\.98/);
  assert.match(await csv("day"), /^"2025-12-02","[^"]+",3\.6,0\.9,"EUR",false,/m);
  await follow(page, "Program").tap();
  await shows(split, /=<img src=x>\s+7\.2\skWh/);
  assert.match(await csv("program"), /^'=<img src=x>,/m);
  await follow(page, "Job").tap();
  await shows(split, /slurm:7\s+7\.2\skWh[^]*No job/);
  await page.getByLabel("Card").selectOption({ index: 2 });
  await shows(totals, /4\.8\skWh\s+Cost\s+€1\.32/);
  assert.equal(await page.evaluate(() => document.body.scrollWidth), 360);

  await session.press("Earlier");
  await session.see("1 Nov 2025 to 30 Nov 2025");
  await shows(totals, /nothing measured/);
  await page.getByLabel("From").fill("2025-12-02");
  await session.see("The period ends before it begins.");
  await page.getByLabel("To", { exact: true }).fill("2025-12-02");
  await shows(steps, /By hour[^]*05:00\sGMT\+9\s+0\.1\skWh\s+€0\.01/);
  await session.open("energy?gpu=0000:99:00.0");
  await session.see("The card 0000:99:00.0 is not here");
}
energy.device = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
