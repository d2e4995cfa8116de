import type { Feeds, TrainingSession } from 'gradlet';

function softmax(scores: readonly number[]): number[] {
  const highest = scores.reduce((most, score) => Math.max(most, score));
  const powers = scores.map((score) => Math.exp(score - highest));
  const total = powers.reduce((sum, power) => sum + power);
  return powers.map((power) => power / total);
}

/** For each example, the model's probability of each class. */
export async function predictChances(session: TrainingSession, feeds: Feeds): Promise<number[][]> {
  const [scores] = Object.values(await session.predict(feeds));
  const { data = [], dims: [rows = 0] = [] } = scores ?? {};
  const classes = data.length / rows;
  return Array.from({ length: rows }, (_, row) =>
    softmax(Array.from(data.slice(row * classes, (row + 1) * classes) as Float32Array)),
  );
}

export const likeliest = (chances: readonly number[]): number =>
  chances.reduce((best, chance, index) => (chance > (chances[best] as number) ? index : best), 0);
