// The package's files as they are, with no bundler.
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ISOLATION } from '../../tools/serve.ts';
import { expectBuildTrains, expectTrainsEverywhere, host, pageScript, useApp, visit, WORKER } from './app.ts';

const DIST = 'node_modules/gradlet/dist';
const pageWith = (script) => `<!doctype html><script src="${script}"></script><script src="main.js"></script>`;

const app = useApp(
  'gradlet',
  {},
  {
    'index.html': pageWith(`${DIST}/gradlet.min.js`),
    'main.js': pageScript("new Worker('worker.js')"),
    'worker.js': `importScripts('${DIST}/gradlet.min.js');${WORKER}`,
    'module.html': '<!doctype html><script type="module" src="main.mjs"></script>',
    'main.mjs': `import gradlet from './${DIST}/gradlet.min.mjs';${pageScript("new Worker('worker.mjs', { type: 'module' })")}`,
    'worker.mjs': `import gradlet from './${DIST}/gradlet.min.mjs';${WORKER}`,
  },
);

test.each(['index.html', 'module.html'])('%s', (page) => expectBuildTrains(app, page));

test('from another origin, as on a CDN', async () => {
  const cdn = await host(app.folder, {
    'Access-Control-Allow-Origin': '*',
    'Cross-Origin-Resource-Policy': 'cross-origin',
  });
  writeFileSync(`${app.folder}/cdn.html`, pageWith(`${cdn.url}${DIST}/gradlet.min.js`));
  await expectTrainsEverywhere(app, `${(await host(app.folder, ISOLATION)).url}cdn.html`, 2, ['page', 'proxy']);
});

test('where workers are forbidden, threads give way with a warning and the proxy is a clear error', async () => {
  const { url } = await host(app.folder, { ...ISOLATION, 'Content-Security-Policy': "worker-src 'none'" });
  const { outcome, complaints } = await visit(app, url);
  expect(outcome).toEqual({ threads: 1, learns: true });
  expect(complaints).toContainEqual(expect.stringMatching(/threads did not start, so one is used/));
  expect((await visit(app, `${url}?proxy`)).outcome).toMatch(
    /^GradletError: Cannot start the worker for env.wasm.proxy/,
  );
});
