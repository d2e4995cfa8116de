// Flower's objects: a head of "<type> <children's ids> <body's length>", a zero byte and a body. An id is their hash.
import { joinBytes } from '../base/arrays.js';
import { damaged, excerpt } from './failures.js';
import { ObjectTree } from './schema.js';

export interface OutgoingObject {
  id: string;
  bytes: Uint8Array;
  children: readonly OutgoingObject[];
}

export interface IncomingObject {
  type: string;
  childIds: string[];
  body: Uint8Array;
}

async function idOf(bytes: Uint8Array): Promise<string> {
  const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes as BufferSource));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** Children that are equal are listed once. */
export async function makeObject(
  type: string,
  body: Uint8Array | string,
  children: readonly OutgoingObject[] = [],
): Promise<OutgoingObject> {
  const encoder = new TextEncoder();
  const distinct = new Map(children.map((child) => [child.id, child]));
  const bodyBytes = typeof body === 'string' ? encoder.encode(body) : body;
  const bytes = joinBytes([encoder.encode(`${type} ${[...distinct.keys()]} ${bodyBytes.length}\0`), bodyBytes]);
  return { id: await idOf(bytes), bytes, children: [...distinct.values()] };
}

export async function openObject(id: string, bytes: Uint8Array): Promise<IncomingObject> {
  const hash = await idOf(bytes);
  if (hash !== id) throw damaged(`the object ${excerpt(id)} has the hash ${hash}`);
  const headEnd = bytes.indexOf(0);
  const [type = '', children, length] = new TextDecoder().decode(bytes.subarray(0, Math.max(headEnd, 0))).split(' ');
  const body = bytes.subarray(headEnd + 1);
  if (length !== String(body.length)) throw damaged(`the head of the object ${id} does not describe its body`);
  return { type, childIds: children ? children.split(',') : [], body };
}

export function encodeTree({ id, children }: OutgoingObject): Uint8Array {
  return ObjectTree.encode({ objectId: id, children: children.map(encodeTree) });
}

export function allObjects(root: OutgoingObject): OutgoingObject[] {
  return [root, ...root.children.flatMap(allObjects)];
}
