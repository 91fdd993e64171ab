// Drives the viewer in headless Chromium. tests/e2e/view.rs makes the databases and starts this in their folder.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const { PMUSIM, MARKUP, CHROMIUM } = process.env;
const executablePath = CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath, args });
after(() => browser.close());

/** Opens a database. The test fails on any script error, dialog, breach of the policy or request to elsewhere. */
async function view(context, ...options) {
  const server = spawn(PMUSIM, ["view", ...options], { stdio: ["ignore", "pipe", "ignore"] });
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const problems = [];
  context.after(async () => {
    await page.close();
    server.kill();
    assert.deepEqual(problems, []);
  });
  const url = String(await once(server.stdout, "data")).trim();
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));
  await page.goto(url);
  await settled(page);
  return page;
}

async function settled(page) {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.waitForSelector("body[aria-busy=false]");
  assert.ok(await page.isHidden("#error"), await page.textContent("#error"));
}

/** A range in the address, which follows the page after a moment. */
async function rangeIn(page, key) {
  await settled(page);
  await page.waitForTimeout(250);
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key)?.split("-").map(Number);
}

/** Where a share of the way along a track is on the screen. */
async function onTrack(page, name, share, below = 10) {
  const canvas = await page.locator("#timeline").boundingBox();
  const track = await page.locator(".track", { hasText: name }).first().boundingBox();
  return [canvas.x + share * canvas.width, track.y + below];
}

async function dragAcross(page, from, to) {
  await page.mouse.move(...(await onTrack(page, "Cycle stack", from)));
  await page.mouse.down();
  await page.mouse.move(...(await onTrack(page, "Cycle stack", to)), { steps: 3 });
  await page.mouse.up();
}

const sql = (database, query) =>
  Object.values(JSON.parse(execFileSync(PMUSIM, ["query", database, query, "--format", "json"]))[0])[0];
const functionNames = (page) => page.locator("#functions .link").allTextContents();

test("the wheel zooms at the pointer down to single cycles, and a drag pans", async (context) => {
  const page = await view(context, "trace.db");
  await page.mouse.move(...(await onTrack(page, "Cycle stack", 0.9)));
  for (let turn = 0; turn < 16; turn++) await page.mouse.wheel(0, -180);
  const [from, until] = await rangeIn(page, "view");
  assert.ok(until - from < 100 && Math.abs(from - 2.7e6) < 10_000, `${from}-${until}`);
  assert.match(await page.textContent(".lines"), /matmul_naive.*ldr/);

  await page.keyboard.press("s");
  const [wideFrom, wideUntil] = await rangeIn(page, "view");
  assert.ok(wideFrom < from && wideUntil >= until);
  await page.keyboard.down("Shift");
  await dragAcross(page, 0.75, 0.25);
  await page.keyboard.up("Shift");
  const [panned] = await rangeIn(page, "view");
  assert.ok(Math.abs(panned - (wideFrom + wideUntil) / 2) <= 2);

  await page.keyboard.press("0");
  assert.equal(await rangeIn(page, "view"), undefined);
  await page.goBack();
  assert.equal((await rangeIn(page, "view"))[0], panned);
});

test("a selection sets the sums, a function opens its code, and a reload keeps both", async (context) => {
  const page = await view(context, "trace.db");
  assert.ok((await functionNames(page)).includes("fill_matrices"));
  await dragAcross(page, 0.9, 0.91);
  const [from, until] = await rangeIn(page, "selection");
  assert.deepEqual(await functionNames(page), ["matmul_naive"]);
  const within = `span_start BETWEEN ${from} - span_bound AND ${until} AND cycle >= ${from} AND cycle < ${until}`;
  const issued = sql("trace.db", `SELECT sum(cycles) FROM pipeline WHERE cause = 'issue' AND ${within}`);
  assert.ok((await page.textContent(".legend")).includes(`issue${((100 * issued) / (until - from)).toFixed(1)}%`));

  await page.click("#functions .link");
  await settled(page);
  await page.reload();
  await settled(page);
  assert.ok((await page.textContent("#code-heading")).includes(`${(until - from).toLocaleString("en-US")} cycles`));
  assert.match(await page.textContent("#disassembly .chosen"), /ldr.*load_/);
  assert.match(await page.textContent("#source .related"), /matrix_b\[/);
});

test("a click on a call selects it", async (context) => {
  const page = await view(context, "trace.db");
  const call = "FROM calls WHERE function = 'matmul_naive'";
  await page.mouse.click(...(await onTrack(page, "Calls", 0.9, 10 + 17 * sql("trace.db", `SELECT depth ${call}`))));
  assert.equal((await rangeIn(page, "selection"))[0], sql("trace.db", `SELECT start_cycle ${call}`));
  assert.equal(await page.textContent("#code-heading h2"), "matmul_naive");
});

test("plug-ins give tracks, metrics and queries", async (context) => {
  const page = await view(context, "trace.db", "--plugin", "mine.sql");
  assert.match(await page.textContent("#gutter"), /loads_per_instruction/);
  await page.click("#tabs >> text=Metrics");
  await page.getByLabel("loads_per_instruction").uncheck();
  await page.click("#tabs >> text=Queries");
  await settled(page);
  assert.doesNotMatch(await page.textContent("#gutter"), /loads_per_instruction/);
  assert.equal(await page.textContent("#tab td"), String(sql("trace.db", "SELECT count(*) FROM calls")));
});

test("without a trace, a selection uses the samples", async (context) => {
  const page = await view(context, "samples.db");
  const whole = await page.textContent(".legend");
  await dragAcross(page, 0.8, 0.9);
  await settled(page);
  assert.notEqual(await page.textContent(".legend"), whole);
  assert.match(await page.textContent("#tab"), /with --trace/);
});

test("a sweep is plotted, the setting that matters most first", async (context) => {
  const page = await view(context, "sweep.db");
  assert.deepEqual(await page.locator("figcaption b").allTextContents(), ["dram.latency", "l1d.size"]);
  assert.equal(await page.locator("figure circle").count(), 8);
  await page.selectOption("[aria-label=Measure]", "cycles");
  await settled(page);
  const cycles = sql("sweep.db", "SELECT cycles FROM sweep_points WHERE point = 4");
  assert.ok((await page.textContent("tbody tr:last-child")).includes(cycles.toLocaleString("en-US")));
});

test("markup in names, paths and source stays text", async (context) => {
  const page = await view(context, "markup.db");
  await page.click("#functions .link");
  await page.mouse.move(...(await onTrack(page, "Calls", 0.9)));
  await settled(page);
  for (const part of [
    "#functions",
    "#tooltip",
    "#code-heading",
    "#source th:last-child",
    "#source tbody",
    "#disassembly",
  ]) {
    assert.ok((await page.textContent(part)).includes(MARKUP), part);
  }
  await page.keyboard.press("1");
  await settled(page);
  await page.reload();
  await settled(page);
  assert.ok((await page.textContent(".lines")).includes(MARKUP));
  assert.equal(await page.textContent("#code-heading h2"), `matmul_naive${MARKUP}`);
  assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [1, 1]);
});
