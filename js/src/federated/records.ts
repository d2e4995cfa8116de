// A message's content, to and from its tree of objects.
import { joinBytes } from '../base/arrays.js';
import { damaged, excerpt, misfit, olderStrategy, oversized } from './failures.js';
import { type IncomingObject, makeObject, type OutgoingObject, openObject } from './objects.js';
import type { Metrics, RoundConfig } from './options.js';
import { decodeFromServer, type RecordValue, ValueRecord } from './schema.js';
import { mapInLanes } from './waiting.js';

const CHUNK_BYTES = 5 * 2 ** 20;
/** What an object counts for at least, so that the limit on bytes also limits the number of requests. */
const LEAST_OBJECT_BYTES = 512;

/** `stype` says what kind of file it is. */
export interface FlowerArray {
  dtype: string;
  shape: readonly number[];
  stype: string;
  file: Uint8Array;
}

export interface ArrayRecord {
  key: string;
  /** Their order counts, because Flower's clipping pairs arrays by position. */
  arrays: Map<string, FlowerArray>;
}

export interface Instruction extends ArrayRecord {
  config: RoundConfig;
}

export interface Reply {
  weights?: ArrayRecord;
  metrics: Metrics;
}

type Load = (id: string | undefined, ...types: string[]) => Promise<IncomingObject>;

function readJson({ type, body }: IncomingObject): { text: string; value: Record<string, unknown> } {
  const text = new TextDecoder().decode(body);
  try {
    return { text, value: Object(JSON.parse(text)) };
  } catch {
    throw damaged(`the body of its ${type} is not JSON`);
  }
}

/** The names and ids in a JSON object. They come from its text, because parsing puts names such as "0" first. */
function readReferences(object: IncomingObject): [name: string, id: string][] {
  const { text, value } = readJson(object);
  const pairs = text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:\s*"([0-9a-f]{64})")?/g);
  const references = Array.from(pairs, ([, name = '', , id = '']): [string, string] => [JSON.parse(name), id]);
  if (references.length !== Object.keys(value).length || references.some(([name, id]) => value[name] !== id))
    throw damaged(`its ${object.type} does not map names to objects`);
  return references;
}

function isListOfCounts(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((item) => Number.isSafeInteger(item) && item >= 0);
}

async function readArray(id: string, load: Load): Promise<FlowerArray> {
  const object = await load(id, 'Array');
  const { dtype, shape, stype, arraychunk_ids: order } = readJson(object).value;
  if (typeof dtype !== 'string' || typeof stype !== 'string' || !isListOfCounts(shape) || !isListOfCounts(order))
    throw damaged(`the array ${id} lacks its type, its shape or its chunks`);
  const chunks: Uint8Array[] = [];
  for (const index of order) chunks.push((await load(object.childIds[index], 'ArrayChunk')).body);
  return { dtype, shape, stype, file: joinBytes(chunks) };
}

function readConfig({ body }: IncomingObject): [string, unknown][] {
  const narrow = (value: unknown) =>
    typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return decodeFromServer(ValueRecord, body, 'its configuration').items.map(({ key, value }) => {
    const given = Object.values(value).find((field) => field !== undefined);
    return [key, typeof given === 'object' && 'list' in given ? given.list.map(narrow) : narrow(given)];
  });
}

/** Follows the ids from the message down, so that each object is vouched for by the hash of its parent. */
export async function readInstruction(
  messageId: string,
  pull: (id: string) => Promise<Uint8Array>,
  maxBytes: number,
): Promise<Instruction> {
  let bytesLeft = maxBytes;
  const load: Load = async (id, ...types) => {
    if (id === undefined) throw damaged(`it lacks its ${types[0]}`);
    const bytes = await pull(id);
    bytesLeft -= Math.max(bytes.length, LEAST_OBJECT_BYTES);
    if (bytesLeft < 0) throw oversized(`it exceeds the ${maxBytes} bytes of 'maxMessageBytes'`);
    const object = await openObject(id, bytes);
    if (!types.includes(object.type)) throw damaged(`it has '${excerpt(object.type)}' in place of '${types[0]}'`);
    return object;
  };

  const dictionary = await load((await load(messageId, 'Message')).childIds[0], 'RecordDict');
  const records = await mapInLanes(readReferences(dictionary), async ([key, id]) => ({
    key,
    object: await load(id, 'ArrayRecord', 'ConfigRecord', 'MetricRecord'),
  }));
  const ofType = (type: string) => records.filter(({ object }) => object.type === type);
  const [weights, ...others] = ofType('ArrayRecord');
  if (weights === undefined || others.length > 0)
    throw misfit(`The server's message must have one ArrayRecord, but it has ${ofType('ArrayRecord').length}.`);
  if (/^(fit|evaluate)ins\.parameters$/.test(weights.key)) throw olderStrategy();
  const config = Object.fromEntries(ofType('ConfigRecord').flatMap(({ object }) => readConfig(object)));
  const arrays = await mapInLanes(
    readReferences(weights.object),
    async ([name, id]) => [name, await readArray(id, load)] as const,
  );
  return { key: weights.key, arrays: new Map(arrays), config: config as RoundConfig };
}

function writeReferences(type: string, members: readonly (readonly [string, OutgoingObject])[]) {
  const pairs = members.map(([name, { id }]) => `${JSON.stringify(name)}: "${id}"`);
  return makeObject(
    type,
    `{${pairs.join(', ')}}`,
    members.map(([, object]) => object),
  );
}

async function writeArray({ file, ...description }: FlowerArray): Promise<OutgoingObject> {
  const chunks: OutgoingObject[] = [];
  for (let start = 0; start < file.length; start += CHUNK_BYTES)
    chunks.push(await makeObject('ArrayChunk', file.subarray(start, start + CHUNK_BYTES)));
  const ids = [...new Set(chunks.map(({ id }) => id))];
  const order = chunks.map(({ id }) => ids.indexOf(id));
  return makeObject('Array', JSON.stringify({ ...description, arraychunk_ids: order }), chunks);
}

function writeMetrics(metrics: Metrics): Promise<OutgoingObject> {
  const items = Object.entries(metrics).map(([key, number]) => ({
    key,
    value: (Number.isSafeInteger(number) ? { signed: BigInt(number) } : { double: number }) as RecordValue,
  }));
  return makeObject('MetricRecord', ValueRecord.encode({ items }));
}

/** Returns the RecordDict. */
export async function writeReply({ weights, metrics }: Reply): Promise<OutgoingObject> {
  const records: [string, OutgoingObject][] = [];
  if (weights) {
    const arrays = await mapInLanes(
      [...weights.arrays],
      async ([name, array]) => [name, await writeArray(array)] as const,
    );
    records.push([weights.key, await writeReferences('ArrayRecord', arrays)]);
  }
  return writeReferences('RecordDict', [...records, ['metrics', await writeMetrics(metrics)]]);
}
