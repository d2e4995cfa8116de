// One signed call of the Fleet API over HTTP.
import { joinBytes } from '../base/arrays.js';
import { messageOf } from '../base/errors.js';
import { BadMessage, CallFailure, excerpt, oversized, type Remedy } from './failures.js';
import type { Signer } from './key.js';
import type { MessageType } from './protobuf.js';
import { CALLS, type Call, decodeFromServer, FlowerCode, type RequestOf, type ResponseOf } from './schema.js';

const CONTENT_TYPE = 'application/protobuf';
/** Flower cuts arrays into objects of 5 MiB. */
const MAX_RESPONSE_MIB = 8;
/** Flower itself waits this long for the next object of a reply. */
const TIMEOUT_SECONDS = 180;
/** How far, in milliseconds, a signature may be from the server's clock. Flower allows a little more. */
const CLOCK_TOLERANCE = { ahead: 3_000, behind: 295_000 };

const HINTS: Record<number, string> = {
  401: " If that lasts, check this device's clock and any login at the proxy.",
  404: ' The URL must lead to a SuperLink of Flower 1.40 or later.',
  413: ' The proxy must allow bodies of 6 MiB.',
};

async function readBody(response: Response, call: Call): Promise<Uint8Array> {
  const [reader, parts] = [response.body?.getReader(), [] as Uint8Array[]];
  for (let size = 0, part = await reader?.read(); part?.value; part = await reader?.read()) {
    size += part.value.length;
    if (size > MAX_RESPONSE_MIB * 2 ** 20) throw oversized(`its answer to ${call} exceeds ${MAX_RESPONSE_MIB} MiB`);
    parts.push(part.value);
  }
  return joinBytes(parts);
}

function readFlowerError(body: Uint8Array): { code?: unknown; detail?: unknown } {
  try {
    return Object(JSON.parse(new TextDecoder().decode(body)));
  } catch {
    // A proxy's errors are pages.
    return {};
  }
}

function remedyFor(status: number, flowerCode: unknown): Remedy {
  if (status >= 500 || status === 408 || status === 429) return 'repeat';
  if (status === 401) return 'rejoin';
  return flowerCode === FlowerCode.runNotRunning ? 'dropRound' : 'none';
}

export class Transport {
  /** The bodies of all calls so far. */
  readonly bytes = { sent: 0, received: 0 };
  readonly #base: URL;
  readonly #signer: Signer;
  readonly #headers: Record<string, string>;
  /** What to add to this device's clock to get the server's. */
  #clockOffset = 0;
  #latestSignature: Record<string, string> = {};

  constructor(server: URL, signer: Signer, headers: Record<string, string>) {
    this.#base = new URL(server);
    this.#base.pathname = server.pathname.replace(/\/?$/, '/v1/fleet/');
    this.#signer = signer;
    this.#headers = headers;
  }

  async call<Name extends Call>(
    name: Name,
    request: RequestOf<Name>,
    signal: AbortSignal | undefined,
    timeoutSeconds = TIMEOUT_SECONDS,
  ): Promise<ResponseOf<Name>> {
    const signedAt = Date.now() + this.#clockOffset;
    this.#latestSignature = await this.#signer.sign(new Date(signedAt));
    const { response, body } = await this.#exchange(name, request, signal, timeoutSeconds);
    const serverTime = Date.parse(response.headers.get('date') ?? '');
    if (Number.isFinite(serverTime)) this.#clockOffset = serverTime - Date.now();

    const { ok, status, headers, type } = response;
    if (ok && headers.get('content-type')?.startsWith(CONTENT_TYPE))
      return decodeFromServer(CALLS[name][1] as MessageType<ResponseOf<Name>>, body, `its answer to ${name}`);
    const answered = `${this.#base}${name} answered`;
    if (ok) throw new CallFailure('none', `${answered} with something other than protobuf.${HINTS[404]}`);
    if (type === 'opaqueredirect' || (status >= 300 && status < 400))
      throw new CallFailure('none', `${answered} with a redirect, which a node does not follow.`);

    const { code, detail } = readFlowerError(body);
    const isMistimed = signedAt - serverTime > CLOCK_TOLERANCE.ahead || serverTime - signedAt > CLOCK_TOLERANCE.behind;
    const explanation = typeof detail === 'string' ? `: ${excerpt(detail).replace(/\.$/, '')}` : '';
    throw new CallFailure(
      status === 401 && isMistimed ? 'repeat' : remedyFor(status, code),
      `${answered} ${status}${explanation}.${HINTS[status] ?? ''}`,
      { flowerCode: code },
    );
  }

  /** For a page that is closing, and can neither wait for a new signature nor read an answer. */
  callAndForget<Name extends Call>(name: Name, request: RequestOf<Name>): void {
    this.#post(name, request, { keepalive: true }).catch(() => undefined);
  }

  #post<Name extends Call>(name: Name, request: RequestOf<Name>, settings: RequestInit): Promise<Response> {
    const body = (CALLS[name][0] as MessageType<RequestOf<Name>>).encode(request);
    this.bytes.sent += body.length;
    const headers = { ...this.#headers, ...this.#latestSignature, 'content-type': CONTENT_TYPE };
    // Whoever sees a signature can pass for this node for some minutes, so it goes to no other address.
    return fetch(new URL(name, this.#base), { method: 'POST', body, headers, redirect: 'manual', ...settings });
  }

  async #exchange<Name extends Call>(
    name: Name,
    request: RequestOf<Name>,
    signal: AbortSignal | undefined,
    timeoutSeconds: number,
  ): Promise<{ response: Response; body: Uint8Array }> {
    signal?.throwIfAborted();
    const stopper = new AbortController();
    const stop = (): void => stopper.abort(new Error(`no answer in ${timeoutSeconds} s`));
    const timer = setTimeout(stop, 1000 * timeoutSeconds);
    signal?.addEventListener('abort', stop);
    try {
      const response = await this.#post(name, request, { signal: stopper.signal });
      const body = await readBody(response, name);
      this.bytes.received += body.length;
      return { response, body };
    } catch (cause) {
      // This ends the download of an answer that is too large.
      stop();
      signal?.throwIfAborted();
      if (cause instanceof BadMessage) throw cause;
      const reason = messageOf((cause as Error).cause ?? cause) || messageOf(cause);
      const hint = typeof location === 'object' && location.origin !== this.#base.origin ? ' It must allow CORS.' : '';
      throw new CallFailure('repeat', `Cannot reach ${this.#base}${name}: ${reason}.${hint}`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', stop);
    }
  }
}
