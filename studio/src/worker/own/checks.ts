// What the page says of a user's own model and data before they are trained.
import type { TrainingSession } from 'gradlet';
import type { Advice } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { counted, quoted } from '../../common/words.ts';
import { warning } from '../coach.ts';
import { pictureLayoutOf } from './about.ts';
import type { Column } from './column.ts';
import type { Dataset } from './dataset.ts';
import { arrangementFor, isScalable } from './feeder.ts';
import { predictRows } from './outputs.ts';
import type { Setup } from './setup.ts';

export async function requireOutputs(
  { classNames, choices }: Setup,
  { training, batchSize, isFixed }: Dataset,
  session: TrainingSession,
): Promise<void> {
  if (!classNames || choices.head !== 'none' || training.rows.length === 0) return;
  const feeds = training.batch(training.rows.slice(0, isFixed ? batchSize : 1));
  const width = Math.max(2, (await predictRows(session, feeds)).rows[0]?.length ?? 0);
  if (width < classNames.length)
    throw new Problem(
      `There are ${counted(classNames.length, 'class', 'classes')}, and the model tells only ${width} apart. In the settings, give it a new head.`,
    );
}

export function adviseOnScaling({ source, choices, inputs: [input] }: Setup): Advice[] {
  const [column] = source.inputs;
  const isUnscaled =
    choices.normalisation === 'raw' && column && input && isScalable(column, input) && pictureLayoutOf(column);
  return isUnscaled
    ? [
        warning(
          'These look like pictures, with pixels from 0 to 255. Most models want them scaled: see “Pixel values”.',
        ),
      ]
    : [];
}

/** What is done to the data beyond what the gradlet command does, which feeds arrays as they are stored. */
export function conversionsOf({ inputs, source, choices, wasOneHot }: Setup): string[] {
  const scalings = { unit: 'from 0 to 1', signed: 'from −1 to 1', imagenet: 'as for ImageNet', raw: undefined };
  const said = inputs.flatMap((input, at) => {
    const column = source.inputs[at] as Column;
    const scaling = isScalable(column, input) && scalings[choices.normalisation];
    const changes = [
      scaling && `is scaled ${scaling}`,
      arrangementFor(column, input)?.movesChannels && 'has its colours moved to the front',
      column.classNames && 'has its texts numbered in alphabetical order',
    ].filter(Boolean);
    return `${column.label} ${changes.length > 0 ? `${changes.join(' and ')} for` : 'goes as it is into'} ${quoted(input.name)}.`;
  });
  const { target, examples } = source;
  if (wasOneHot) return [...said, `${target?.label} has a 1 in the place of each row’s class.`];
  return target?.classNames && !examples
    ? [...said, `${target.label} names classes, which are numbered in alphabetical order.`]
    : said;
}
