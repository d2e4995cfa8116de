// Headings, dialogs, and lists that are too long or wide to show at once.
import type { ComponentChildren } from 'preact';
import { useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

interface Parent {
  children: ComponentChildren;
}

/** It takes the focus, so that the keyboard and a screen reader follow a change of screen. */
export function Title({ level = 2, children }: Parent & { level?: 1 | 2 }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    if (scrollY > 0) scrollTo(0, 0);
    heading.current?.focus({ preventScroll: true });
  }, []);
  const Heading = `h${level}` as const;
  return (
    <Heading ref={heading} tabIndex={-1} class="title">
      {children}
    </Heading>
  );
}

export function Dialog({ title, onClose, children }: Parent & { title: string; onClose(): void }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement as HTMLElement | null];
    element?.showModal();
    return () => queueMicrotask(() => opener?.focus());
  }, [dialog]);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <div class="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

export function Scroller({ label, children }: Parent & { label: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard can scroll only what has the focus.
    <section class="scroller" aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

interface PagesProps<Item> {
  items: readonly Item[];
  size: number;
  /** In the plural. */
  noun: string;
  /** The page of this index is turned to when it changes. */
  turnTo?: number;
  children(shown: readonly Item[]): ComponentChildren;
}

export function Pages<Item>({ items, size, noun, turnTo, children }: PagesProps<Item>) {
  const [wanted, setPage] = useState(0);
  useEffect(() => {
    if (turnTo !== undefined) setPage(Math.floor(turnTo / size));
  }, [turnTo, size]);
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.min(wanted, last);
  const shown = items.slice(page * size, (page + 1) * size);
  const [from, to, all] = [page * size + 1, page * size + shown.length, items.length].map((count) =>
    count.toLocaleString('en'),
  );
  return (
    <>
      {children(shown)}
      {last > 0 && (
        <div class="row pager">
          <button type="button" aria-label={`Earlier ${noun}`} onClick={() => setPage(page === 0 ? last : page - 1)}>
            ‹
          </button>
          <span class="faint">
            {from}–{to} of {all} {noun}
          </span>
          <button type="button" aria-label={`Later ${noun}`} onClick={() => setPage(page === last ? 0 : page + 1)}>
            ›
          </button>
        </div>
      )}
    </>
  );
}
