// Fetches the WebGPU executor and its build of the engine, the first time that a session asks for them.
import { Tensor } from 'onnxruntime-common';
import { env, type WebGpuFlags, warnOnce } from '../base/env.js';
import { ErrorCode, GradletError, invalidArgument, messageOf, quotedList } from '../base/errors.js';
import { findMovedFiles } from '../base/package-files.js';
import { arrayClassOf, checkedData, isTensorLike, typeNameOf } from '../data/tensors.js';
import type { Loading } from '../storage/source.js';
import type { CallName } from '../types/engine-module.js';
import type { SessionOptions } from '../types/session-options.js';
import { Frame } from './frame.js';
import { loadWebGpuEngine } from './loader.js';
import type { Provider } from './provider.js';

const LOCATIONS = ['cpu', 'cpu-pinned', 'gpu-buffer'];

const host = { Tensor, GradletError, ErrorCode, arrayClassOf, checkedData, isTensorLike, typeNameOf, warnOnce };

/** A computed import, because a plain one would split the bundle, which Vite 7 refuses in a worker. */
async function importExecutor(): Promise<typeof import('../webgpu/index.js')> {
  const folder = await findMovedFiles();
  const url = folder ? new URL('gradlet-executor.mjs', folder) : new URL('./gradlet-executor.mjs', import.meta.url);
  return import(/* webpackIgnore: true */ /* @vite-ignore */ url.href);
}

function outputPreference({ preferredOutputLocation: wish = {} }: SessionOptions, loading: Loading) {
  const byName = new Map(typeof wish === 'string' ? [] : Object.entries(wish));
  const wishes: string[] = typeof wish === 'string' ? [wish] : [...byName.values()];
  const wrong = wishes.find((location) => !LOCATIONS.includes(location));
  if (wrong !== undefined)
    throw invalidArgument(`A preferredOutputLocation must be one of ${quotedList(LOCATIONS)}, but it is '${wrong}'.`);
  if (loading.isProxied && wishes.includes('gpu-buffer'))
    throw invalidArgument("A GPU buffer cannot leave the worker, so 'gpu-buffer' does not go with env.wasm.proxy.");
  return (output: string): boolean => (byName.get(output) ?? wish) === 'gpu-buffer';
}

async function findGpu(options: SessionOptions) {
  const entry = options.executionProviders?.find((item) => typeof item === 'object' && item.name === 'webgpu');
  const given = (entry as { device?: GPUDevice } | undefined)?.device;
  try {
    const executor = await importExecutor();
    return { executor, device: await executor.findDevice(env.webgpu, given) };
  } catch (cause) {
    throw new GradletError(ErrorCode.engineError, `WebGPU is not available: ${messageOf(cause)}.`, { cause });
  }
}

function wantedTilings(): WebGpuFlags['tilings'] {
  const { tilings } = env.webgpu;
  const isPair = Array.isArray(tilings) && tilings.length === 2 && tilings.every(Number.isInteger);
  if (tilings === undefined || tilings === 'timed' || isPair) return tilings;
  throw invalidArgument("env.webgpu.tilings must be 'timed' or two whole numbers.");
}

export async function startWebGpu(options: SessionOptions, loading: Loading): Promise<Provider> {
  const prefersGpu = outputPreference(options, loading);
  const wish = wantedTilings();
  const { executor, device } = await findGpu(options);
  const { limits, features } = device;
  const module = await loadWebGpuEngine(executor.createEngine, loading.baseUrl);
  const recorder = Frame.use(module, (frame) =>
    frame.create(
      'GradletCreateDevice',
      Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize, 2 ** 31),
      limits.maxStorageBuffersPerShaderStage,
      limits.maxComputeWorkgroupsPerDimension,
      features.has('subgroups'),
      features.has('shader-f16'),
    ),
  );
  const tell = (name: CallName, ...values: (number | boolean)[]): void =>
    Frame.use(module, (frame) => frame.call(name, recorder, ...values));
  const ask = (name: CallName): string => Frame.use(module, (frame) => frame.text(name, recorder));
  const release = (): void => void module._GradletReleaseDevice(recorder);
  const setting = { device, host, module, prefersGpu };
  try {
    const tilings = await executor.chooseTilings(setting, wish, () => ask('GradletDescribeTrials'));
    tell('GradletSetTilings', ...tilings);
  } catch (error) {
    release();
    throw error;
  }
  const queue = new executor.Queue(setting, {
    beginCall: (areFeedsOnHost) => tell('GradletBeginCall', areFeedsOnHost),
    takeOrders: () => ask('GradletTakeCommands'),
    collect: (number) => tell('GradletCollect', number),
    release,
  });
  return {
    load: async () => module,
    configure(frame, handle) {
      frame.call('GradletUseDevice', handle, recorder);
      return handle;
    },
    receiveWeights: (frame, model) => frame.call('GradletLoadOntoDevice', model, recorder),
    queue,
  };
}
