// Tells the topic of a short text. Run it with ./dev example text.
import { Trainer } from 'gradlet/tasks';
import { labelledFortunes } from './fortunes.ts';
import { data, onEpoch, save } from './setup.ts';

const trainer = await Trainer.create('text-classification');
const { validation } = await trainer.fit(
  labelledFortunes(data, ['computers', 'politics', 'science', 'food', 'love'], 100),
  { onEpoch },
);
console.log('Accuracy on held-out texts:', validation?.accuracy);
console.log(await trainer.predict('My compiler has a bug.', { topK: 2 }));
await save(trainer);
