// Serves folders on loopback and opens them in Chromium, for the tests and the benchmark.
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname, join, normalize } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { root } from './process.ts';

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};
const ISOLATION = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };
const IMPORTS = {
  gradlet: '/dist/gradlet.mjs',
  'onnxruntime-common': '/node_modules/onnxruntime-common/dist/esm/index.js',
};
const PAGE = `<!doctype html><script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`;

export function launchChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: process.env.GRADLET_CHROMIUM,
    args: ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--no-first-run'],
  });
}

/** An empty page that can import `gradlet`. The repository is at /, and `extraFolder` at /extra/. */
export async function openPage(browser: Browser, isIsolated: boolean, extraFolder = root): Promise<Page> {
  const server = createServer(async (request, response) => {
    const path = normalize(new URL(request.url ?? '/', 'http://localhost').pathname);
    const file = path.startsWith('/extra/') ? join(extraFolder, path.slice('/extra/'.length)) : join(root, path);
    const body = path === '/' ? PAGE : await readFile(file).catch(() => undefined);
    const type = path === '/' ? 'text/html' : (CONTENT_TYPES[extname(path)] ?? 'application/octet-stream');
    response
      .writeHead(body === undefined ? 404 : 200, { 'Content-Type': type, ...(isIsolated ? ISOLATION : {}) })
      .end(body);
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve).unref());
  const page = await browser.newPage();
  page.on('close', () => server.close());
  await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  return page;
}
