import { registerBackend, Tensor } from 'onnxruntime-common';
import { InferenceSession } from './api/inference-session.js';
import { inspectModel } from './api/inspect.js';
import { TrainingSession } from './api/training-session.js';
import { env } from './base/env.js';
import { GradletError } from './base/errors.js';
import { TRACE, TRACE_FUNC_BEGIN, TRACE_FUNC_END } from './base/trace.js';
import { checkpoints } from './storage/checkpoints.js';
import { downloads } from './storage/download-cache.js';

export type { OnnxValue, TypedTensor } from 'onnxruntime-common';
export type { Env, LogLevel, WasmFlags, WebGpuFlags } from './base/env.js';
export type { CachedFile } from './storage/download-cache.js';
export type { ExportOptions } from './types/export-options.js';
export type {
  FeedDescription,
  Feeds,
  FeedsLike,
  Fetches,
  Outputs,
  ResultData,
  Results,
  ResultTensor,
  TensorLike,
} from './types/feeds.js';
export type * from './types/fit-options.js';
export type { GenerateOptions } from './types/generate-options.js';
export type * from './types/inspection.js';
export type { MemoryEstimate } from './types/memory-estimate.js';
export type { ProfileEntry } from './types/profile.js';
export type { RunOptions, SessionOptions } from './types/session-options.js';
export type { ExternalData, LoadOptions, LoadProgress, Source } from './types/source.js';
export type * from './types/training-options.js';
export type { Artifacts as TrainingSessionCreateOptions } from './types/training-options.js';
export {
  checkpoints,
  downloads,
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
  downloads,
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
