import { useRef, useState } from 'preact/hooks';
import { Latest } from '../state/latest.ts';

/** One for the life of a component, which does the `work` of its newest rendering. */
export function useLatest<Request, Result>(work: (request: Request) => Promise<Result>): Latest<Request, Result> {
  const newest = useRef(work);
  newest.current = work;
  return useState(() => new Latest((request: Request) => newest.current(request)))[0];
}
