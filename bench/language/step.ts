// One LoRA step on a language model, in terms that a page and Node share.
import type { TrainingSession } from 'gradlet';

type Library = typeof import('gradlet');

export const OPTIONS = { loss: 'causalLanguageModel', lora: { rank: 8, targets: ['q_proj', 'v_proj'] } } as const;

/** Spread over the vocabulary. bench/language/peft_step.py takes the same. */
export const tokenAt = (position: number): number => 1 + ((position * 7919) % 40000);

export function feedsOf({ Tensor }: Library, length: number): Parameters<TrainingSession['step']>[0] {
  const row = (at: (position: number) => number): InstanceType<typeof Tensor> =>
    new Tensor(
      'int64',
      BigInt64Array.from({ length }, (_, position) => BigInt(at(position))),
      [1, length],
    );
  return { input_ids: row(tokenAt), attention_mask: row(() => 1), labels: row(tokenAt) };
}
