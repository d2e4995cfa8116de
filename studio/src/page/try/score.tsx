// How a model did on the examples that it never saw.
import { amount, counted, percent } from '../../common/words.ts';
import type { Score } from '../../project/schema.ts';
import { Scroller } from '../parts/layout.tsx';
import { Message } from '../parts/messages.tsx';

const ENOUGH_TO_TRUST = 30;

const MEASURES: Record<Score['measure'], { phrase(value: number): string; meaning: string }> = {
  accuracy: { phrase: (value) => `${percent(value)} right`, meaning: '' },
  error: { phrase: (value) => `off by ${amount(value)}`, meaning: 'That is the average miss, so lower is better.' },
  perplexity: {
    phrase: (value) => `perplexity ${amount(value)}`,
    meaning: 'Perplexity is how much your answers surprise it, so lower is better.',
  },
  loss: { phrase: (value) => `loss ${amount(value)}`, meaning: 'Lower is better.' },
};

export const scoreText = ({ measure, value }: Pick<Score, 'measure' | 'value'>): string =>
  MEASURES[measure].phrase(value);

function Matrix({ labels, counts, isCut }: NonNullable<Score['matrix']>) {
  const cellsOf = (row: readonly number[], truth: number) => {
    const total = row.reduce((sum, count) => sum + count, 0) || 1;
    return row.map((count, at) => (
      <td
        key={labels[at]}
        class={at === truth ? 'right' : undefined}
        style={{ '--strength': `${40 * Math.sqrt(count / total)}%` }}
      >
        {count}
      </td>
    ));
  };
  const heading = (label: string | undefined, scope: 'row' | 'col') => (
    <th key={label} scope={scope} title={label}>
      <span>{label}</span>
    </th>
  );
  return (
    <>
      <p class="faint">
        Each row is a true class, and each column is what the model said.
        {isCut && ` These are the ${labels.length} classes in the most mistakes.`}
      </p>
      <Scroller label="Confusion matrix">
        <table class="matrix">
          <thead>
            <tr>
              <td />
              {labels.map((label) => heading(label, 'col'))}
            </tr>
          </thead>
          <tbody>
            {counts.map((row, at) => (
              <tr key={labels[at]}>
                {heading(labels[at], 'row')}
                {cellsOf(row, at)}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
    </>
  );
}

export function ScoreCard({ score }: { score: Score }) {
  const { measure, value, count, baseline, matrix } = score;
  const isNoBetter = baseline && (measure === 'accuracy' ? value <= baseline.value : value >= baseline.value);
  return (
    <section class="card stack" aria-label="Score">
      <h3>On {counted(count, 'example')} that it never saw</h3>
      <dl class="figures score">
        <div>
          <dt>Your model</dt>
          <dd>{scoreText(score)}</dd>
        </div>
        {baseline && (
          <div>
            <dt>{baseline.name}</dt>
            <dd>{scoreText({ measure, value: baseline.value })}</dd>
          </div>
        )}
      </dl>
      {MEASURES[measure].meaning && <p class="faint">{MEASURES[measure].meaning}</p>}
      {isNoBetter && (
        <Message
          level="warning"
          text="The model has learned nothing of use yet. Add more examples, and check their answers."
        />
      )}
      {count < ENOUGH_TO_TRUST && (
        <Message level="note" text="With so few examples in the test, this score is rough." />
      )}
      {matrix && <Matrix {...matrix} />}
    </section>
  );
}
