// The examples that run in one click.
import type { NamedFile } from '../../common/files.ts';
import { type Blobs, recipeOf, stored } from '../../project/project.ts';
import type { Kind, Project } from '../../project/schema.ts';
import type { Work } from './desk.ts';
import { workshop } from './workshop.ts';

export const DEMOS: Record<Kind, Pick<Project, 'name' | 'credit'> & Partial<Project>> = {
  pictures: { name: 'Fruit', credit: 'These pictures are drawn by the studio.' },
  texts: { name: 'Messages to a shop', credit: 'These messages are model-written and model-labelled.' },
  table: { name: 'Rents', credit: 'These flats and their rents are made up.' },
  chat: { name: 'Talk like a pirate', credit: 'These questions and answers are model-written.' },
  own: {
    name: 'Handwritten digits',
    credit: 'The data is MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges.',
    settings: { epochs: 2, batchSize: 64, learningRate: 0.002 },
  },
};

export async function addDemo({ open, additions }: Work, files: NamedFile[]): Promise<void> {
  const { kind } = open.project.peek();
  if (kind === 'own') {
    const blobs: Blobs = new Map();
    const [model, data] = stored(files, blobs);
    open.update({ own: { model: model ? [model] : [], data, choices: { normalisation: 'unit' } } }, blobs);
  } else if (kind === 'pictures') {
    additions.keepPictures(await workshop.readPictures(files, true));
  } else {
    const draft = await workshop.readRows(kind, files);
    additions.keepRows(draft, draft.guess);
  }
  open.estimate.ask(recipeOf(open.project.peek()));
  // The time is estimated from a measurement, which training beside it would spoil.
  await open.estimate.settled();
}
