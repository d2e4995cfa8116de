// A lesson with its split and all advice on it.
import { heldOutPercent } from '../../project/project.ts';
import type { Recipe } from '../../project/schema.ts';
import type { Holdings } from '../coach.ts';
import { type Split, splitItems } from '../split.ts';
import {
  adviseOnLists,
  chatLesson,
  type Item,
  type Lesson,
  type LessonMaker,
  picturesLesson,
  textsLesson,
} from './lesson.ts';
import { tableLesson } from './table-lesson.ts';

export type Course = Lesson & Split<Item>;

const MAKERS: Record<string, LessonMaker> = {
  pictures: picturesLesson,
  texts: textsLesson,
  table: tableLesson,
  chat: chatLesson,
};
/** A chat model takes about a second for each example. */
const [MOST_HELD_OUT, MOST_HELD_OUT_CHATS] = [2000, 24];

export function courseOf(holdings: Holdings, recipe: Recipe): Course {
  const lesson = (MAKERS[recipe.kind] as LessonMaker)(holdings, recipe);
  const isByClass = lesson.task.endsWith('classification');
  const most = recipe.kind === 'chat' ? MOST_HELD_OUT_CHATS : MOST_HELD_OUT;
  const split = splitItems(lesson.items, {
    share: heldOutPercent(recipe) / 100,
    most,
    isByClass,
    repeatsByChance: lesson.repeatsByChance,
  });
  const own = [...lesson.advice, ...(isByClass ? adviseOnLists(lesson.items) : [])];
  const isStopped = own.some(({ level }) => level === 'stop');
  return { ...lesson, ...split, advice: isStopped ? own : [...own, ...split.advice] };
}
