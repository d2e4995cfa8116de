// The package's files as they are, in WebKitGTK.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ISOLATION, serveFolder } from '../../tools/serve.ts';
import { launchWebKit } from '../../tools/webkit.ts';
import { anySimd, recorded, SLOW, useProject } from './app.ts';

const imports = { gradlet: '/node_modules/gradlet/dist/gradlet.min.mjs' };
const project = useProject(
  {},
  { 'index.html': `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script>` },
);

describe.runIf(process.platform === 'linux')('WebKitGTK', () => {
  let webKit;
  beforeAll(async () => {
    // Safari gives an isolated page shared memory. WebKitGTK needs this too.
    webKit = await launchWebKit({ JSC_useSharedArrayBuffer: '1' });
  }, SLOW);
  afterAll(() => webKit?.close());

  test.each([
    [1, {}],
    [2, ISOLATION],
  ])('on %i thread(s)', async (threads, headers) => {
    const { url, server } = await serveFolder(project.folder, headers);
    onTestFinished(() => void server.close());
    await webKit.goTo(url);
    const outcome = await webKit.evaluate(
      `import('/scenario.js').then(({ runScenario }) => runScenario('/public/', ${threads}))`,
    );
    expect(outcome).toEqual(recorded(anySimd(threads)));
  });
});
