// Fetches a file over a connection that may fail. It resumes as RFC 9110 says in sections 13.1.5 and 14.
import { messageOf } from '../base/errors.js';
import { ignore, type OpenedFile, readStream } from './pieces.js';

/** Milliseconds before each further attempt. The count starts again whenever new bytes arrive. */
const PAUSES = [100, 300, 900, 2700];
const LONGEST_PAUSE = 30_000;
/** A file that is sent again is compared with what came before at every so many bytes. */
const SAMPLE_STRIDE = 61;

/** A failure that another attempt would only repeat. */
class FinalError extends Error {}

function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<unknown> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    signal?.addEventListener('abort', () => resolve(clearTimeout(timer)));
  });
}

function addSamples(digest: number, piece: Uint8Array, offset: number): number {
  let sum = digest;
  for (let at = SAMPLE_STRIDE - 1 - (offset % SAMPLE_STRIDE); at < piece.length; at += SAMPLE_STRIDE)
    sum = Math.imul(sum ^ (piece[at] as number), 16777619);
  return sum;
}

/** Content-Length counts bytes as they travel, which for a compressed answer is not the file's size. */
const lengthOf = ({ headers }: Response): number | undefined =>
  (!headers.has('Content-Encoding') && Number(headers.get('Content-Length'))) || undefined;

/** What If-Range may carry: a strong entity tag, or in the absence of any tag, a date at least a second old. */
function validatorOf({ headers }: Response): string | undefined {
  const [tag, modified] = [headers.get('ETag'), headers.get('Last-Modified') ?? ''];
  if (tag) return tag.startsWith('W/') ? undefined : tag;
  return Date.parse(headers.get('Date') ?? '') - Date.parse(modified) >= 1000 ? modified : undefined;
}

export async function download(url: string, signal: AbortSignal | undefined): Promise<OpenedFile> {
  let failures = 0;
  let askedPause = 0;

  async function request(headers?: Record<string, string>): Promise<Response> {
    const response = await fetch(url, { signal, headers });
    if (response.ok) return response;
    response.body?.cancel().catch(ignore);
    const after = response.headers.get('Retry-After') ?? '';
    askedPause = 1000 * Number(after) || Date.parse(after) - Date.now() || 0;
    const mayPass = /^(408|429|50[0234])$/.test(String(response.status)) || headers;
    throw new (mayPass ? Error : FinalError)(`the server answered ${response.status} ${response.statusText}`.trim());
  }

  async function recover(error: unknown, loaded = 0): Promise<undefined> {
    const wait = PAUSES[failures++];
    if (signal?.aborted || error instanceof FinalError || !/^https?:/i.test(url)) throw error;
    if (wait === undefined || askedPause > LONGEST_PAUSE) {
      const reason = messageOf((error as Error).cause ?? error);
      throw new Error(`${loaded ? `the download broke off after ${loaded} bytes: ` : ''}${reason}`, { cause: error });
    }
    await pause(Math.max(wait, askedPause), signal);
    askedPause = 0;
  }

  async function start(): Promise<Response> {
    return (await request().catch(recover)) ?? start();
  }

  const first = await start();
  const [size, validator] = [lengthOf(first), validatorOf(first)];

  /** Where the body of a later answer starts in the file. */
  function startOf(response: Response, loaded: number): number {
    const tags = [first, response].map(({ headers }) => headers.get('ETag')?.replace('W/', ''));
    if (tags[0] !== tags[1]) throw new FinalError('the file changed on the server as it was downloaded');
    if (response.status !== 206) return 0;
    // Another origin may hide Content-Range, but never Content-Length.
    const range = response.headers.get('Content-Range');
    const fits = range
      ? range.startsWith(`bytes ${loaded}-`) && (size === undefined || range.endsWith(`/${size}`))
      : loaded + (lengthOf(response) as number) === size;
    if (!fits) throw new Error('the server sent another part of the file than it was asked for');
    return loaded;
  }

  async function* read(): AsyncGenerator<Uint8Array> {
    let [loaded, digest] = [0, 0];
    for (let response: Response | undefined = first; ; response = undefined) {
      try {
        // Every other attempt asks for the whole file, as a server or its CORS policy may refuse ranges.
        const asksForRest = validator && failures % 2 && !first.headers.has('Content-Encoding');
        response ??= await request(asksForRest ? { Range: `bytes=${loaded}-`, 'If-Range': validator } : undefined);
        let [offset, repeated] = [startOf(response, loaded), 0];
        for await (const piece of readStream(response.body)) {
          const known = Math.min(loaded - offset, piece.length);
          repeated = addSamples(repeated, piece.subarray(0, known), offset);
          if (known > 0 && offset + known === loaded && repeated !== digest)
            throw new FinalError('the file changed on the server as it was downloaded');
          offset += piece.length;
          if (known === piece.length) continue;
          digest = addSamples(digest, piece.subarray(known), loaded);
          [loaded, failures] = [offset, 0];
          yield piece.subarray(known);
        }
        // Another origin may hide that it compresses, and then its length is not the file's.
        const expected = response.type === 'cors' && response.status === 200 ? loaded : (size ?? loaded);
        if (offset >= expected) return;
        throw new Error(`the server sent ${offset} of ${expected} bytes`);
      } catch (error) {
        response?.body?.cancel().catch(ignore);
        await recover(error, loaded);
      }
    }
  }
  const isWebPage = /^text\/html/i.test(first.headers.get('Content-Type') ?? '');
  return { size, pieces: read(), address: first.url, isWebPage };
}
