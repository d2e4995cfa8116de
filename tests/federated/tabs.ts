// Nodes in Chromium.
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { launchChromium } from '../../tools/browser.ts';
import { PATIENCE } from './nodes.ts';

/** Returns a function that opens a browser profile for the length of a test. */
export function useChromium(flags = []) {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium(flags);
  });
  afterAll(() => browser.close());
  return async (options = {}) => {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(PATIENCE);
    onTestFinished(() => context.close());
    return context;
  };
}

/** Runs `code` in a page whose site has the package's files in `folder`. */
export const inTab = (page, folder, code) =>
  page.evaluate(`(async () => {
    const { env, GradletError, Tensor, TrainingSession } = await import('/${folder}/gradlet.min.mjs');
    const { joinFederation, keepKey, publicKeyOf } = await import('/${folder}/gradlet-federated.min.mjs');
    ${code}
  })()`);
