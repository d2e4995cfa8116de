// The folder that a trainer ships: the model, its config and its card.
import { jsonFile } from '../data/files.js';
import type { Files, Metrics } from '../types.js';
import type { Config, Notes, Pretrained } from './pretrained.js';

/** Labels and column names are the user's text, and must not become Markdown or HTML. */
export const literal = (text: string): string =>
  text.replace(/[^\p{L}\p{N} ]/gu, (sign) => (/[!-~]/.test(sign) ? `\\${sign}` : sign));

/** Only the numbers, since the rest grows with the square of the classes. */
export const summaryOf = (metrics: Metrics | undefined): Metrics | undefined =>
  metrics &&
  (Object.fromEntries(Object.entries(metrics).filter(([, value]) => typeof value === 'number')) as unknown as Metrics);

export function modelCard(
  { task, baseModel, validation }: Notes,
  library: string,
  usage: string,
  labels: readonly string[],
): Blob {
  const header = [
    `library_name: ${library}`,
    `pipeline_tag: ${task}`,
    ...(baseModel ? [`base_model: ${JSON.stringify(baseModel)}`] : []),
  ];
  const scores = Object.entries(validation ?? {}).map(
    ([name, value]) => `| ${name} | ${Number(value).toPrecision(4)} |`,
  );
  const sections = [
    ['---', ...header, 'tags: [gradlet, onnx]', '---'].join('\n'),
    `# A model for ${task}`,
    `Trained with gradlet${baseModel ? ` from ${literal(baseModel)}, whose licence applies to it too` : ''}.`,
    `## Use\n\n${usage}`,
    labels.length > 0 && `## Labels\n\n${labels.map((label) => `- ${literal(label)}`).join('\n')}`,
    scores.length > 0 && `## On held-out examples\n\n| Measure | Value |\n|---|--:|\n${scores.join('\n')}`,
  ];
  return new Blob([`${sections.filter(Boolean).join('\n\n')}\n`], { type: 'text/markdown' });
}

export const labelConfig = (labels: readonly string[]): Config => ({
  id2label: Object.fromEntries(labels.entries()),
  label2id: Object.fromEntries(labels.map((label, index) => [label, index])),
});

/** `onnx` has the model's files by name, and `call` is what the card passes to the pipeline. */
export function pipelineFiles(model: Pretrained, onnx: Files, own: Notes, call: string, config: Config = {}): Files {
  const notes: Notes = {
    ...own,
    baseModel: model.config.gradlet?.baseModel ?? model.repository.hubId,
    validation: summaryOf(own.validation),
  };
  const { device_config: _, ...settings }: Record<string, unknown> = model.config['transformers.js_config'] ?? {};
  const code = [
    "import { pipeline } from '@huggingface/transformers';",
    '',
    `const run = await pipeline('${notes.task}', 'path/to/this-folder');`,
    `console.log(await run(${call}));`,
  ];
  return {
    'config.json': jsonFile({
      ...model.config,
      ...config,
      // Without a dtype here, a browser would ask for the quantized file and Node for the plain one.
      'transformers.js_config': {
        ...settings,
        dtype: model.dtype,
        use_external_data_format: Object.keys(onnx).length - 1,
      },
      gradlet: notes,
    }),
    ...Object.fromEntries(Object.entries(onnx).map(([name, file]) => [`onnx/${name}`, file])),
    'README.md': modelCard(
      notes,
      'transformers.js',
      ['```js', ...code, '```'].join('\n'),
      Object.values(config.id2label ?? {}),
    ),
  };
}
