import { registerBackend, Tensor } from 'onnxruntime-common';
import { env } from './env.js';
import { GradletError } from './errors.js';
import { InferenceSession } from './inference-session.js';
import { inspectModel } from './inspect.js';
import { checkpoints } from './storage/checkpoints.js';
import { TRACE, TRACE_FUNC_BEGIN, TRACE_FUNC_END } from './trace.js';
import { TrainingSession } from './training-session.js';

export type { OnnxValue, TypedTensor } from 'onnxruntime-common';
export type { Env, LogLevel, WasmFlags, WebGpuFlags } from './env.js';
export type { Feeds, Fetches, Outputs } from './feeds.js';
export type * from './fit/options.js';
export type * from './inspect.js';
export type { ExternalData, RunOptions, SessionOptions } from './ort-options.js';
export type { ProfileEntry } from './session.js';
export type { LoadOptions, LoadProgress, Source } from './source.js';
export type * from './training-options.js';
export type { Artifacts as TrainingSessionCreateOptions } from './training-options.js';
export {
  checkpoints,
  env,
  GradletError,
  InferenceSession,
  inspectModel,
  registerBackend,
  Tensor,
  TRACE,
  TRACE_FUNC_BEGIN,
  TRACE_FUNC_END,
  TrainingSession,
};

export default {
  checkpoints,
  env,
  GradletError,
  InferenceSession,
  inspectModel,
  registerBackend,
  Tensor,
  TRACE,
  TRACE_FUNC_BEGIN,
  TRACE_FUNC_END,
  TrainingSession,
};
