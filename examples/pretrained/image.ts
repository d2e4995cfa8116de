// Sorts pictures of clothes, with a new head on ResNet-18. Run it with ./dev example image.
// ./dev example scratch trains a small network from nothing instead.
import { Trainer } from 'gradlet/tasks';
import { writeFashion } from './fashion.ts';
import { data, device, examplesOfClass, fitOptions, model, output, save } from './setup.ts';

const photos = `${output}-photos`;
await writeFashion(data, photos, examplesOfClass);
const trainer = await Trainer.create('image-classification', model || 'scratch', { device });
await trainer.fit(photos, fitOptions);
console.log('Accuracy on the folder test:', (await trainer.evaluate(photos)).accuracy);
await save(trainer);
