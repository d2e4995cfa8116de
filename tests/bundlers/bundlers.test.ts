// Apps that are built with no configuration for gradlet, and served under a sub-path.
import { spawn } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { launchFirefox } from '../../tools/browser.ts';
import { ISOLATION } from '../../tools/serve.ts';
import { guideCode } from '../support/guides.ts';
import { run } from '../support/install.ts';
import {
  expectBuildTrains,
  expectFindsWebGpu,
  expectTrainsEverywhere,
  host,
  ISOLATED,
  pageScript,
  useApp,
  WORKER,
} from './app.ts';

function sources(specifier) {
  const start = `import * as gradlet from '${specifier}';`;
  return {
    'main.mjs': start + pageScript(`new Worker(new URL('./worker.mjs', import.meta.url), { type: 'module' })`),
    'worker.mjs': start + WORKER,
  };
}

async function startDevServer(folder, ...args) {
  const server = spawn('node', ['node_modules/vite/bin/vite.js', '--host=127.0.0.1', '--base=/app/', ...args], {
    cwd: folder,
    env: { ...process.env, NO_COLOR: '1', NODE_ENV: 'development' },
  });
  onTestFinished(() => void server.kill());
  return new Promise((resolve, reject) => {
    server.stdout.on('data', (text) => {
      const [url] = /http:\S+/.exec(text) ?? [];
      if (url) resolve(url);
    });
    server.on('exit', reject);
  });
}

describe.each([
  ['8.4.5', 'gradlet', 'gradlet'],
  ['7.3.8', 'onnxruntime-web', 'onnxruntime-web/training'],
])('Vite %s, as %s', (vite, name, specifier) => {
  const app = useApp(
    name,
    { vite },
    {
      ...sources(specifier),
      'index.html': '<!doctype html><script type="module" src="/main.mjs"></script>',
      'isolated.mjs': `export default { server: { headers: ${JSON.stringify(ISOLATION)} } };`,
    },
  );
  const build = (...args) =>
    run(app.folder, { ...process.env, NODE_ENV: 'production' }, 'npx', 'vite', 'build', ...args);

  test('the dev server', async () => {
    const url = await startDevServer(app.folder);
    await expectTrainsEverywhere(app, url, 1);
    await expectFindsWebGpu(app, url, ['page', 'proxy']);
    await expectTrainsEverywhere(app, await startDevServer(app.folder, '--config=isolated.mjs'), 2);
  });

  test('a build', async () => {
    build('--base=/dist/');
    cpSync(`${app.folder}/model.onnx`, `${app.folder}/dist/model.onnx`);
    await expectBuildTrains(app, 'dist/');
  });

  test('a build downloads at most 460 kB', async () => {
    for (const [headers, place] of [
      [{}, 'page'],
      [ISOLATED, 'page'],
      [ISOLATED, 'proxy'],
    ]) {
      const { url, server } = await host(app.folder, headers);
      const paths = new Set();
      server.on('request', (request) => /\.(m?js|wasm)$/.test(request.url) && paths.add(request.url));
      await expectTrainsEverywhere(app, `${url}dist/`, headers === ISOLATED ? 2 : 1, [place]);
      const size = [...paths].reduce(
        (sum, path) => sum + brotliCompressSync(readFileSync(app.folder + path)).length,
        0,
      );
      console.log(`Vite ${vite}, ${place}, ${headers === ISOLATED ? 'threads' : 'one thread'}: ${size} bytes`);
      expect([...paths].filter((path) => path.endsWith('.wasm')).length).toBe(1);
      expect(size).toBeLessThanOrEqual(460_000);
    }
  });

  test('rendering on a server may import it', () => {
    writeFileSync(
      `${app.folder}/render.mjs`,
      `import { env } from '${specifier}'; console.log(env.wasm.variant, typeof Worker);`,
    );
    writeFileSync(`${app.folder}/inline.mjs`, 'export default { ssr: { noExternal: true } };');
    build('--ssr=render.mjs', '--outDir=server', '--config=inline.mjs');
    for (const script of ['render.mjs', 'server/render.mjs'])
      expect(run(app.folder, process.env, 'node', script)).toBe('undefined undefined\n');
  });

  if (name !== 'gradlet') return;

  test('a build trains in Firefox', async () => {
    const firefox = await launchFirefox();
    onTestFinished(() => firefox.close());
    const [page, { url }] = [await firefox.newPage(), await host(app.folder, ISOLATED)];
    for (const place of ['page', 'proxy']) {
      await page.goto(`${url}dist/?${place}`);
      expect(await page.evaluate('window.outcome')).toEqual({ threads: 2, learns: true });
    }
  });

  test.each(['getting-started', 'saving', 'deploying'])('the guide %s runs in a page', async (guide) => {
    writeFileSync(`${app.folder}/${guide}.html`, `<!doctype html><script type="module" src="/${guide}.mjs"></script>`);
    writeFileSync(`${app.folder}/${guide}.mjs`, `${guideCode(guide)}\nconsole.log('the end');`);
    const page = await app.browser.newPage();
    onTestFinished(() => page.close());
    const ended = new Promise((resolve, reject) => {
      page.on('console', (message) => message.text() === 'the end' && resolve(true));
      page.on('pageerror', reject);
    });
    await page.goto(`${await startDevServer(app.folder)}${guide}.html`);
    expect(await ended).toBe(true);
  });
});

describe('webpack 5', () => {
  const app = useApp(
    'gradlet',
    { webpack: '5.114.2', 'webpack-cli': '7.3.3' },
    {
      ...sources('gradlet'),
      'required.cjs': `const gradlet = require('gradlet');${pageScript('undefined')}`,
      'index.html': '<!doctype html><script src="dist/main.js"></script>',
    },
  );
  const build = (...args) =>
    run(app.folder, process.env, 'npx', 'webpack', '--no-performance', '--fail-on-warnings', ...args);

  test('a production build', async () => {
    build('--mode=production', '--entry=./main.mjs');
    await expectBuildTrains(app, '');
  });

  test('a development build of CommonJS', async () => {
    build('--mode=development', '--entry=./required.cjs');
    await expectTrainsEverywhere(app, (await host(app.folder, ISOLATION)).url, 2, ['page', 'proxy']);
  });
});
