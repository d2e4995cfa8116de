// The kinds of project, as the page names and draws them.
import type { Kind } from '../../project/schema.ts';

interface Description {
  title: string;
  about: string;
  /** The name of a new project. */
  name: string;
  /** An SVG path in a square of 24. */
  icon: string;
}

export const KINDS: Record<Kind, Description> = {
  pictures: {
    title: 'Sort pictures',
    about: 'Tell things apart in photos, or through your camera.',
    name: 'My pictures',
    icon: 'M3 5h18v14H3zM3 16l5-5 4 4 3-3 6 5M15.5 8.5h.01',
  },
  texts: {
    title: 'Sort texts',
    about: 'Give messages, reviews or notes their topic or tone.',
    name: 'My texts',
    icon: 'M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6',
  },
  table: {
    title: 'Predict a column',
    about: 'Foretell a number or a class from the rest of a table’s row.',
    name: 'My table',
    icon: 'M3 5h18v14H3zM3 10h18M3 14.5h18M9 5v14M15 5v14',
  },
  chat: {
    title: 'Tune a chat model',
    about: 'Teach a small assistant your answers and your style.',
    name: 'My chat model',
    icon: 'M4 5h16v11H11l-4 4v-4H4zM8 9h8M8 12.5h5',
  },
  own: {
    title: 'I have my own model',
    about: 'Train an ONNX file, or ONNX Runtime’s training artifacts, on pictures or NumPy arrays.',
    name: 'My model',
    icon: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  },
};

export function KindIcon({ kind }: { kind: Kind }) {
  return (
    <svg class={`icon ${kind}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={KINDS[kind].icon} />
    </svg>
  );
}
