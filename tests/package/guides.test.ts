// Runs the guides' code under Node, on the packed package.
import { readFileSync, writeFileSync } from 'node:fs';
import { InferenceSession } from 'gradlet';
import { expect, test } from 'vitest';
import { guideCode } from '../support/guides.ts';
import { floats, inRepository, onnxModel, randomFloats, seededRandom } from '../support/index.ts';
import { installApp, pack, run } from '../support/install.ts';

function runGuide(app, name) {
  writeFileSync(`${app}/guide.mjs`, guideCode(name));
  return run(app, process.env, 'node', 'guide.mjs');
}

test('getting started, saving and deploying', () => {
  const app = installApp(process.env, { gradlet: pack() });
  expect(runGuide(app, 'getting-started')).toMatch(/epoch 3: .* accuracy 1\n.*column 4\n/s);
  expect(runGuide(app, 'training')).toMatch(/^input float32.*\nlabels int64.*\nstopped after \d\d? epochs.*accuracy/s);
  expect(runGuide(app, 'saving')).toMatch(/^stopped.*\n5 epochs.*\n.*'runs\/best', 'runs\/latest'/);
  expect(runGuide(app, 'deploying')).toMatch(/model: 100%\n.*thread/s);
});

/** Stand-ins for the guide's downloads, with the same inputs, outputs and kinds of name. */
function writeSmallEncoder(app) {
  const words = [
    '[PAD]',
    '[UNK]',
    ...new Set(
      guideCode('fine-tuning')
        .toLowerCase()
        .match(/[a-z]+/g),
    ),
  ];
  const vocab = Object.fromEntries(words.map((word, id) => [word, id]));
  const model = { type: 'WordPiece', vocab, unk_token: '[UNK]', continuing_subword_prefix: '##' };
  const stages = {
    normalizer: { type: 'Lowercase' },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    post_processor: null,
    decoder: null,
  };
  writeFileSync(`${app}/tokenizer.json`, JSON.stringify({ added_tokens: [], model, ...stages }));
  writeFileSync(`${app}/tokenizer_config.json`, '{}');
  const [random, rows] = [seededRandom(1), { type: 'int64', dims: ['batch', 'time'] }];
  const encoder = onnxModel({
    inputs: { input_ids: rows, attention_mask: rows, token_type_ids: rows },
    outputs: { last_hidden_state: { type: 'float32', dims: ['batch', 'time', 32] } },
    initializers: {
      words: randomFloats(random, [words.length, 32]),
      types: floats(new Float32Array(64), [2, 32]),
      'onnx::MatMul_1': randomFloats(random, [32, 32]),
      'onnx::MatMul_2': randomFloats(random, [32, 32]),
    },
    nodes: [
      ['Gather', ['words', 'input_ids'], ['word']],
      ['Gather', ['types', 'token_type_ids'], ['type']],
      ['Add', ['word', 'type'], ['embedded']],
      ['MatMul', ['embedded', 'onnx::MatMul_1'], ['query'], {}, '/attention/query/MatMul'],
      ['MatMul', ['embedded', 'onnx::MatMul_2'], ['value'], {}, '/attention/value/MatMul'],
      ['Mul', ['query', 'value'], ['last_hidden_state']],
    ],
  });
  writeFileSync(`${app}/model.onnx`, encoder);
}

test('fine-tuning', async () => {
  const { dependencies } = JSON.parse(readFileSync(inRepository('package.json'), 'utf8'));
  const app = installApp(process.env, {
    gradlet: pack(),
    '@huggingface/tokenizers': dependencies['@huggingface/tokenizers'],
  });
  writeSmallEncoder(app);
  const [, first, last] = /loss from (\S+) to (\S+)/.exec(runGuide(app, 'fine-tuning'));
  expect(Number(last)).toBeLessThan(first / 2);
  expect((await InferenceSession.create(`${app}/topics.onnx`)).outputNames).toEqual(['logits']);
});
