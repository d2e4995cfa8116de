// Asks the chat example's model its questions in transformers.js. Usage: node chat-in-transformers.ts FOLDER
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { loadTransformers } from '../../tools/peer.ts';

// An application would import this from its own packages.
const { pipeline } = loadTransformers();
const folder = resolve(process.argv[2] ?? '');
const chat = await pipeline('text-generation', folder);

console.log('In transformers.js:');
for (const [content, expected] of Object.entries(JSON.parse(readFileSync(join(folder, 'answers.json'), 'utf8')))) {
  const [{ generated_text }] = await chat([{ role: 'user', content }], { max_new_tokens: 24 });
  const answer: string = generated_text.at(-1).content;
  console.log(`  ${content} ${JSON.stringify(answer)}`);
  if (answer !== expected) throw new Error(`gradlet answered ${JSON.stringify(expected)}.`);
}
