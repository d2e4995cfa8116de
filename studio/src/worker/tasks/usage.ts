// The few lines that use a shipped model. They hold none of the user's examples.
import type { Files, Task } from 'gradlet/tasks';
import { isCategory, type Schema } from '../../../../js/src/tasks/tables/schema.ts';
import { inputNameOf } from '../../../../js/src/tasks/tables/shipped.ts';
import { type NamedFile, RUN_FILES } from '../../common/files.ts';
import type { Course } from './course.ts';

const QUESTIONS: Partial<Record<Task, [question: string, call: string]>> = {
  'text-classification': ['A text to sort.', 'await model(question)'],
  'text-generation': [
    'Hello!',
    "(await model([{ role: 'user', content: question }], { max_new_tokens: 100 }))[0].generated_text.at(-1).content",
  ],
};

const pipelineUsage = (task: Task, [question, call]: [string, string]): string => `\
// npm install @huggingface/transformers
import { pipeline } from '@huggingface/transformers';

const model = await pipeline('${task}', import.meta.dirname);
const question = process.argv[2] ?? '${question}';
console.log(${call});
`;

/** transformers.js would drop the transparency, and cannot read a grey picture that has any. */
const PICTURE_USAGE = `\
// npm install @huggingface/transformers sharp
import { pipeline } from '@huggingface/transformers';
import sharp from 'sharp';

const model = await pipeline('image-classification', import.meta.dirname);
// The model learned with white behind whatever is transparent.
const picture = sharp(process.argv[2] ?? 'photo.jpg').rotate().flatten({ background: 'white' });
console.log(await model(new Blob([await picture.png().toBuffer()])));
`;

function tableUsage({ features }: Schema, hasClasses: boolean): string {
  const cells = features.map((feature) => {
    const tensor = isCategory(feature)
      ? `'string', [${JSON.stringify(feature.categories[0])}]`
      : `'float32', [${Number(feature.mean.toPrecision(3))}]`;
    return `  ${JSON.stringify(inputNameOf(feature))}: new Tensor(${tensor}, [1, 1]),`;
  });
  const answer = hasClasses
    ? `const { id2label } = JSON.parse(readFileSync(\`\${import.meta.dirname}/config.json\`));
console.log(Array.from(outputs.probabilities.data, (score, at) => ({ label: id2label[at], score })));`
    : 'console.log(outputs.prediction.data[0]);';
  return `\
// npm install onnxruntime-node
${hasClasses ? "import { readFileSync } from 'node:fs';\n" : ''}\
import { InferenceSession, Tensor } from 'onnxruntime-node';

const session = await InferenceSession.create(\`\${import.meta.dirname}/onnx/model.onnx\`);
// A missing number is NaN, and a missing category is ''.
const outputs = await session.run({
${cells.join('\n')}
});
${answer}
`;
}

export async function usageOf({ task }: Course, files: Files): Promise<NamedFile> {
  const { table, id2label } = JSON.parse(await (files['config.json'] as Blob).text());
  const question = QUESTIONS[task];
  const code =
    task === 'image-classification'
      ? PICTURE_USAGE
      : question
        ? pipelineUsage(task, question)
        : tableUsage(table, Boolean(id2label));
  return { path: RUN_FILES.usage, blob: new Blob([code]) };
}
