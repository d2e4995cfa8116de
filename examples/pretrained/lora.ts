// Teaches distilgpt2 the style of sayings, with low-rank adapters. Run it with ./dev example lora.
import { Trainer } from 'gradlet/tasks';
import { readFortunes } from './fortunes.ts';
import { data, model, onEpoch, save } from './setup.ts';

const texts = readFortunes(data, 'platitudes').map((text) => ({ text }));
const [training, validation] = [texts.filter((_, at) => at % 2 > 0), texts.filter((_, at) => at % 10 === 0)];
const trainer = await Trainer.create('text-generation', model);
console.log('Before:', await trainer.evaluate(validation));
console.log('After:', (await trainer.fit(training, { validation, onEpoch })).validation);
process.stdout.write('You will');
for await (const piece of trainer.stream('You will', { maxTokens: 20 })) process.stdout.write(piece);
console.log();
await save(trainer);
