// How version 0.1.0 numbered classes, held rows out and shuffled them. Its checkpoints can only go on in this order.
import type { Order } from './column.ts';

export const releasedOrder: Order = new Intl.Collator('en', { numeric: true }).compare;

export function releasedShuffle<Item>(items: readonly Item[], seed: number): Item[] {
  const order = [...items];
  let state = seed;
  for (let index = order.length - 1; index > 0; index--) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const other = Math.floor((state / 2 ** 32) * (index + 1));
    [order[index], order[other]] = [order[other] as Item, order[index] as Item];
  }
  return order;
}

export function releasedSplit<Item>(items: readonly Item[], percent: number): { training: Item[]; heldOut: Item[] } {
  const order = releasedShuffle(items, 0);
  const count = Math.min(Math.ceil((order.length * percent) / 100), order.length - 1);
  return { heldOut: order.slice(0, count), training: order.slice(count) };
}
