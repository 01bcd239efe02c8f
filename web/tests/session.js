// A page in Chromium, opened on the daemon that a test in tests/e2e/ started.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const { URL: url, TOKEN: token, BROWSER: browserAddress } = process.env;
const TIMEOUT_MS = 30_000;

const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/** Has the Python side of the test do something, such as restart the daemon, and gives its answer. */
export async function ask(action, ...values) {
  console.log(JSON.stringify([action, ...values]));
  return JSON.parse((await answers.next()).value);
}

export async function api(method, path, body) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`${url}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

/** Repeats `check` until it no longer throws. */
export async function eventually(check) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  }
}

export class Session {
  /** Everything that fails the test: console errors and warnings, exceptions, and requests to other places. */
  complaints = [];
  /** Chromium itself logs each request that fails. A test that makes one fail names it here. */
  expectedFailure = null;

  constructor(page) {
    this.page = page;
    page.setDefaultTimeout(TIMEOUT_MS);
    page.on("pageerror", (error) => this.complaints.push(error.stack));
    page.on("request", (request) => request.url().startsWith(url) || this.complaints.push(request.url()));
    page.on("console", (message) => {
      const text = message.text();
      // The cap's form tries whatever stands in it at a pause, so a refused dry run can come at any moment.
      const refusedTrial = /power-cap\?dry_run/.test(message.location().url) && /422/.test(text);
      const expected = text.startsWith("Failed to load resource") && (refusedTrial || this.expectedFailure?.test(text));
      if (["error", "warning"].includes(message.type()) && !expected) this.complaints.push(text);
    });
  }

  async open(view = "", { unlocked = false } = {}) {
    if (unlocked) await this.page.addInitScript((value) => localStorage.setItem("gpuwatt.token", value), token);
    await this.page.goto(`${url}/#${view}`);
    await this.see("Live", this.page.getByRole("banner"));
  }

  get dialog() {
    return this.page.getByRole("dialog").last();
  }

  card(index) {
    return this.page.getByRole("article", { name: `GPU ${index},` });
  }

  see(text, within = this.page) {
    return within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  press(name, within = this.page) {
    return within.getByRole("button", { name, exact: true }).click();
  }

  async download(control) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), control.click()]);
    return (await (await download.createReadStream()).toArray()).join("");
  }
}

/** A scenario's `device`, if it has one, holds Playwright's options for its page, such as `hasTouch`. */
export async function runScenario(scenario) {
  const browser = await chromium.connect(browserAddress);
  try {
    const device = { viewport: { width: 1280, height: 900 }, timezoneId: "UTC", ...scenario.device };
    const session = new Session(await browser.newPage(device));
    await scenario(session, session.page).catch(async (error) => {
      console.error(await session.page.locator("body").innerText(), session.complaints);
      throw error;
    });
    assert.deepEqual(session.complaints, []);
  } finally {
    await browser.close();
  }
}
