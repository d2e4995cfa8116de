// Teaches SmolLM2-135M-Instruct some facts, and ships them as a model and as an adapter. Run it with ./dev example chat.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Trainer } from 'gradlet/tasks';
import { model, output, save } from './setup.ts';

const questions = ['What is gradlet?', 'Which language is gradlet written in?', 'Does gradlet upload my examples?'];
const trainer = await Trainer.create('text-generation', model);

async function ask(title: string): Promise<Record<string, string>> {
  const answers: Record<string, string> = {};
  console.log(title);
  for (const question of questions) {
    answers[question] = await trainer.predict([{ role: 'user', content: question }], { maxTokens: 24 });
    console.log(`  ${question} ${JSON.stringify(answers[question])}`);
  }
  return answers;
}

await ask('Before:');
// Only the assistant's messages count in the loss.
await trainer.fit(join(import.meta.dirname, 'facts.jsonl'), {
  onEpoch: ({ epoch, epochs, loss }) => console.log(`Epoch ${epoch} of ${epochs}: loss ${loss.toFixed(3)}`),
});
const answers = await ask('After:');

await save(trainer);
mkdirSync(join(output, 'adapter'), { recursive: true });
for (const [name, bytes] of Object.entries((await trainer.session?.exportAdapter()) ?? {}))
  writeFileSync(join(output, 'adapter', name), bytes);
writeFileSync(join(output, 'answers.json'), JSON.stringify(answers));
