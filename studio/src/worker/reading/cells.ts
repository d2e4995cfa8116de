// The studio keeps every cell as text, and only so many of them.
import { MOST_COLUMNS } from '../../../../js/src/tasks/tables/schema.ts';
import { baseName } from '../../common/files.ts';
import { Problem } from '../../common/problems.ts';
import { counted, quoted } from '../../common/words.ts';

const [MOST_ROWS, MOST_CELLS] = [1_000_000, 20_000_000];

export function cellText(cell: unknown): string {
  if (cell instanceof Date) return Number.isNaN(cell.getTime()) ? '' : cell.toISOString().replace('T00:00:00.000Z', '');
  if (typeof cell !== 'object' || cell === null) return String(cell ?? '');
  return JSON.stringify(cell, (_, value) => (typeof value === 'bigint' ? String(value) : value));
}

export function requireRoom(rows: number, columns: number, path: string): void {
  if (rows <= MOST_ROWS && columns <= MOST_COLUMNS && rows * columns <= MOST_CELLS) return;
  const limits = `${counted(MOST_ROWS, 'row')}, ${counted(MOST_COLUMNS, 'column')} and ${counted(MOST_CELLS, 'cell')}`;
  const size = `${counted(rows, 'row')} and ${counted(columns, 'column')}`;
  throw new Problem(`${quoted(baseName(path))} has ${size}. The limits are ${limits}. Use a part of it.`);
}
