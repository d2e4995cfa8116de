// This folder is a file of its own, which is fetched only for WebGPU. Bundlers copy it unread, so what it imports is a
// second copy. It is handed whatever must be the package's own.
import type { Tensor } from 'onnxruntime-common';
import type { ErrorCode, GradletError } from '../base/errors.js';
import type { arrayClassOf, checkedData, isTensorLike, typeNameOf } from '../data/tensors.js';

export interface Host {
  Tensor: typeof Tensor;
  GradletError: typeof GradletError;
  ErrorCode: typeof ErrorCode;
  arrayClassOf: typeof arrayClassOf;
  checkedData: typeof checkedData;
  isTensorLike: typeof isTensorLike;
  typeNameOf: typeof typeNameOf;
  warnOnce(message: string): void;
}
