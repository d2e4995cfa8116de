// Seeded shuffling, batching and held-out shares.

export type Random = () => number;

/** Mulberry32. */
export function seededRandom(seed: number): Random {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    const once = Math.imul(state ^ (state >>> 15), state | 1);
    const twice = once ^ (once + Math.imul(once ^ (once >>> 7), once | 61));
    return ((twice ^ (twice >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** 64 bits that tell examples apart. Pages that are not secure have no `crypto.subtle`. */
export function hashOf(values: ArrayLike<number>): string {
  let [low, high] = [values.length, 0x41c6ce57];
  for (let index = 0; index < values.length; index++) {
    const value = values[index] as number;
    low = Math.imul(low ^ (low >>> 15) ^ value, 0x9e3779b1);
    high = Math.imul((high ^ (high >>> 13)) + value + low, 0x5f356495);
  }
  return `${(low >>> 0).toString(36)}-${(high >>> 0).toString(36)}`;
}

export function shuffled<Item>(items: readonly Item[], random: Random): Item[] {
  const result = [...items];
  for (let last = result.length - 1; last > 0; last--) {
    const other = Math.floor(random() * (last + 1));
    [result[last], result[other]] = [result[other] as Item, result[last] as Item];
  }
  return result;
}

export const chunks = <Item>(items: readonly Item[], size: number): Item[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, index) => items.slice(index * size, (index + 1) * size));

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}

/** Shuffled batches whose items are of about one length, so that little of them is padding. */
export function batchesByLength<Item>(
  items: readonly Item[],
  size: number,
  lengthOf: (item: Item) => number,
  random: Random,
): Item[][] {
  const pools = chunks(shuffled(items, random), 16 * size);
  const sorted = pools.flatMap((pool) => pool.sort((a, b) => lengthOf(a) - lengthOf(b)));
  return shuffled(chunks(sorted, size), random);
}

export interface Split<Item> {
  training: Item[];
  validation: Item[];
}

export interface HoldingOut<Item> {
  /** A stratum with fewer items keeps them all for training. */
  least: number;
  seed: number;
  stratumOf?: (item: Item) => unknown;
  /**
   * Items are then chosen by a hash of this, and not by the seed. So copies stay on one side, and after an edit of the
   * data nearly the same items are held out.
   */
  identityOf?: (item: Item) => string;
}

function inOrderOfHash<Key>(keys: readonly Key[]): Key[] {
  const encoder = new TextEncoder();
  const ranked = keys.map((key) => ({ key, rank: hashOf(encoder.encode(String(key))) }));
  return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ key }) => key);
}

/** Takes `share` of each stratum: at least one item, and never all. Order is kept. */
export function holdOut<Item>(
  items: readonly Item[],
  share: number,
  { least, seed, stratumOf = () => 0, identityOf }: HoldingOut<Item>,
): Split<Item> {
  const random = seededRandom(seed);
  const keyOf = (row: number): string | number => identityOf?.(items[row] as Item) ?? row;
  const held = new Set<string | number>();
  for (const rows of groupBy(items.keys(), (row) => stratumOf(items[row] as Item)).values()) {
    const keys = [...new Set(rows.map(keyOf))];
    if (share === 0 || keys.length < least) continue;
    const count = Math.min(keys.length - 1, Math.max(1, Math.round(share * keys.length)));
    for (const key of (identityOf ? inOrderOfHash(keys) : shuffled(keys, random)).slice(0, count)) held.add(key);
  }
  const onSide = (isHeld: boolean): Item[] => items.filter((_, row) => held.has(keyOf(row)) === isHeld);
  return { training: onSide(false), validation: onSide(true) };
}
