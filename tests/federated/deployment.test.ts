// The deployment in docs/federated.md: TLS, a page on another origin, and a SuperLink that enrols its nodes.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { openPage } from '../../tools/browser.ts';
import { Flower } from '../../tools/flower.ts';
import { freePort } from '../../tools/services.ts';
import { inRepository } from '../support/index.ts';
import { until } from './nodes.ts';
import { inTab, useChromium } from './tabs.ts';

const newProfile = useChromium();

/** Caddy signs its own certificate, and leaves the machine's trust store and its other ports alone. */
const LOCAL_CADDY = `{
  admin off
  local_certs
  skip_install_trust
  auto_https disable_redirects
  default_bind 127.0.0.1
}
`;

/** Returns the public address. */
async function deploy(flower, pageOrigin) {
  const [linkPort, guide] = [await freePort(), readFileSync(inRepository('docs/federated.md'), 'utf8')];
  const block = (language) =>
    new RegExp(`## Deploying.*?\`\`\`${language}\n(.*?)\`\`\``, 's')
      .exec(guide)[1]
      .replaceAll('8000', linkPort)
      .replaceAll('/srv/flower', flower.folder);
  writeFileSync(`${flower.folder}/config.toml`, block('toml'));
  await flower.start('sh', ['-ec', `cd "$FLWR_HOME"\n${block('sh')}`]).listening(linkPort);

  const port = await freePort();
  const site = block('caddyfile')
    .replace(/^\S+/, `https://127.0.0.1:${port}`)
    .replace('https://app.example.com', pageOrigin);
  writeFileSync(`${flower.folder}/Caddyfile`, LOCAL_CADDY + site);
  await flower.startProxy(`${flower.folder}/Caddyfile`, port, '');
  return `https://127.0.0.1:${port}`;
}

test('a tab is admitted once its key is enrolled, and trains', async () => {
  const flower = new Flower();
  onTestFinished(() => flower.stop());
  const page = await openPage(await newProfile({ ignoreHTTPSErrors: true }), false);
  const url = await deploy(flower, new URL(page.url()).origin);

  const { refusal, publicKey } = await inTab(
    page,
    'dist',
    `const session = await TrainingSession.fromModel('examples/mnist/cnn.onnx', { loss: 'crossEntropy' });
    const trainingData = { input: new Tensor(new Float32Array(784), [1, 1, 28, 28]), labels: new Tensor('int32', [1]) };
    const join = (options) => joinFederation('${url}', session, { trainingData, pollSeconds: 0.2, ...options });
    const refusal = await join().catch((error) => error instanceof GradletError && error.message);
    const key = await keepKey('node-key');
    join({ key, onStatus: ({ error }) => (window.trouble = error?.message), onRound: (report) => (window.report = report) });
    return { refusal, publicKey: await publicKeyOf(key) };`,
  );
  expect(refusal).toMatch(/admits only nodes that it has enrolled/);
  await until(async () => /is not enrolled/.test(await page.evaluate('window.trouble')));
  writeFileSync(`${flower.folder}/node.pub`, publicKey);
  await flower.start('flwr', ['supernode', 'register', `${flower.folder}/node.pub`]).ended;
  const files = { model: inRepository('examples/mnist/cnn.onnx'), output: `${flower.folder}/trained.onnx` };
  const run = flower.runApp(inRepository('examples/federated/server'), { ...files, 'num-rounds': 1, 'num-nodes': 1 });
  await Promise.race([page.waitForFunction('window.report'), run.ended]);
  expect(await page.evaluate('report')).toMatchObject({ type: 'train', round: 1, examples: 1 });
});
