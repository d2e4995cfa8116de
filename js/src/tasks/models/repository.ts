// The files of a model, on a hub, at a URL or in a folder.
import { ErrorCode, GradletError, invalidArgument, messageOf } from '../../base/errors.js';
import { isNode } from '../../base/host.js';
import { env, type LoadOptions, type Source } from '../../index.js';
import { MEGABYTE, readBlob } from '../data/files.js';
import { isLocalFolder, listFolder, localPath } from '../data/folders.js';
import type { Folder, TrainerOptions } from '../types.js';

const SIZE_LIMIT = 2048 * MEGABYTE;
const HUB_ID = /^\w[\w.-]*\/\w[\w.-]*$/;

type Locate = (path: string) => Source | Promise<Source>;

function beneath(address: string): Locate {
  const [, folder = '', query = ''] = /^([^?#]*)([^#]*)/.exec(address) ?? [];
  return (path) => `${folder.replace(/\/$/, '')}/${path}${query}`;
}

async function inMemory(folder: unknown): Promise<Locate> {
  const entries = await listFolder(folder);
  if (!entries)
    throw new TypeError("The model must be a hub id, a URL, a folder, or the result of a trainer's files().");
  // The files of a folder input have the folder's own name in front.
  const configs = entries.map(({ path }) => path).filter((path) => /(^|\/)config\.json$/.test(path));
  const prefix = configs.sort((a, b) => a.length - b.length)[0]?.slice(0, -'config.json'.length) ?? '';
  return (path) => {
    const entry = entries.find((candidate) => candidate.path === prefix + path);
    if (entry) return entry.open();
    throw new GradletError(ErrorCode.noSuchFile, `The model has no file '${path}'.`, { cause: { code: 'ENOENT' } });
  };
}

function isAbsence(error: unknown): boolean {
  const { cause } = error as { cause?: { code?: string; message?: string } };
  // Stores such as S3 answer 403 for what they do not have.
  return cause?.code === 'ENOENT' || /answered 40[34]/.test(cause?.message ?? '');
}

export class Repository {
  readonly locate: Locate;
  /** Only a model from a hub has one. A path or a URL may be private, and stays out of the result. */
  readonly hubId: string | undefined;
  readonly cache: boolean | string;
  readonly #options: TrainerOptions;

  private constructor(locate: Locate, options: TrainerOptions, hubId?: string) {
    this.locate = locate;
    this.hubId = hubId;
    this.cache = options.cache ?? env.cache ?? true;
    this.#options = options;
  }

  static async open(model: Folder, options: TrainerOptions): Promise<Repository> {
    if (typeof model !== 'string' && !(model instanceof URL)) return new Repository(await inMemory(model), options);
    const [name, path] = [String(model), await localPath(model)];
    if (path !== undefined && (await isLocalFolder(path))) return new Repository((file) => `${path}/${file}`, options);
    if (HUB_ID.test(options.hub ? name.replace(/^[^/]*$/, 'hub/$&') : name)) {
      const hub = String(options.hub ?? ((isNode && process.env.HF_ENDPOINT) || 'https://huggingface.co'));
      const revision = encodeURIComponent(options.revision ?? 'main');
      return new Repository(beneath(`${hub.replace(/\/$/, '')}/${name}/resolve/${revision}`), options, name);
    }
    if (path === undefined) return new Repository(beneath(name), options);
    throw new GradletError(
      ErrorCode.noSuchFile,
      `The model '${name}' is no folder, and no hub id such as 'Xenova/all-MiniLM-L6-v2'.`,
    );
  }

  /** The settings with which `path` is loaded while the trainer is being created. */
  loading(path: string): LoadOptions {
    const { signal, onProgress } = this.#options;
    const report: LoadOptions['onProgress'] = (progress) =>
      onProgress?.({ stage: 'loading', ...progress, ...(progress.file === 'model' && { file: path }) });
    return { signal, cache: this.cache, onProgress: report };
  }

  async file(path: string): Promise<Blob> {
    return readBlob(await this.locate(path), path, SIZE_LIMIT, this.loading(path)).catch((error) => {
      this.#options.signal?.throwIfAborted();
      throw error;
    });
  }

  /** A file in memory, which later changes to the folder do not reach. */
  async copy(path: string): Promise<Blob> {
    const file = await this.file(path);
    return 'lastModified' in file ? new Blob([await file.arrayBuffer()]) : file;
  }

  async json<Contents extends object>(path: string): Promise<Contents> {
    const text = await (await this.file(path)).text();
    try {
      return { ...JSON.parse(text) };
    } catch (error) {
      throw invalidArgument(`The model's ${path} is not valid JSON: ${messageOf(error)}.`);
    }
  }
}

/** For `catch`, where a model need not have the file. */
export function unlessAbsent(error: unknown): undefined {
  if (!isAbsence(error)) throw error;
}
