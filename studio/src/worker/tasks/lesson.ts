// A project's examples in the form that a Trainer takes.
import type { Columns, Message, Task } from 'gradlet/tasks';
import { listIn, tidyName } from '../../../../js/src/tasks/data/labels.ts';
import type { Advice, Question, Review } from '../../common/messages.ts';
import { counted, quoted } from '../../common/words.ts';
import { HISTORY, historyOf, inputOf, labelOf, pictureOf } from '../../project/project.ts';
import type { Example, Recipe, TryOut } from '../../project/schema.ts';
import { type Holdings, note, stop, warning } from '../coach.ts';
import type { Identified } from '../copies.ts';

const ENOUGH_CHATS = 30;

export interface Item extends Identified {
  example: Example;
  /** The target of a regression. */
  value?: number;
}

export interface Lesson {
  task: Task;
  items: Item[];
  repeatsByChance?: boolean;
  advice: Advice[];
  /** The names of an example's cells. */
  header: readonly string[];
  recordOf(item: Item): object;
  /** An example's input in words. */
  describe(item: Item): string;
  tryOut: TryOut;
  columns?: Columns;
  table?: Review['table'];
}

/** What `predict` takes for something that the user tries. */
export function trainerInput(tryOut: TryOut | undefined, question: Question): unknown {
  if (tryOut?.type !== 'fields') return question;
  return Object.fromEntries(
    tryOut.fields.map(({ name, type }, at) => {
      const cell = (question as readonly string[])[at] ?? '';
      return [name, type === 'number' ? (cell === '' ? null : Number(cell)) : cell];
    }),
  );
}

function itemsOf(
  examples: readonly Example[],
  identityOf: (example: Example) => string,
  tidy = tidyName,
): Pick<Lesson, 'items' | 'advice'> {
  const isWhole = (example: Example): boolean => Boolean(inputOf(example).trim() && labelOf(example).trim());
  const ids = examples.filter((example) => !isWhole(example)).map(({ id }) => id);
  const text = `${counted(ids.length, 'example lacks', 'examples lack')} a text, a class or an answer, and will not be used.`;
  return {
    items: examples.filter(isWhole).map((example) => ({
      id: example.id,
      example,
      identity: identityOf(example),
      label: tidy(labelOf(example)),
      isTest: example.isTest,
    })),
    advice: ids.length > 0 ? [warning(text, { ids, offersRemoval: true })] : [],
  };
}

/** A Trainer would take a class such as `['a', 'b']` for several. */
export function adviseOnLists(items: readonly Item[]): Advice[] {
  const list = items.find(({ label }) => label.startsWith('[') && listIn(label))?.label;
  return list ? [stop(`${quoted(list)} is a list of classes, but here each example has one class. Rename it.`)] : [];
}

const plain = (text: string): string => text.trim().toLowerCase().replace(/\s+/g, ' ');
const describe = ({ example }: Item): string => inputOf(example);

export function picturesLesson({ examples, blobs }: Holdings): Lesson {
  const { items, advice } = itemsOf(examples, ({ picture }) => picture?.hash ?? '');
  if (2 * items.filter(({ example }) => inputOf(example).startsWith('camera-')).length > items.length)
    advice.push(
      note(
        'Camera pictures from one sitting look alike, which flatters the score. Vary the light, the distance and the background.',
      ),
    );
  const recordOf = ({ example, label }: Item) => ({ image: pictureOf(example, blobs), label });
  return {
    task: 'image-classification',
    items,
    advice,
    header: ['picture', 'class'],
    recordOf,
    describe,
    tryOut: { type: 'picture' },
  };
}

export function textsLesson({ examples }: Holdings): Lesson {
  return {
    task: 'text-classification',
    ...itemsOf(examples, (example) => plain(inputOf(example))),
    header: ['text', 'class'],
    recordOf: ({ example, label }) => ({ text: inputOf(example), label }),
    describe,
    tryOut: { type: 'text' },
  };
}

export function chatLesson({ examples }: Holdings): Lesson {
  const { items, advice } = itemsOf(
    examples,
    (example) => plain(`${example.cells[HISTORY] ?? ''}${inputOf(example)}`),
    String,
  );
  if (items.length === 0) advice.push(stop('Add some questions, each with the answer that you would like.'));
  else if (items.length < ENOUGH_CHATS)
    advice.push(warning(`A chat model changes little with fewer than ${ENOUGH_CHATS} examples. More will help a lot.`));
  function recordOf({ example, label }: Item): { messages: Message[] } {
    return {
      messages: [
        ...historyOf(example),
        { role: 'user', content: inputOf(example) },
        { role: 'assistant', content: label },
      ],
    };
  }
  return {
    task: 'text-generation',
    items,
    advice,
    header: ['question', 'answer'],
    recordOf,
    describe,
    tryOut: { type: 'chat' },
  };
}

export type LessonMaker = (holdings: Holdings, recipe: Recipe) => Lesson;
