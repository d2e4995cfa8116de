// Packs values for another thread. Structured cloning alone would lose classes, and copy all of a view's buffer.
import { Tensor } from 'onnxruntime-common';
import { bytesOf, classOf, isBuffer, viewLike } from '../base/arrays.js';
import { GradletError } from '../base/errors.js';
import { isTensorLike } from '../data/tensors.js';

type Kind = 'function' | 'url' | 'error' | 'tensor' | 'frozen';

export interface Parcel {
  value: unknown;
  /** The objects inside `value` that stand for something else. Cloning keeps their identity. */
  kinds: Map<object, Kind>;
}

type Members = Record<string, unknown>;

const isContainer = (value: unknown): value is Members => Array.isArray(value) || classOf(value) === 'Object';

/** Arguments stay the caller's, so their arrays are copied. Those of results are given away. */
export function pack(value: unknown, role: 'arguments' | 'result'): { parcel: Parcel; transfers: ArrayBuffer[] } {
  const kinds: Parcel['kinds'] = new Map();
  const packed = new Map<unknown, unknown>();
  const transfers = new Set<ArrayBuffer>();

  function marked(kind: Kind, standIn: object): object {
    kinds.set(standIn, kind);
    return standIn;
  }

  function packBuffer(data: ArrayBufferView | ArrayBufferLike): ArrayBuffer {
    const isWhole = role === 'result' && !isBuffer(data) && data.byteLength === data.buffer.byteLength;
    const buffer = (isWhole ? data.buffer : bytesOf(data).slice().buffer) as ArrayBuffer;
    transfers.add(buffer);
    return buffer;
  }

  function packOne(item: unknown): unknown {
    if (packed.has(item)) return packed.get(item);
    if (typeof item === 'function' || typeof item === 'symbol') return marked('function', {});
    if (item instanceof URL) return marked('url', { href: item.href });
    if (item instanceof Error) {
      const { name, message, code, details } = item as GradletError & Members;
      return marked('error', {
        name,
        message,
        code,
        details,
        cause: item.cause instanceof Error ? packOne(item.cause) : undefined,
      });
    }
    if (isBuffer(item)) return packBuffer(item);
    if (ArrayBuffer.isView(item)) return viewLike(item, packBuffer(item));
    // A description of an input looks like a tensor too.
    if (isTensorLike(item) && (role === 'arguments' || item instanceof Tensor)) {
      const { type, dims, location = 'cpu' } = item;
      // The engine checks arguments, and says what is wrong with them. Only a tensor on the CPU has data to read.
      const standIn = { type, dims: [...dims], location, data: location.startsWith('cpu') ? packOne(item.data) : null };
      return role === 'result' ? marked('tensor', standIn) : standIn;
    }
    if (!isContainer(item)) return item;
    const copy: object = Array.isArray(item) ? [] : {};
    packed.set(item, copy);
    for (const [key, member] of Object.entries(item)) {
      // Assignment would mistake an input named __proto__.
      Object.defineProperty(copy, key, { value: packOne(member), enumerable: true });
    }
    return Object.isFrozen(item) ? marked('frozen', copy) : copy;
  }

  return { parcel: { value: packOne(value), kinds }, transfers: [...transfers] };
}

function unpackError({ name, message, code, details, cause }: Members): Error {
  const options = cause === undefined ? undefined : { cause };
  if (name === 'GradletError')
    return Object.assign(new GradletError(Number(code), String(message), options), { details });
  const Class = [TypeError, RangeError].find((candidate) => candidate.name === name);
  if (Class) return new Class(String(message), options);
  return Object.assign(new Error(String(message), options), { name }, code === undefined ? {} : { code });
}

const UNPACKERS: Record<Kind, (standIn: Members) => unknown> = {
  function: () => () => undefined,
  url: ({ href }) => new URL(String(href)),
  error: unpackError,
  tensor: ({ type, data, dims }) => new Tensor(type as 'float32', data as Float32Array, dims as number[]),
  frozen: Object.freeze,
};

export function unpack({ value, kinds }: Parcel): unknown {
  const seen = new Set<object>();
  function unpackOne(item: unknown): unknown {
    if (!isContainer(item) || seen.has(item)) return item;
    seen.add(item);
    for (const [key, member] of Object.entries(item)) item[key] = unpackOne(member);
    const kind = kinds.get(item);
    return kind ? UNPACKERS[kind](item) : item;
  }
  return unpackOne(value);
}
