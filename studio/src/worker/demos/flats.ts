// A made-up table of flats and their rents.
import { seededRandom } from '../../../../js/src/tasks/training/sampling.ts';
import { csvFile } from '../../common/csv.ts';
import type { NamedFile } from '../../common/files.ts';

const ROWS = 500;
const RENTS_BY_AREA = Object.entries({ 'Old town': 19, Harbour: 16, 'University quarter': 14, Suburbs: 10 });

export function flats(): NamedFile {
  const random = seededRandom(2);
  const below = (limit: number): number => Math.floor(limit * random());
  const rows = Array.from({ length: ROWS }, () => {
    const [district, rate] = RENTS_BY_AREA[below(RENTS_BY_AREA.length)] as [string, number];
    const rooms = 1 + below(5);
    const [area, year, hasBalcony] = [12 + 18 * rooms + below(25), 1950 + below(75), random() < 0.4];
    const rent = (150 + rate * area * (1 + (year - 1990) / 400) + (hasBalcony ? 70 : 0)) * (0.94 + 0.12 * random());
    return [district, area, rooms, year, hasBalcony ? 'yes' : 'no', 5 * Math.round(rent / 5)];
  });
  return { path: 'flats.csv', blob: csvFile(['District', 'Square metres', 'Rooms', 'Built', 'Balcony', 'Rent'], rows) };
}
