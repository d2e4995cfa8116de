// ONNX Runtime's session and run options.
import type { InferenceSession } from 'onnxruntime-common';
import type { ExternalData, LoadOptions } from './source.js';

export type SessionOptions = Omit<InferenceSession.SessionOptions, 'externalData'> &
  LoadOptions & {
    externalData?: readonly ExternalData[];
  };
export type RunOptions = InferenceSession.RunOptions;
