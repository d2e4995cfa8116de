// Chooses among a session's execution providers, and opens the session on the first that works.
import { requireObject, warnOfMisspellings } from '../base/checks.js';
import { warnOnce } from '../base/env.js';
import { ErrorCode, GradletError, invalidArgument, quotedList } from '../base/errors.js';
import type { Loading } from '../storage/source.js';
import type { ReleaseName } from '../types/engine-module.js';
import type { SessionOptions } from '../types/session-options.js';
import { loadEngine } from './loader.js';
import type { Provider } from './provider.js';
import type { SessionHandle } from './session.js';
import { startWebGpu } from './webgpu-provider.js';

const PROVIDERS = ['wasm', 'cpu', 'webgpu'];

export type Created = Pick<SessionHandle, 'module' | 'handle'>;

export const cpuProvider = ({ baseUrl }: Loading): Provider => ({
  load: () => loadEngine(baseUrl),
  configure: (_, handle) => handle,
});

function usableProviders(options: SessionOptions): string[] {
  requireObject(options, 'options');
  warnOfMisspellings(options, [
    'executionProviders',
    'externalData',
    'freeDimensionOverrides',
    'enableProfiling',
    'preferredOutputLocation',
    'precision',
  ]);
  const asked = (options.executionProviders ?? []).map((provider) =>
    typeof provider === 'string' ? provider : provider.name,
  );
  const usable = asked.length === 0 ? ['wasm'] : asked.filter((name) => PROVIDERS.includes(name));
  if (usable.length === 0) {
    throw invalidArgument(
      `None of the execution providers ${quotedList(asked)} is available; ${quotedList(PROVIDERS)} are.`,
    );
  }
  for (const name of asked.filter((provider) => !PROVIDERS.includes(provider))) {
    warnOnce(`The execution provider '${name}' is not available, so '${usable[0]}' is used.`);
  }
  return usable;
}

export async function openOnProvider(
  options: SessionOptions,
  loading: Loading,
  release: ReleaseName,
  open: (provider: Provider) => Promise<Created>,
): Promise<SessionHandle> {
  const usable = usableProviders(options);
  const onCpu = usable.find((name) => name !== 'webgpu');
  let reason: string | undefined;
  if (usable[0] === 'webgpu') {
    try {
      const provider = await startWebGpu(options, loading);
      const { module, handle } = await open(provider).catch(async (error) => {
        await provider.queue?.close(() => undefined);
        throw error;
      });
      return { module, handle, release, executionProvider: 'webgpu', queue: provider.queue };
    } catch (error) {
      const codes: number[] = [ErrorCode.engineError, ErrorCode.runtimeException];
      if (onCpu === undefined || !(error instanceof GradletError && codes.includes(error.code))) throw error;
      reason = error.message;
    }
  }
  const opened = await open(cpuProvider(loading));
  if (reason) warnOnce(`The execution provider '${onCpu}' is used in place of 'webgpu'. ${reason}`);
  return { ...opened, release, executionProvider: onCpu ?? 'wasm' };
}
