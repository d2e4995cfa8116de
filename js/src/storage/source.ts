import { bytesOf, isBuffer, joinBytes } from '../base/arrays.js';
import { ErrorCode, GradletError, invalidArgument, messageOf } from '../base/errors.js';
import { isNode } from '../base/host.js';
import type { LoadOptions, Source } from '../types/source.js';
import { download } from './download.js';
import { throughCache } from './download-cache.js';
import { openFile } from './files.js';
import { ignore, type OpenedFile, readStream, split } from './pieces.js';

export interface Loading extends LoadOptions {
  /** What relative URLs start from, if not from this script's own page or worker. */
  baseUrl?: string;
  /** The session is in the worker of env.wasm.proxy. */
  isProxied?: boolean;
  /** The file may change under its address, as a checkpoint to resume from does. */
  avoidsCache?: boolean;
  /** Collects the URLs whose files the cache may hold. */
  cached?: string[];
  /** The final address of each URL that was redirected. */
  addresses?: Map<string, string | undefined>;
  /** For a file that is looked for beside another, the same place beside the other's final address. */
  alternatives?: Map<string, string>;
}

type Renaming = (path: string, isUrl: boolean) => string;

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

async function openUrl(location: string, loading: Loading): Promise<OpenedFile> {
  const { baseUrl, signal, avoidsCache } = loading;
  const resolve = (url: string): string => new Request(baseUrl ? new URL(url, baseUrl) : url).url;
  const [url, alternative] = [resolve(location), loading.alternatives?.get(location)];
  async function fetchEither(): Promise<OpenedFile> {
    const first = download(url, signal);
    const isWrong = alternative && (await first.catch(ignore))?.isWebPage !== false;
    return isWrong ? download(alternative, signal).catch(() => first) : first;
  }
  const file = await (avoidsCache ? fetchEither() : throughCache(url, fetchEither, loading.cache));
  if (!avoidsCache) loading.cached?.push(url);
  loading.addresses ??= new Map();
  if (file.address !== url.replace(/#.*/, '')) loading.addresses.set(location, file.address);
  return file;
}

async function open(source: Source, loading: Loading): Promise<OpenedFile> {
  if (isLocation(source)) return isFile(String(source)) ? openFile(String(source)) : openUrl(String(source), loading);
  if (source instanceof Blob) return { size: source.size, pieces: readStream(source.stream()) };
  return { size: source.byteLength, pieces: split(bytesOf(source)) };
}

const isInMemory = (source: Source): source is Uint8Array | ArrayBufferLike =>
  ArrayBuffer.isView(source) || isBuffer(source);

/** Each piece is good only until the next is asked for. `role`, such as "checkpoint", names the file in errors. */
export async function* streamSource(source: Source, role: string, loading: Loading): AsyncGenerator<Uint8Array> {
  if (!isInMemory(source) && !isLocation(source) && !(source instanceof Blob)) {
    throw new TypeError(`The ${role} must be a URL, a file path, a Uint8Array, an ArrayBuffer or a Blob.`);
  }
  try {
    const { size, pieces } = await open(source, loading);
    let loaded = 0;
    for await (const chunk of pieces) {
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

/**
 * Applies `rename` to the path of `source`, if it has one. A URL's query, which may hold a token, stays. Where `source`
 * was redirected, the file is looked for beside its first address, as hubs need, and then beside its final one.
 */
export function relatedLocation(source: Source, loading: Loading, rename: Renaming): string | undefined {
  if (!isLocation(source) || /^(data|blob):/i.test(String(source))) return undefined;
  const location = String(source);
  if (isFile(location) && !location.startsWith('file:')) return rename(location, false);
  const inUrl = (url: string): string => url.replace(/#.*/, '').replace(/^[^?]*/, (path) => rename(path, true));
  const address = loading.addresses?.get(location);
  loading.alternatives ??= new Map();
  if (address) loading.alternatives.set(inUrl(location), inUrl(address));
  return inUrl(location);
}

/** The file at `path` from the folder of `source`. */
export function locationBeside(source: Source, path: string, loading: Loading = {}): string | undefined {
  return relatedLocation(source, loading, (own, isUrl) =>
    isUrl
      ? own.replace(/[^/]*$/, () => path.split('/').map(encodeURIComponent).join('/'))
      : own.replace(/[^/\\]*$/, () => path),
  );
}
