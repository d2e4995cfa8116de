// Tells rows that are equal by chance from rows that were copied.

const FEW_COMBINATIONS = 20;
const ROWS_FOR_A_COMBINATION = 5;

/**
 * Whether the columns allow so few different rows that most must repeat. It goes by the chance that two rows agree in
 * each column, which copying rows does not change, and in which a rare value counts for little.
 */
export function hasFewCombinations(columns: Iterable<readonly unknown[]>): boolean {
  let combinations = 1;
  for (const values of columns) {
    const counts = new Map<unknown, number>();
    for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
    combinations /= [...counts.values()].reduce((chance, count) => chance + (count / values.length) ** 2, 0);
    if (combinations > Math.max(FEW_COMBINATIONS, values.length / ROWS_FOR_A_COMBINATION)) return false;
  }
  return true;
}
