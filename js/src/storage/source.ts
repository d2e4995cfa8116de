import { bytesOf, isBuffer, joinBytes } from '../base/arrays.js';
import { ErrorCode, GradletError, invalidArgument, messageOf } from '../base/errors.js';
import { importFiles, isNode } from '../base/host.js';
import type { LoadOptions, Source } from '../types/source.js';

export interface Loading extends LoadOptions {
  /** What relative URLs start from, if not from this script's own page or worker. */
  baseUrl?: string;
  /** The session is in the worker of env.wasm.proxy. */
  isProxied?: boolean;
}

interface Stream {
  size: number | undefined;
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** Large enough to be fast, and small enough not to count beside a model. */
const CHUNK_SIZE = 1 << 22;

const isFile = (location: string): boolean => isNode && !/^(https?|data|blob):/i.test(location);

export function isLocation(source: Source): source is string | URL {
  return typeof source === 'string' || source instanceof URL;
}

function loadingError(source: Source, role: string, cause: unknown): GradletError {
  const shown = isLocation(source) ? `'${String(source).slice(0, 300)}'` : 'its Blob';
  if (role === 'checkpoint' && (cause as { code?: string }).code === 'EISDIR') {
    return invalidArgument(
      `The checkpoint ${shown} is a folder. Only ONNX Runtime 1.15 and older wrote those, with .pbseq files inside. ` +
        'Run generate_artifacts again with onnxruntime-training 1.19.2.',
    );
  }
  return new GradletError(ErrorCode.noSuchFile, `Cannot load the ${role} from ${shown}: ${messageOf(cause)}.`, {
    cause,
  });
}

async function* readStream(stream: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = stream.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

function* split(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += CHUNK_SIZE) yield bytes.subarray(start, start + CHUNK_SIZE);
}

async function openUrl(location: string, { baseUrl, signal }: Loading): Promise<Stream> {
  const response = await fetch(baseUrl ? new URL(location, baseUrl) : location, { signal });
  if (!response.ok) throw new Error(`the server answered ${response.status} ${response.statusText}`.trim());
  // The header counts bytes as they travel.
  const length = response.headers.has('Content-Encoding') ? 0 : Number(response.headers.get('Content-Length'));
  return {
    size: length || undefined,
    chunks: response.body ? readStream(response.body) : split(new Uint8Array(await response.arrayBuffer())),
  };
}

async function openFile(location: string): Promise<Stream> {
  const file = await (await importFiles()).open(location.startsWith('file:') ? new URL(location) : location);
  const { size } = await file.stat();
  async function* read(): AsyncGenerator<Uint8Array> {
    try {
      const buffer = new Uint8Array(Math.min(size || CHUNK_SIZE, CHUNK_SIZE));
      for (;;) {
        const { bytesRead } = await file.read(buffer, 0, buffer.length);
        if (bytesRead === 0) return;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      await file.close();
    }
  }
  return { size: size || undefined, chunks: read() };
}

async function open(source: Source, loading: Loading): Promise<Stream> {
  if (isLocation(source)) return isFile(String(source)) ? openFile(String(source)) : openUrl(String(source), loading);
  if (source instanceof Blob) return { size: source.size, chunks: readStream(source.stream()) };
  return { size: source.byteLength, chunks: split(bytesOf(source)) };
}

const isInMemory = (source: Source): source is Uint8Array | ArrayBufferLike =>
  ArrayBuffer.isView(source) || isBuffer(source);

/** Each piece is good only until the next is asked for. `role`, such as "checkpoint", names the file in errors. */
export async function* streamSource(source: Source, role: string, loading: Loading): AsyncGenerator<Uint8Array> {
  if (!isInMemory(source) && !isLocation(source) && !(source instanceof Blob)) {
    throw new TypeError(`The ${role} must be a URL, a file path, a Uint8Array, an ArrayBuffer or a Blob.`);
  }
  try {
    const { size, chunks } = await open(source, loading);
    let loaded = 0;
    for await (const chunk of chunks) {
      loading.signal?.throwIfAborted();
      loaded += chunk.length;
      // Another origin may hide that it compresses.
      loading.onProgress?.({ file: role, loaded, total: loaded <= (size ?? 0) ? size : undefined });
      yield chunk;
    }
    if (loaded !== size) loading.onProgress?.({ file: role, loaded, total: loaded });
  } catch (cause) {
    throw loadingError(source, role, cause);
  }
}

export async function readSource(source: Source, role: string, loading: Loading): Promise<Uint8Array> {
  if (isInMemory(source)) {
    loading.onProgress?.({ file: role, loaded: source.byteLength, total: source.byteLength });
    return bytesOf(source);
  }
  const parts: Uint8Array[] = [];
  for await (const chunk of streamSource(source, role, loading)) parts.push(chunk.slice());
  return joinBytes(parts);
}

/** The file at `path` from the folder of `source`, if that has one. A URL's query, which may hold a token, stays. */
export function locationBeside(source: Source, path: string): string | undefined {
  if (!isLocation(source) || /^(data|blob):/i.test(String(source))) return undefined;
  const location = String(source);
  if (isFile(location) && !location.startsWith('file:')) return location.replace(/[^/\\]*$/, () => path);
  const [, address = '', query = ''] = /^([^?#]*)(\?[^#]*)?/.exec(location) ?? [];
  const relative = path.split('/').map(encodeURIComponent).join('/');
  return address.replace(/[^/]*$/, () => relative) + query;
}
