// Two Chromium tabs and a Node client, behind the example's proxy and against a real SuperLink.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Tensor, TrainingSession } from 'gradlet';
import { beforeAll, expect, test } from 'vitest';
import { fetchShare } from '../../examples/federated/share.ts';
import { serveExample } from '../../tools/federated.ts';
import { rowsOf } from '../support/datasets.ts';
import { expectSameTensors, inRepository } from '../support/index.ts';
import { SGD, startNode, until, weightedMean } from './nodes.ts';
import { encodeArrays, useSuperLink } from './superlink.ts';
import { inTab, useChromium } from './tabs.ts';

const server = useSuperLink();
const newProfile = useChromium();
const openCnn = () => TrainingSession.fromModel(inRepository('examples/mnist/cnn.onnx'), SGD);

let site;
let heldOut;
let arrays;
/** The digits 0 to 2, 3 to 5, and 6 to 9. */
let shares;

beforeAll(async () => {
  site = await serveExample(server.flower);
  writeFileSync(`${server.flower.folder}/site/empty.html`, '<!doctype html>');
  const digits = (await fetchShare(site, 0, 6)).evaluationData;
  heldOut = rowsOf(digits, 1200, 1600);
  shares = [0, 1, 2].map((share) => {
    const rows = [...Array(1200).keys()].filter(
      (row) => Math.min(Math.floor(digits.labels.data[row] / 3), 2) === share,
    );
    const pixels = rows.flatMap((row) => [...digits.input.data.subarray(784 * row, 784 * (row + 1))]);
    const labels = rows.map((row) => digits.labels.data[row]);
    writeFileSync(`${server.flower.folder}/site/share-${share}.json`, JSON.stringify({ pixels, labels }));
    return { input: new Tensor('float32', pixels, [rows.length, 1, 28, 28]), labels: new Tensor('int32', labels) };
  });
  arrays = encodeArrays(await (await openCnn()).getParameters());
});

/** The second share's tab trains in the worker. */
async function startTab(profile, share, options = '') {
  const page = await profile.newPage();
  await page.goto(`${site}empty.html`);
  await inTab(
    page,
    'gradlet',
    `env.wasm.proxy = ${share === 1};
    const session = await TrainingSession.fromModel('model.onnx', ${JSON.stringify(SGD)});
    const { pixels, labels } = await (await fetch('share-${share}.json')).json();
    const stopper = new AbortController();
    const ended = joinFederation('/', session, {
      trainingData: { input: new Tensor('float32', pixels, [labels.length, 1, 28, 28]), labels: new Tensor('int32', labels) },
      pollSeconds: 0.1,
      signal: stopper.signal,
      onStatus: (status) => (window.latest = status),
      async onRound({ examples }) {
        const weights = Object.entries(await session.getParameters()).map(([name, { dims, data }]) => [name, { dims, data }]);
        window.firstReport ??= { examples, weights: Object.fromEntries(weights) };
      },
      ${options}
    });
    window.leave = () => (stopper.abort(), ended);`,
  );
  return page;
}

test("a round gives the weighted mean, and with the digits split the shared model beats each client's own", async () => {
  const profile = await newProfile();
  const tabs = [await startTab(profile, 0), await startTab(profile, 1)];
  const node = startNode(site, await openCnn(), { trainingData: shares[2] });
  const rounds = 5;
  const { exchanges, models } = await server.run({ nodes: 3, arrays, rounds });
  expect(exchanges.flat().filter(({ metrics }) => metrics)).toHaveLength(3 * rounds);
  for (const tab of tabs) await tab.evaluate('leave()');

  const reports = [...(await Promise.all(tabs.map((tab) => tab.evaluate('firstReport')))), await node.reported(1)];
  expect(reports.map(({ examples }) => examples)).toEqual(shares.map(({ labels }) => labels.size));
  expectSameTensors(models[1], weightedMean(reports), 1e-6, 0);

  const judge = await openCnn();
  await judge.setParameters(models[rounds]);
  const { accuracy } = await judge.evaluate(heldOut);
  for (const share of shares) {
    const alone = await openCnn();
    await alone.fit(share, { epochs: rounds });
    expect(accuracy).toBeGreaterThan((await alone.evaluate(heldOut)).accuracy + 0.1);
  }
});

test('a tab that closes in mid-round, or goes silent, does not stop the run, and a slow node is waited for', async () => {
  const stall = 'heartbeatSeconds: 10, onStep: () => new Promise(() => (window.isStalled = true))';
  const [closing, silent] = [
    await startTab(await newProfile(), 0, stall),
    await startTab(await newProfile(), 1, stall),
  ];
  // Without its heartbeat, the server would give this node up after 20 s.
  let slowness;
  const node = startNode(site, await openCnn(), {
    trainingData: shares[2],
    heartbeatSeconds: 10,
    onStep: () => (slowness ??= sleep(21_000)),
  });
  const run = server.run({ nodes: 3, arrays, rounds: 2 });
  for (const tab of [closing, silent]) await tab.waitForFunction('window.isStalled');
  await closing.close();
  await silent.context().setOffline(true);
  const { exchanges, models } = await run;
  expect(exchanges.map((replies) => replies.map(({ error }) => Boolean(error)).sort())).toEqual([
    [false, true, true],
    [false],
  ]);
  expectSameTensors(models[2], (await node.reported(2)).weights);
});

test('a tab keeps its key between visits, and tells the server when it goes', async () => {
  const [profile, ids] = [await newProfile(), []];
  for (let visit = 0; visit < 2; visit++) {
    // The server would otherwise hold the key's place for an hour.
    const tab = await startTab(profile, 0, "key: await keepKey('node'), heartbeatSeconds: 1800");
    await until(() => tab.evaluate("window.latest?.state === 'waiting'"));
    ids.push(await tab.evaluate('latest.nodeId'));
    await tab.goto(`${site}empty.html?away`);
  }
  expect(ids).toEqual([expect.any(BigInt), ids[0]]);
});

test("the proxy keeps the SuperLink's Control API to itself", async () => {
  const request = { method: 'POST', headers: { 'content-type': 'application/protobuf' } };
  const statusOf = async (url) => (await fetch(url, request)).status;
  expect(await statusOf(`${server.url}/v1/control/list-runs`)).toBe(200);
  for (const path of ['v1/control/list-runs', 'v1/fleet/..%2Fcontrol/list-runs'])
    expect(await statusOf(site + path)).toBeOneOf([404, 405]);
});
