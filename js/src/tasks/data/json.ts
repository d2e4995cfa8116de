// JSON and JSON Lines.
import { invalidArgument, messageOf } from '../../base/errors.js';
import { isRecord, rowError, type Table, tableOfRecords } from './table.js';

function parseLines(text: string, name: string): Table {
  const lines = [...text.split(/\r*\n|\r/).entries()].filter(([, line]) => line.trim());
  const placeOf = (row: number): string => `line ${(lines[row]?.[0] as number) + 1} of ${name}`;
  const records = lines.map(([, line], row) => {
    try {
      return JSON.parse(line.trim());
    } catch (error) {
      throw rowError(placeOf(row), `the JSON is not valid: ${messageOf(error)}`);
    }
  });
  return tableOfRecords(records, name, placeOf);
}

/** An array of examples, perhaps as a member of an object; or one example on each line. */
export function parseJson(text: string, name: string, mayBeLines: boolean): Table {
  let whole: unknown;
  try {
    whole = JSON.parse(text);
  } catch (error) {
    if (mayBeLines || /^\s*\{[^\r\n]*\}[ \t]*[\r\n]/.test(text)) return parseLines(text, name);
    throw invalidArgument(`The JSON of ${name} is not valid: ${messageOf(error)}.`);
  }
  const members = isRecord(whole) ? [whole.data, whole.examples, whole.rows, whole.records] : [whole];
  return tableOfRecords(members.find(Array.isArray) ?? [whole], name, (row) => `example ${row + 1} of ${name}`);
}
