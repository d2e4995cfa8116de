// The row in which a spreadsheet sums up the others. A model would learn it as one more example, far from the rest.
import { mapRows, rowError, type Table } from '../data/table.js';
import { isMissing, isNumeric, toNumber } from './numbers.js';

const TOTAL = /^\s*((grand )?totals?|totale|totaal|sum|summe|summa|suma|somme|gesamt|итого|合計|合计|总计)[\s:]*$/i;
/** The cells above a total may have been rounded. */
const ROUNDING = 0.01;
/** In fewer rows, the last may be the sum of the others by chance. */
const LEAST_ROWS_IF_UNNAMED = 10;

function endsInSum(table: Table, column: number, tolerance: number): boolean {
  return (['.', ','] as const).some((mark) => {
    const numbers = mapRows(table, (row) => toNumber(table.cell(row, column), mark) || 0);
    const last = numbers.pop() as number;
    const sum = numbers.reduce((total, number) => total + number, 0);
    const addsUp = numbers.filter(Boolean).length > 1;
    return addsUp && Math.abs(sum - last) < tolerance * Math.abs(last);
  });
}

/** A row that is called a total needs one column of sums. Any other must have nothing but exact sums. */
export function refuseTotals(table: Table): void {
  const last = table.length - 1;
  const cells = table.columns.map((_, column) => table.cell(last, column));
  const amounts = [...cells.keys()].filter((column) => !isMissing(cells[column]) && isNumeric(cells[column]));
  const isTotal = cells.some((cell) => typeof cell === 'string' && TOTAL.test(cell))
    ? amounts.some((column) => endsInSum(table, column, ROUNDING))
    : last >= LEAST_ROWS_IF_UNNAMED && amounts.length > 1 && amounts.every((column) => endsInSum(table, column, 1e-9));
  if (isTotal) throw rowError(table.placeOf(last), 'the numbers are the totals of the rows above. Remove that row');
}
