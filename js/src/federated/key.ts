// A node's key, and the formats in which Flower and its operators handle it.
import { joinBytes } from '../base/arrays.js';
import { ErrorCode, GradletError, invalidArgument } from '../base/errors.js';
import type { NodeKey } from './options.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-384', hash: 'SHA-256' };
const [SSH_TYPE, SSH_CURVE] = ['ecdsa-sha2-nistp384', 'nistp384'];
const NUMBER_BYTES = 48;

const utf8 = (text: string) => new TextEncoder().encode(text);
const toBase64 = (bytes: Uint8Array): string => btoa(String.fromCharCode(...bytes));
const fromBase64 = (text: string) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

function subtle(): SubtleCrypto {
  if (globalThis.crypto?.subtle) return crypto.subtle;
  throw new GradletError(
    ErrorCode.fail,
    'A node signs its calls with WebCrypto, which a page has only over HTTPS or on localhost.',
  );
}

async function exportPem(key: CryptoKey): Promise<string> {
  const label = `${key.type.toUpperCase()} KEY`;
  const der = await subtle().exportKey(key.type === 'public' ? 'spki' : 'pkcs8', key);
  // The server compares this text, not the key in it, so the lines must break where its own do.
  const lines = toBase64(new Uint8Array(der)).replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

export function generateKey(isExtractable = false): Promise<CryptoKeyPair> {
  return subtle().generateKey(ALGORITHM, isExtractable, ['sign', 'verify']);
}

export async function generateKeyText(): Promise<string> {
  return exportPem((await generateKey(true)).privateKey);
}

function readOpenSsh(file: Uint8Array): JsonWebKey {
  let position = 'openssh-key-v1\0'.length;
  /** The last of `count` strings, which follow `gap` other bytes. Each starts with its length. */
  function advance(gap: number, count: number): Uint8Array {
    const start = position + gap + 4;
    position = start + new DataView(file.buffer).getUint32(start - 4);
    return count === 1 ? file.subarray(start, position) : advance(0, count - 1);
  }
  // The cipher and its two settings; after the number of keys, the public key.
  advance(0, 3);
  advance(4, 1);
  // After the private part's length and two check numbers: the type, the curve and the public point.
  const point = advance(12, 3);
  const secret = joinBytes([new Uint8Array(NUMBER_BYTES), advance(0, 1)]).subarray(-NUMBER_BYTES);
  const [x, y, d] = [point.subarray(1, 1 + NUMBER_BYTES), point.subarray(1 + NUMBER_BYTES), secret].map((number) =>
    toBase64(number).replaceAll('+', '-').replaceAll('/', '_'),
  );
  return { kty: 'EC', crv: ALGORITHM.namedCurve, x, y, d };
}

async function importText(text: string): Promise<CryptoKeyPair> {
  const [, isOpenSsh, base64 = ''] = /-----BEGIN (OPENSSH )?PRIVATE KEY-----([^-]*)/.exec(text) ?? [];
  const file = fromBase64(base64);
  const { kty, crv, x, y, d } = isOpenSsh
    ? readOpenSsh(file)
    : await subtle().exportKey('jwk', await subtle().importKey('pkcs8', file, ALGORITHM, true, ['sign']));
  return {
    privateKey: await subtle().importKey('jwk', { kty, crv, x, y, d }, ALGORITHM, false, ['sign']),
    publicKey: await subtle().importKey('jwk', { kty, crv, x, y }, ALGORITHM, true, ['verify']),
  };
}

/** `label` names the key in an error. */
export async function importKey(key: NodeKey, label = 'The key'): Promise<CryptoKeyPair> {
  const webCrypto = subtle();
  try {
    const pair = typeof key === 'string' ? await importText(key) : key;
    const signature = await webCrypto.sign(ALGORITHM, pair.privateKey, utf8(SSH_TYPE));
    const isPair = await webCrypto.verify(ALGORITHM, pair.publicKey, signature, utf8(SSH_TYPE));
    if (isPair && signature.byteLength === 2 * NUMBER_BYTES) return pair;
  } catch {
    // WebCrypto's errors say less than the one below.
  }
  throw invalidArgument(
    `${label} must be an ECDSA key on the curve P-384: a CryptoKeyPair, or the text of an OpenSSH or PKCS #8 ` +
      "private key with no passphrase, as from 'ssh-keygen -t ecdsa -b 384'.",
  );
}

/** The public half of a key in OpenSSH's format, which `flwr supernode register` takes. */
export async function publicKeyOf(key: NodeKey): Promise<string> {
  const point = new Uint8Array(await subtle().exportKey('raw', (await importKey(key)).publicKey));
  const parts = [utf8(SSH_TYPE), utf8(SSH_CURVE), point].flatMap((part) => [Uint8Array.of(0, 0, 0, part.length), part]);
  return `${SSH_TYPE} ${toBase64(joinBytes(parts))}`;
}

/** WebCrypto gives a signature as two bare numbers, and Flower takes them in DER. */
function signatureAsDer(signature: Uint8Array): Uint8Array {
  const integers = [signature.subarray(0, NUMBER_BYTES), signature.subarray(NUMBER_BYTES)].flatMap((number) => {
    const digits = [...number.subarray(number.findIndex(Boolean))];
    if ((digits[0] as number) >= 0x80) digits.unshift(0);
    return [0x02, digits.length, ...digits];
  });
  return Uint8Array.of(0x30, integers.length, ...integers);
}

export interface Signer {
  /** As the server knows it. */
  publicKey: Uint8Array;
  /** The headers that prove who makes a call at that time. */
  sign(time: Date): Promise<Record<string, string>>;
}

export async function signerFor(pair: CryptoKeyPair): Promise<Signer> {
  const publicKey = utf8(await exportPem(pair.publicKey));
  return {
    publicKey,
    async sign(time) {
      const timestamp = time.toISOString().replace('Z', '+00:00');
      const signature = new Uint8Array(await subtle().sign(ALGORITHM, pair.privateKey, utf8(timestamp)));
      return {
        'flwr-public-key': toBase64(publicKey),
        'flwr-timestamp': timestamp,
        'flwr-signature': toBase64(signatureAsDer(signature)),
      };
    },
  };
}
