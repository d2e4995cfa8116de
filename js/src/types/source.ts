// Files, and how their loading is watched.

/** A file: its URL, its path under Node, or its contents. */
export type Source = string | URL | Uint8Array | ArrayBufferLike | Blob;

export interface LoadProgress {
  /** What is being read, such as `model`, `checkpoint` or `side file 'model.onnx_data'`. */
  file: string;
  /** Bytes of this file so far. */
  loaded: number;
  /** Its size. Until the end, it is `undefined` if a server does not tell. */
  total: number | undefined;
}

export interface LoadOptions {
  /** Called as each file is read. */
  onProgress?: (progress: LoadProgress) => void;
  /** Stops the loading, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Takes the place of `env.cache` for these files. */
  cache?: boolean | string;
}

/** A side file: its address, which is also the name that the model knows it by, or that name and the file. */
export type ExternalData = string | { path: string; data: Source };
