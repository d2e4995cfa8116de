import { ErrorCode, GradletError, invalidArgument, messageOf } from './errors.js';
import { importNodeModule, isNode } from './host.js';

/** A file: its URL, its path under Node, or its contents. */
export type Source = string | URL | Uint8Array | ArrayBufferLike | Blob;

async function readLocation(location: string): Promise<Uint8Array> {
  if (isNode && !/^(https?|data|blob):/i.test(location)) {
    const { readFile } = await importNodeModule<typeof import('node:fs/promises')>('fs/promises');
    return readFile(location.startsWith('file:') ? new URL(location) : location);
  }
  const response = await fetch(location);
  if (!response.ok) throw new Error(`the server answered ${response.status} ${response.statusText}`.trim());
  return new Uint8Array(await response.arrayBuffer());
}

export function isBuffer(value: unknown): value is ArrayBufferLike {
  return /^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(value));
}

/** `role`, such as "checkpoint", names the file in errors. */
export async function readSource(source: Source, role: string): Promise<Uint8Array> {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (isBuffer(source)) return new Uint8Array(source);
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (typeof source !== 'string' && !(source instanceof URL)) {
    throw new TypeError(`The ${role} must be a URL, a file path, a Uint8Array, an ArrayBuffer or a Blob.`);
  }
  try {
    return await readLocation(String(source));
  } catch (cause) {
    const shown = String(source).slice(0, 300);
    if (role === 'checkpoint' && (cause as { code?: string }).code === 'EISDIR') {
      throw invalidArgument(
        `The checkpoint '${shown}' is a folder. Only ONNX Runtime 1.15 and older wrote those, with .pbseq files inside. ` +
          'Run generate_artifacts again with onnxruntime-training 1.19.2.',
      );
    }
    throw new GradletError(ErrorCode.noSuchFile, `Cannot load the ${role} from '${shown}': ${messageOf(cause)}.`, {
      cause,
    });
  }
}
