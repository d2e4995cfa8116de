// A Next.js app with no configuration for gradlet, in a client component and in a route handler.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launchChromium, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { ISOLATION } from '../../tools/serve.ts';
import { freePort, Service } from '../../tools/services.ts';
import { recorded, SLOW, useProject } from './app.ts';

const headers = Object.entries(ISOLATION).map(([key, value]) => ({ key, value }));

const project = useProject(
  { next: '16.5.3', react: '19.3.1', 'react-dom': '19.3.1' },
  {
    'next.config.js': `export default { headers: async () => [{ source: '/:path*', headers: ${JSON.stringify(headers)} }] };`,
    'app/layout.js': 'export default function Layout({ children }) { return <html><body>{children}</body></html>; }',
    'app/page.js': `'use client';
      import { TrainingSession } from 'gradlet';
      import { useEffect, useState } from 'react';
      import { runScenario } from '../scenario.js';
      const openOnGpu = () => TrainingSession.fromModel('/model.onnx', { loss: 'mse' }, { executionProviders: ['webgpu'] });
      async function tryAll() {
        const outcome = await runScenario('/', 2);
        return { ...outcome, gpu: await openOnGpu().then((session) => session.executionProvider, String) };
      }
      export default function Page() {
        const [outcome, setOutcome] = useState();
        useEffect(() => void tryAll().then(setOutcome), []);
        return outcome && <output>{JSON.stringify(outcome)}</output>;
      }`,
    'app/train/route.js': `import { runScenario } from '../../scenario.js';
      export const POST = async () => Response.json(await runScenario('public/', 2));`,
  },
);

describe.each([
  ['Turbopack, its default', []],
  ['webpack', ['--webpack']],
])('with %s', (_, flags) => {
  let [service, url] = [];
  function next(...args) {
    const options = { cwd: project.folder, env: { NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: 'production' } };
    service = new Service(process.execPath, ['node_modules/next/dist/bin/next', ...args], options);
    return service;
  }
  beforeAll(async () => {
    await next('build', ...flags).ended;
    const port = await freePort();
    await next('start', '--hostname=127.0.0.1', `--port=${port}`).listening(port);
    url = `http://127.0.0.1:${port}/`;
  }, SLOW);
  afterAll(() => service.stop());

  test('a client component trains, and finds WebGPU', async () => {
    const browser = await launchChromium(WEBGPU_FLAGS);
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.goto(url);
    const outcome = JSON.parse(await page.locator('output').textContent({ timeout: 0 }));
    expect(outcome).toEqual({ ...recorded('relaxed-threads'), gpu: 'webgpu' });
  });

  test('a route handler trains', async () => {
    const response = await fetch(`${url}train`, { method: 'POST' });
    expect(await response.json()).toEqual(recorded('relaxed-threads'));
  });
});
