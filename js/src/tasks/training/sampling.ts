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

/** Takes `share` of each stratum that has `least` items or more: at least one, and never all. Order is kept. */
export function holdOut<Item>(
  items: readonly Item[],
  share: number,
  least: number,
  seed: number,
  stratumOf: (item: Item) => unknown,
): Split<Item> {
  const random = seededRandom(seed);
  const held = new Set<number>();
  for (const rows of groupBy(items.keys(), (row) => stratumOf(items[row] as Item)).values()) {
    if (share === 0 || rows.length < least) continue;
    const count = Math.min(rows.length - 1, Math.max(1, Math.round(share * rows.length)));
    for (const row of shuffled(rows, random).slice(0, count)) held.add(row);
  }
  return { training: items.filter((_, row) => !held.has(row)), validation: items.filter((_, row) => held.has(row)) };
}
