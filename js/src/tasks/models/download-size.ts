// How much a model's download is, asked of its server without making it.
import { ErrorCode, GradletError, messageOf } from '../../base/errors.js';
import type { Source } from '../../index.js';
import { filesInCache } from '../../storage/download-cache.js';
import type { DownloadSize, Folder, TrainerOptions } from '../types.js';
import { type Config, dataFileOf, dtypeOf, modelFileOf } from './pretrained.js';
import { Repository } from './repository.js';

/** Some servers answer every address with a page. */
const MOST_PARTS = 64;

/** `undefined` for a file that the server does not have. */
async function askSize(url: string, signal: AbortSignal | undefined): Promise<number | undefined> {
  const response = await fetch(url, { method: 'HEAD', signal }).catch((cause) => {
    signal?.throwIfAborted();
    throw new GradletError(ErrorCode.noSuchFile, `Cannot reach ${new URL(url).host}: ${messageOf(cause)}.`, { cause });
  });
  return response.ok ? Number(response.headers.get('Content-Length')) : undefined;
}

export async function measureDownload(model: Folder, options: TrainerOptions): Promise<DownloadSize> {
  const repository = await Repository.open(model, options);
  const isRemote = (source: Source): source is string => /^https?:/i.test(String(source));
  const configAddress = await repository.locate('config.json');
  if (!isRemote(configAddress)) return { total: 0, missing: 0 };
  const files = repository.cache ? await filesInCache(repository.cache).catch(() => []) : [];
  const cached = new Map(files.map(({ url, size }) => [url, size]));
  // Unlike a download, this is not tried again, so a device that is offline is told at once.
  if (!cached.has(configAddress)) await askSize(configAddress, options.signal);
  const file = `onnx/${modelFileOf(dtypeOf(await repository.json<Config>('config.json'), options))}`;
  const isCached = cached.has(String(await repository.locate(file)));
  const result = { total: 0, missing: 0 };
  const add = async (path: string): Promise<boolean> => {
    const url = String(await repository.locate(path));
    // A model in the cache works offline, so the files that it may not have are not asked for.
    const size = cached.get(url) ?? (isCached ? undefined : await askSize(url, options.signal));
    result.total += size ?? 0;
    if (!cached.has(url)) result.missing += size ?? 0;
    return size !== undefined;
  };
  if (!(await add(file))) throw new GradletError(ErrorCode.noSuchFile, `The model has no file '${file}'.`);
  for (let part = 0; part < MOST_PARTS && (await add(dataFileOf(file, part))); ) part++;
  await add('tokenizer.json');
  return result;
}
