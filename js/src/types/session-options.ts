// ONNX Runtime's session and run options.
import type { InferenceSession } from 'onnxruntime-common';
import type { ExternalData, LoadOptions } from './source.js';

export type SessionOptions = Omit<InferenceSession.SessionOptions, 'externalData'> &
  LoadOptions & {
    externalData?: readonly ExternalData[];
    /** The bytes that a step's working memory may take. Values are computed again in order to fit. */
    memoryLimit?: number;
    /** With 'mixed', a GPU's products take float16 operands. Their sums and the weights stay float32. */
    precision?: 'float32' | 'mixed';
  };
export type RunOptions = InferenceSession.RunOptions;
