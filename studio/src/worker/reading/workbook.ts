// The fullest sheet of an Excel workbook as CSV, so that a title above the header is found by the same rule in both.
import Papa from 'papaparse';
import readSheets from 'read-excel-file/universal';
import { baseName, type NamedFile } from '../../common/files.ts';
import { Problem } from '../../common/problems.ts';
import { bytesOf, entriesOf, MOST_UNPACKED } from '../../common/unzip.ts';
import { quoted } from '../../common/words.ts';
import { cellText, requireRoom } from './cells.ts';

const columnNumber = (letters: string): number =>
  [...letters].reduce((number, letter) => 26 * number + letter.charCodeAt(0) - 64, 0);

/** The library fills in every cell up to the farthest one, however few of them the file holds. */
async function requireSmallSheets(file: NamedFile): Promise<void> {
  for (const entry of await entriesOf(file, MOST_UNPACKED)) {
    if (!/worksheets\/[^/]*\.xml$/.test(entry.path)) continue;
    const xml = new TextDecoder().decode(await bytesOf(entry));
    let [rows, columns] = [0, 0];
    for (const [, letters = '', row, isEmpty] of xml.matchAll(/\sr=["']([A-Z]*)(\d+)["'][^<>/]*(\/?)>/g)) {
      if (!isEmpty) [rows, columns] = [Math.max(rows, Number(row)), Math.max(columns, columnNumber(letters))];
    }
    requireRoom(rows, columns, file.path);
  }
}

/** A number with three decimals gets a fourth, since in a CSV file its point could also part thousands. */
const unmistakable = (cell: unknown): string =>
  typeof cell === 'number' ? String(cell).replace(/\.\d{3}$/, '$&0') : cellText(cell);

export async function sheetAsCsv(file: NamedFile): Promise<{ blob: Blob; notes: string[] }> {
  try {
    await requireSmallSheets(file);
    const sheets = (await readSheets(file.blob))
      .map((sheet) => ({ ...sheet, size: sheet.data.flat().filter((cell) => cell !== null).length }))
      .filter(({ size }) => size > 0);
    const { sheet = '', data = [] } = sheets.sort((a, b) => b.size - a.size)[0] ?? {};
    const notes = sheets.length > 1 ? [`They are from the fullest sheet, ${quoted(sheet)}.`] : [];
    return { blob: new Blob([Papa.unparse(data.map((cells) => cells.map(unmistakable)))]), notes };
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem(
      `${quoted(baseName(file.path))} is damaged or has a password. Open it in Excel, and save it as CSV.`,
    );
  }
}
