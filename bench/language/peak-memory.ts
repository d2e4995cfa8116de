// Takes one LoRA step in a process that loads nothing else, and prints its peak memory.
// Usage: node bench/language/peak-memory.ts MODEL_FILE TOKENS
import * as gradlet from 'gradlet';
import { feedsOf, OPTIONS } from './step.ts';

const [path = '', length] = process.argv.slice(2);
gradlet.env.wasm.numThreads = 1;
const session = await gradlet.TrainingSession.fromModel(path, OPTIONS);
const start = performance.now();
await session.step(feedsOf(gradlet, Number(length)));
const seconds = (performance.now() - start) / 1e3;
console.log(`${Math.round((process.resourceUsage().maxRSS * 1024) / 1e6)} MB, ${seconds.toFixed(1)} s`);
