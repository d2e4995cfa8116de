import type { ComponentChildren } from 'preact';
import { counted, shortened } from '../../common/words.ts';
import { Scroller } from '../parts/layout.tsx';

const [MOST_COLUMNS, MOST_LETTERS] = [40, 120];

interface GridProps {
  label: string;
  columns: readonly string[];
  rows: readonly (readonly string[])[];
  /** What stands before the row of an index. */
  lead?(row: number): ComponentChildren;
}

/** A few rows of a table, cut to a size that can be read. */
export function Grid({ label, columns, rows, lead }: GridProps) {
  const shown = [...columns.keys()].slice(0, MOST_COLUMNS);
  return (
    <Scroller label={label}>
      <table class="grid">
        {columns.length > MOST_COLUMNS && (
          <caption>And {counted(columns.length - MOST_COLUMNS, 'more column')}.</caption>
        )}
        <thead>
          <tr>
            {lead && <td />}
            {shown.map((column) => (
              <th key={column} scope="col">
                {shortened(columns[column] ?? '', MOST_LETTERS)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={cells}>
              {lead && <td class="lead">{lead(row)}</td>}
              {shown.map((column) => (
                <td key={column}>{shortened(cells[column] ?? '', MOST_LETTERS)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}
