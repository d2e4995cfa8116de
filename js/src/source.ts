import { ErrorCode, GradletError, invalidArgument, messageOf } from './errors.js';
import { importNodeModule, isNode } from './host.js';

/** A file: its URL, its path under Node, or its contents. */
export type Source = string | URL | Uint8Array | ArrayBufferLike | Blob;

/** Large enough to be fast, and small enough not to count beside a model. */
const CHUNK_SIZE = 1 << 22;

const isFile = (location: string): boolean => isNode && !/^(https?|data|blob):/i.test(location);
const importFiles = () => importNodeModule<typeof import('node:fs/promises')>('fs/promises');
const pathOf = (location: string): string | URL => (location.startsWith('file:') ? new URL(location) : location);

async function fetchFile(location: string): Promise<Response> {
  const response = await fetch(location);
  if (!response.ok) throw new Error(`the server answered ${response.status} ${response.statusText}`.trim());
  return response;
}

async function readLocation(location: string): Promise<Uint8Array> {
  if (isFile(location)) return (await importFiles()).readFile(pathOf(location));
  return new Uint8Array(await (await fetchFile(location)).arrayBuffer());
}

function isLocation(source: Source): source is string | URL {
  return typeof source === 'string' || source instanceof URL;
}

function loadingError(source: Source, role: string, cause: unknown): GradletError {
  const shown = String(source).slice(0, 300);
  if (role === 'checkpoint' && (cause as { code?: string }).code === 'EISDIR') {
    return invalidArgument(
      `The checkpoint '${shown}' is a folder. Only ONNX Runtime 1.15 and older wrote those, with .pbseq files inside. ` +
        'Run generate_artifacts again with onnxruntime-training 1.19.2.',
    );
  }
  return new GradletError(ErrorCode.noSuchFile, `Cannot load the ${role} from '${shown}': ${messageOf(cause)}.`, {
    cause,
  });
}

export function isBuffer(value: unknown): value is ArrayBufferLike {
  return /^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(value));
}

/** `role`, such as "checkpoint", names the file in errors. */
export async function readSource(source: Source, role: string): Promise<Uint8Array> {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (isBuffer(source)) return new Uint8Array(source);
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (!isLocation(source)) {
    throw new TypeError(`The ${role} must be a URL, a file path, a Uint8Array, an ArrayBuffer or a Blob.`);
  }
  return readLocation(String(source)).catch((cause) => {
    throw loadingError(source, role, cause);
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

async function* streamLocation(location: string): AsyncGenerator<Uint8Array> {
  if (!isFile(location)) {
    const response = await fetchFile(location);
    return yield* response.body ? readStream(response.body) : [new Uint8Array(await response.arrayBuffer())];
  }
  const file = await (await importFiles()).open(pathOf(location));
  try {
    const buffer = new Uint8Array(CHUNK_SIZE);
    for (;;) {
      const { bytesRead } = await file.read(buffer, 0, buffer.length);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** As `readSource`, but in pieces. Each is good only until the next is asked for. */
export async function* streamSource(source: Source, role: string): AsyncGenerator<Uint8Array> {
  if (source instanceof Blob) return yield* readStream(source.stream());
  if (isLocation(source)) {
    try {
      return yield* streamLocation(String(source));
    } catch (cause) {
      throw loadingError(source, role, cause);
    }
  }
  const bytes = await readSource(source, role);
  for (let start = 0; start < bytes.length; start += CHUNK_SIZE) yield bytes.subarray(start, start + CHUNK_SIZE);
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
