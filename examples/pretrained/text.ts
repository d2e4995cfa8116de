// Tells the topic of a short text. Run it with ./dev example text.
import { Trainer } from 'gradlet/tasks';
import { labelledFortunes } from './fortunes.ts';
import { data, device, examplesOfClass, fitOptions, save } from './setup.ts';

const trainer = await Trainer.create('text-classification', undefined, { device });
const { validation } = await trainer.fit(
  labelledFortunes(data, ['computers', 'politics', 'science', 'food', 'love'], examplesOfClass),
  fitOptions,
);
console.log('Accuracy on held-out texts:', validation?.accuracy);
console.log(await trainer.predict('My compiler has a bug.', { topK: 2 }));
await save(trainer);
