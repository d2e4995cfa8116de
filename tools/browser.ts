// Serves folders on loopback and opens them in Chromium, for the tests and the benchmark.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { root } from './process.ts';
import { ISOLATION, serve } from './serve.ts';

const IMPORTS = {
  gradlet: '/dist/gradlet.mjs',
  'gradlet/nn': '/dist/gradlet-nn.min.mjs',
  'gradlet/tasks': '/dist/gradlet-tasks.min.mjs',
  'onnxruntime-common': '/node_modules/onnxruntime-common/dist/esm/index.js',
};
const PAGE = `<!doctype html><script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`;

/** Without a GPU, this flag gives Chromium's software adapter, SwiftShader. */
export const WEBGPU_FLAGS = ['--enable-unsafe-webgpu'];

export function launchChromium(flags: readonly string[] = []): Promise<Browser> {
  return chromium.launch({
    executablePath: process.env.GRADLET_CHROMIUM,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--no-first-run',
      ...flags,
    ],
  });
}

/** Playwright drives only its own build of Firefox. */
export async function launchFirefox(
  preferences: Record<string, unknown> = {},
): Promise<import('puppeteer-core').Browser> {
  const { launch } = await import('puppeteer-core');
  return launch({
    browser: 'firefox',
    headless: true,
    executablePath: process.env.GRADLET_FIREFOX,
    protocolTimeout: 0,
    extraPrefsFirefox: preferences,
  });
}

/** An empty page that can import `gradlet`. The repository is at /, and `extraFolder` at /extra/. */
export async function openPage(
  browser: Pick<Browser, 'newPage'>,
  isIsolated: boolean,
  extraFolder = root,
): Promise<Page> {
  const { url, server } = await serve(
    async (path) => {
      if (path === '/index.html') return PAGE;
      return readFile(path.startsWith('/extra/') ? join(extraFolder, path.slice('/extra/'.length)) : join(root, path));
    },
    isIsolated ? ISOLATION : {},
  );
  server.unref();
  const page = await browser.newPage();
  page.on('close', () => server.close());
  await page.goto(url);
  return page;
}
