// The files that a run of a user's own model leaves.
import type { TrainingSession } from 'gradlet';
import { asNamedFiles, type NamedFile, RUN_FILES } from '../../common/files.ts';
import type { Score } from '../../project/schema.ts';
import { ABOUT_FILE, type About } from './about.ts';

const USAGE = `\
// npm install onnxruntime-node
import { readFileSync } from 'node:fs';
import { InferenceSession, Tensor } from 'onnxruntime-node';

const { inputs, output } = JSON.parse(readFileSync(\`\${import.meta.dirname}/${ABOUT_FILE}\`));
const session = await InferenceSession.create(\`\${import.meta.dirname}/model.onnx\`);
const feeds = {};
for (const { name, type, shape } of inputs) {
  // Put your example in place of the zeros. Where an input has a "scaling", feed (value - mean) / deviation.
  feeds[name] = new Tensor(type, new Array(shape.reduce((a, b) => a * b)).fill(0), shape);
}
console.log(output.meaning, (await session.run(feeds))[output.name].data, output.classes ?? '');
`;

export async function shippedFiles(session: TrainingSession, about: About, score?: Score): Promise<NamedFile[]> {
  const test = score && { [score.measure]: score.value, examples: score.count };
  return [
    ...asNamedFiles(await session.exportFiles()),
    { path: ABOUT_FILE, blob: new Blob([`${JSON.stringify({ ...about, test }, null, 2)}\n`]) },
    { path: RUN_FILES.usage, blob: new Blob([USAGE]) },
  ];
}

export const checkpointFile = async (session: TrainingSession): Promise<NamedFile> => ({
  path: RUN_FILES.checkpoint,
  blob: new Blob([await session.saveCheckpoint()]),
});
