// The network for a table. It takes one number for each column, and does its own scaling and encoding.
import { buildModel, nn, type Value } from '../../nn/index.js';
import { type Feature, isCategory } from './schema.js';

const WIDTH = 128;
const DROPOUT = 0.1;

/** How many classes it tells apart, or the scale of the number that it predicts. */
export type Target = { classes: number } | { mean: number; deviation: number };

const columnsOf = (x: Value, columns: readonly number[]): Value =>
  x.indexSelect(1, nn.constant([columns.length], columns.map(BigInt)));
const isGap = (x: Value): Value => nn.op('IsNaN', x, {}, { dims: x.shape });
const vector = (values: readonly number[]): Value => nn.constant([values.length], values);

/** Scaled amounts, flags for their gaps, and a flag for each category. */
function encoded(x: Value, features: readonly Feature[]): Value {
  const placed = features.map((feature, column) => ({ ...feature, column }));
  const amounts = placed.flatMap((feature) => ('mean' in feature ? feature : []));
  const gaps = amounts.filter(({ hasGaps }) => hasGaps).map(({ column }) => column);
  const flags = features.flatMap((feature, column) =>
    isCategory(feature) ? feature.categories.map((_, position) => ({ column, position })) : [],
  );
  const parts: Value[] = [];
  if (amounts.length > 0) {
    const scaled = nn.standardize(
      amounts.map(({ mean }) => mean),
      amounts.map(({ deviation }) => deviation),
    )(
      columnsOf(
        x,
        amounts.map(({ column }) => column),
      ),
    );
    parts.push(scaled.maskedFill(isGap(scaled), 0));
  }
  if (gaps.length > 0) parts.push(isGap(columnsOf(x, gaps)).float());
  if (flags.length > 0)
    parts.push(
      columnsOf(
        x,
        flags.map(({ column }) => column),
      )
        .eq(vector(flags.map(({ position }) => position)))
        .float(),
    );
  return nn.cat(parts, 1);
}

export function tableNetwork(features: readonly Feature[], target: Target, seed: number): Uint8Array {
  return buildModel(
    { features: ['batch', features.length] },
    (inputs): Record<string, Value> => {
      const x = encoded(inputs.features, features);
      const [width, outputs] = [x.size(1) as number, 'classes' in target ? target.classes : 1];
      const hidden = nn.sequential(
        nn.linear(width, WIDTH),
        nn.relu(),
        nn.dropout(DROPOUT),
        nn.linear(WIDTH, WIDTH),
        nn.relu(),
        nn.linear(WIDTH, outputs),
      );
      // The linear path learns what is simple from few rows, and carries a trend beyond their range.
      const y = hidden(x).add(x.matmul(nn.parameter([width, outputs], 0, 'linear_path')));
      return 'classes' in target
        ? { logits: y, probabilities: y.softmax(1) }
        : { prediction: y.mul(target.deviation).add(target.mean) };
    },
    { seed },
  );
}
