// Sorts pictures of clothes, with a new head on ResNet-18. Run it with ./dev example image.
// ./dev example scratch trains a small network from nothing instead.
import { Trainer } from 'gradlet/tasks';
import { writeFashion } from './fashion.ts';
import { data, model, onEpoch, output, save } from './setup.ts';

const photos = `${output}-photos`;
await writeFashion(data, photos, 100);
const trainer = await Trainer.create('image-classification', model || 'scratch');
await trainer.fit(photos, { onEpoch });
console.log('Accuracy on the folder test:', (await trainer.evaluate(photos)).accuracy);
await save(trainer);
