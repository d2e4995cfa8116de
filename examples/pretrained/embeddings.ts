// Moves the embeddings of texts on one topic closer together. Run it with ./dev example embeddings.
import { Trainer } from 'gradlet/tasks';
import { labelledFortunes } from './fortunes.ts';
import { data, onEpoch, save } from './setup.ts';

const texts = labelledFortunes(data, ['computers', 'politics', 'science', 'food', 'love', 'work'], 60);
const [training, validation] = [texts.filter((_, at) => at % 3 > 0), texts.filter((_, at) => at % 3 === 0)];
const trainer = await Trainer.create('feature-extraction');
console.log('Before:', await trainer.evaluate(validation));
await trainer.fit(training, { validation, onEpoch });
console.log('After:', await trainer.evaluate(validation));
await save(trainer);
