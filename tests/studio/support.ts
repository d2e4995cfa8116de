// Serves the studio, and drives it as its users do.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import axe from 'axe-core';
import { unzipSync } from 'fflate';
import Papa from 'papaparse';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../tools/browser.ts';
import { serve } from '../../tools/serve.ts';
import { inRepository, temporaryFolder } from '../support/index.ts';

export const PATIENCE = 200_000;
export const SLOW = { timeout: 3 * PATIENCE };
export const MARKUP = '<img src=x onerror=alert(1)>';

export const userFile = (name) => inRepository(`build/studio-files/${name}`);
export const fileOf = (name, contents) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(contents) });

const TINY_MODELS = { 'all-MiniLM-L6-v2': 'encoder', 'dinov2-small': 'pictures', 'SmolLM2-135M-Instruct': 'decoder' };

/** The site, with a hub beside it that has tiny models under the names of the default ones. */
export async function serveStudio(headers = {}) {
  const served = await serve(async (path) => {
    const [, model, file] = /^\/hub\/[^/]+\/([^/]+)\/resolve\/main\/(.+)/.exec(path) ?? [];
    if (model) return readFile(userFile(`hub/${TINY_MODELS[model]}/${file.replace('_q4', '')}`));
    const contents = await readFile(inRepository(`build/studio${path}`));
    return path === '/index.html' ? String(contents).replace('https://huggingface.co', 'hub') : contents;
  }, headers);
  const disconnect = () => served.server.close().closeAllConnections();
  onTestFinished(disconnect);
  return { url: served.url, disconnect };
}

/** Gives the function that opens the studio in an empty profile. It checks that the page only reads its own site. */
export function useChromium(flags = []) {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium(flags);
  });
  afterAll(() => browser.close());
  return async ({ width = 1200, colorScheme = 'light', headers = {} } = {}) => {
    const site = await serveStudio(headers);
    const context = await browser.newContext({ viewport: { width, height: 800 }, colorScheme });
    context.setDefaultTimeout(PATIENCE);
    const faults = [];
    context.on('request', (request) => {
      const isOwn = request
        .url()
        .replace(/^blob:/, '')
        .startsWith(site.url);
      if (!isOwn || !['GET', 'HEAD'].includes(request.method())) faults.push(request.url());
    });
    context.on('weberror', (event) => faults.push(event.error().stack));
    context.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const page = await context.newPage();
    await page.goto(site.url);
    return { page, ...site };
  };
}

export const press = (place, name) => place.getByRole('button', { name, exact: true }).click();
export const goTo = (page, name) => page.getByRole('link', { name, exact: true }).click();
export const field = (place, label) => place.getByLabel(label, { exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const start = (page, kind) => press(region(page, kind), 'Start');
export const classCard = (page, name) => page.locator('.class', { has: page.getByLabel(`Remove the class “${name}”`) });

export const expectText = (place, pattern) =>
  expect.poll(async () => (await place.allInnerTexts()).join('\n'), { timeout: PATIENCE }).toMatch(pattern);
export const expectNotice = (page, pattern) => expectText(page.locator('.notice'), pattern);
export const expectPage = (page, pattern) => expectText(page.locator('main'), pattern);

export async function choose(place, label, files) {
  await field(place, label).setInputFiles(files);
}

export async function drop(page, zone, ...files) {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  let point;
  // The page may still be scrolling or growing, so let go only when the zone lights up, as a user would.
  const hover = async () => {
    await zone.scrollIntoViewIfNeeded();
    const { x, y } = await zone.boundingBox();
    point = { x: x + 10, y: y + 10 };
    for (const type of ['dragEnter', 'dragOver'])
      await devtools.send('Input.dispatchDragEvent', { type, ...point, data });
    return zone.getAttribute('class');
  };
  await expect.poll(hover, { timeout: PATIENCE }).toContain('active');
  await devtools.send('Input.dispatchDragEvent', { type: 'drop', ...point, data });
}

/** Goes to the step that trains, and sets numbers and choices by their labels. */
export async function settle(page, settings = {}) {
  await goTo(page, 'Train');
  await page.getByText('Settings', { exact: true }).click();
  for (const [label, value] of Object.entries(settings)) {
    if (typeof value === 'number') await field(page, label).fill(String(value));
    else await field(page, label).selectOption({ label: value });
  }
}

/** Waits for the end of a run, and gives the score that the page shows. */
export async function shownScore(page) {
  const text = await page.locator('.score dd, .message.stop').first().innerText();
  expect(text).toMatch(/^([\d.]+% right|(off by|perplexity|loss) [\d.,]+)$/);
  return Number(text.replace(/[^\d.]/g, ''));
}

export async function train(page, settings) {
  await settle(page, settings);
  await press(page, 'Train');
  return shownScore(page);
}

/** Gives the function that tells which epoch and progress the page showed first. */
export async function watchTraining(page) {
  const seen = await page.evaluateHandle(() => {
    const states = [];
    const note = () => {
      const epoch = /Epoch(\d+ of \d+)/.exec(document.body.textContent)?.[1];
      if (epoch) states.push({ epoch, progress: document.querySelector('progress').value });
    };
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    return states;
  });
  return () => seen.evaluate(([first]) => first);
}

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent('download'), press(page, name)]);
  return readFileSync(await file.path());
}

/** Gives the model's folder, in a place where the runtimes that it is meant for are installed. */
export function unpack(zip) {
  const root = temporaryFolder();
  const files = Object.entries(unzipSync(zip));
  for (const [path, contents] of files) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), contents);
  }
  symlinkSync(inRepository('tools/peers/node_modules'), join(root, 'node_modules'));
  return join(root, files[0][0].split('/')[0]);
}

export async function takeAway(page) {
  await goTo(page, 'Take away');
  return unpack(await download(page, 'Download the model'));
}

export const runUsage = (folder, ...args) =>
  execFileSync(process.execPath, ['example.mjs', ...args], { cwd: folder, encoding: 'utf8', timeout: PATIENCE });

export const rowsOfCsv = (file) => Papa.parse(String(file), { header: true, skipEmptyLines: true }).data;

export const meanOf = (values) => values.reduce((sum, value) => sum + Number(value), 0) / values.length;

/** The screen must pass axe and fit the window. Its screenshot is left in build/studio-screens. */
export async function inspect(page, name) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run({ preload: false, resultTypes: ["violations"] })');
  expect(violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`)).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(page.viewportSize().width);
  expect(await page.locator('img[onerror]').count()).toBe(0);
  await page.screenshot({ path: inRepository(`build/studio-screens/${name}.png`), fullPage: true });
}

/** Starts a project of a user's own model, and waits until that and its arrays go together. */
export async function openOwn(page, model, arrays) {
  await start(page, 'I have my own model');
  await choose(page, 'Choose model files', model);
  await expectPage(page, / has [\d,]+ weights/);
  await choose(page, 'Choose files', arrays);
  await expectPage(page, /The array “\w+” (goes|is|has its)/);
}
