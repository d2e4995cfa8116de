// What a fit would make of each column of a table, for a program that shows it first.
import { isBlank, mapRows, type Table } from '../data/table.js';
import type { ColumnDescription, ReadOptions, Rows } from '../types.js';
import { isMissing, readingsOf, toNumber } from './numbers.js';
import { categoryKeyOf, holdsAmounts, isRowNumber, isTooVaried } from './schema.js';

/** `columns.features` names columns to read as numbers whatever they hold. Nothing in the cells is an error. */
export function describeColumns(
  { columns, rows, delimiter }: Rows,
  { decimal, columns: named }: Pick<ReadOptions, 'decimal' | 'columns'> = {},
): ColumnDescription[] {
  const table: Table = {
    name: 'the table',
    columns,
    delimiter,
    length: rows.length,
    cell: (row, column) => rows[row]?.[column],
    placeOf: (row) => `row ${row + 1}`,
  };
  const amounts = [...columns.keys()].filter((column) => holdsAmounts(table, column));
  const asked = [...columns.keys()].filter((column) => named?.features?.includes(columns[column] as string));
  const numeric = [...new Set([...amounts, ...asked])];
  const readings = readingsOf(table, numeric, decimal);
  return columns.map((name, column): ColumnDescription => {
    const cells = mapRows(table, (row) => table.cell(row, column));
    const filled = cells.filter((cell) => !isBlank(cell));
    const reading = readings[numeric.indexOf(column)];
    const spellings = new Set(filled);
    const distinct = reading ? spellings.size : new Set([...spellings].map(categoryKeyOf)).size;
    const wordKind = filled.length === 0 || isTooVaried(distinct, filled.length) ? 'unused' : 'category';
    const kind = isRowNumber(table, column) ? 'unused' : amounts.includes(column) ? 'number' : wordKind;
    if (!reading) return { name, kind, distinct, badRows: [] };
    const badRows: number[] = [];
    const numbers = Float64Array.from(cells, (cell, row) => {
      if (isMissing(cell)) return Number.NaN;
      const number = toNumber(cell, reading.mark);
      if (number !== undefined && Number.isFinite(Math.fround(number))) return number;
      badRows.push(row);
      return Number.NaN;
    });
    return { name, kind, distinct, numbers, badRows, doubtfulRow: reading.doubtfulRow };
  });
}
