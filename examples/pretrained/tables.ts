// Predicts a price and a class from a made-up table with categories and gaps. Run it with ./dev example tables.
import { Trainer } from 'gradlet/tasks';
import { seededRandom } from '../../tools/fixtures/batches.ts';
import { output } from './setup.ts';

const random = seededRandom(1);
const flats = Array.from({ length: 1000 }, () => {
  const [area, floor, isCentral] = [30 + 120 * random(), Math.floor(8 * random()), random() < 0.3];
  const rent = area * (isCentral ? 22 : 13) + 15 * floor + 100 * random();
  const district = isCentral ? 'centre' : 'suburb';
  return { area, floor: random() < 0.1 ? null : floor, district, rent, band: rent > 1500 ? 'dear' : 'affordable' };
});

for (const [task, target] of [
  ['tabular-regression', 'rent'],
  ['tabular-classification', 'band'],
] as const) {
  const trainer = await Trainer.create(task);
  const { validation } = await trainer.fit(flats, { columns: { target, features: ['area', 'floor', 'district'] } });
  console.log(`${task}:`, validation, await trainer.predict({ area: 80, floor: null, district: 'centre' }));
  await trainer.save(`${output}/${target}`);
}
console.log(`Saved the models in ${output}.`);
