// Keys and signatures, checked by OpenSSL through Node and by the Python library that Flower uses.
import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, verify } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { keepKey, publicKeyOf } from 'gradlet/federated';
import { expect, test } from 'vitest';
import { generateKey, signerFor } from '../../js/src/federated/key.ts';
import { environment } from '../../tools/install.ts';
import { expectError, temporaryFolder } from '../support/index.ts';

test('signatures are valid DER, whatever their leading bytes', async () => {
  const [signer, lengths] = [await signerFor(await generateKey()), new Set()];
  // One number in 512 is a byte short.
  for (let time = 0; !lengths.has(47); time++) {
    const headers = await signer.sign(new Date(time));
    const [key, signature] = ['public-key', 'signature'].map((name) => Buffer.from(headers[`flwr-${name}`], 'base64'));
    expect(verify('sha256', Buffer.from(headers['flwr-timestamp']), key, signature)).toBe(true);
    lengths.add(signature[3]).add(signature[5 + signature[3]]);
  }
});

test("private keys in OpenSSH's format and in PKCS #8 give the right public key", async () => {
  const script = `
import json
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
keys = [ec.derive_private_key(secret, ec.SECP384R1()) for secret in (3**200, 3**241, 2**383 + 1)]
print(json.dumps([
  [key.private_bytes(Encoding.PEM, kind, NoEncryption()).decode(),
   key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()]
  for key in keys for kind in (PrivateFormat.OpenSSH, PrivateFormat.PKCS8)]))`;
  const pairs = JSON.parse(execFileSync(`${environment('flower')}/bin/python`, ['-c', script]));
  expect(await Promise.all(pairs.map(([secret]) => publicKeyOf(secret)))).toEqual(pairs.map(([, known]) => known));
});

test('other keys are refused', async () => {
  const pem = (namedCurve, more) =>
    generateKeyPairSync('ec', { namedCurve }).privateKey.export({ type: 'pkcs8', format: 'pem', ...more });
  const small = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, false, ['sign', 'verify']);
  const mismatched = { ...(await generateKey()), publicKey: (await generateKey()).publicKey };
  for (const key of [pem('P-256'), pem('P-384', { cipher: 'aes-256-cbc', passphrase: 'x' }), small, mismatched, null])
    await expectError(publicKeyOf(key), 2, /must be an ECDSA key on the curve P-384/);
});

test('a key is kept in a private file, and another file is left alone', async () => {
  const folder = temporaryFolder();
  const [first, again, other] = ['keys/a', 'keys/a', 'keys/b'].map((name) => keepKey(`${folder}/${name}`));
  expect(await publicKeyOf(await again)).toBe(await publicKeyOf(await first));
  expect(await publicKeyOf(await other)).not.toBe(await publicKeyOf(await first));
  expect(statSync(`${folder}/keys/a`).mode & 0o777).toBe(0o600);

  writeFileSync(`${folder}/notes`, 'mine');
  await expectError(keepKey(`${folder}/notes`), 2, /The key '.*notes' must be/);
  expect(readFileSync(`${folder}/notes`, 'utf8')).toBe('mine');
  await expectError(keepKey(folder), 1, /Cannot keep the key/);
});
