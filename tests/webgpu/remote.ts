// Sessions in a Chromium with WebGPU, behind the interface that they have here.
import { GradletError, Tensor } from 'gradlet';
import { afterAll, afterEach, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium, openPage, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { openDawnPage } from '../../tools/dawn/page.ts';
import { fromWire, toWire } from './wire.js';

export const ON_GPU = { executionProviders: ['webgpu'] };
/** With GRADLET_DAWN set, a Node process stands in for the browser. */
export const HAS_BROWSER = !process.env.GRADLET_DAWN;

/** Starts a page for this file's tests. Each of them fails if the device reports an error. */
export function gpuPage(flags = WEBGPU_FLAGS) {
  let browser;
  let page;
  const warnings = [];

  async function ask(name, ...args) {
    const { value, error } = await page.evaluate((call) => globalThis.side[call.name](...call.args), { name, args });
    if (error === undefined) return fromWire(value, Tensor);
    throw error.name === 'GradletError' ? new GradletError(error.code, error.message) : new Error(error.message);
  }

  async function open(owner, method, ...args) {
    const known = await ask('open', owner, method, toWire(args));
    const remote = (name) => (name === 'then' ? undefined : (...values) => ask('call', known.id, name, toWire(values)));
    return new Proxy(known, { get: (_, name) => known[name] ?? remote(name) });
  }

  /** `work` runs in the page, so it can use only its arguments. The first holds gradlet's exports and page.js's. */
  const inPage = (work, ...args) => ask('evaluate', String(work), toWire(args));

  beforeAll(async () => {
    browser = HAS_BROWSER ? await launchChromium(flags) : undefined;
    page = browser ? await openPage(browser, false) : openDawnPage();
    page.on('console', (message) => message.type() === 'warning' && warnings.push(message.text()));
    await page.evaluate("import('/tests/webgpu/page.js').then((side) => { globalThis.side = side; })");
    if (flags.length > 0) await inPage(({ useDevice }) => useDevice());
  });
  afterEach(async () => expect(await inPage(({ seen }) => seen.errors.splice(0))).toEqual([]));
  afterAll(() => (browser ?? page).close());

  return {
    inPage,
    warnings,
    inference: (model, options = ON_GPU) => open('InferenceSession', 'create', model, options),
    fromModel: (model, training, options = ON_GPU) => open('TrainingSession', 'fromModel', model, training, options),
    create: (artifacts, options = ON_GPU) => open('TrainingSession', 'create', artifacts, options),
    /** Until the test ends, sessions run on a new device with only these features. */
    async useFeatures(features) {
      const use = (wanted) => inPage(({ useDevice }, names) => useDevice({}, names), wanted);
      await use(features);
      if (features) onTestFinished(() => use(undefined));
    },
    /** What the device did during `work`. */
    async traffic(work) {
      const read = () => inPage(({ seen: { errors, buffers, ...counts } }) => ({ ...counts, buffers: buffers.size }));
      const before = await read();
      await work();
      return Object.fromEntries(Object.entries(await read()).map(([name, count]) => [name, count - before[name]]));
    },
  };
}
