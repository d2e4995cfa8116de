// Each kernel against the CPU's, around the edges of its tiles.
import { Tensor } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { floats, ints, randomFloats, randomIndices, seededRandom } from '../support/index.ts';
import { comparisonsOn, constant } from './cases.ts';
import { gpuPage } from './remote.ts';

const gpu = gpuPage();
const random = seededRandom(5);
const noise = (...dims) => randomFloats(random, dims);
const { expectSameOnBoth, expectSameGradients } = comparisonsOn(gpu, noise);

describe('element-wise work', () => {
  const special = [
    Number.NaN,
    Infinity,
    -Infinity,
    0,
    1,
    -1,
    0.5,
    -2.5,
    3.5,
    1e-6,
    -1e-3,
    0.99,
    1.001,
    30,
    -45,
    100,
    -100,
  ];
  const values = floats([...special, ...randomFloats(random, [47], -9, 9).data]);

  test('functions of one float, special values included', () =>
    expectSameOnBoth(
      [
        ...'Neg Abs Floor Ceil Round Sign Relu Sqrt Reciprocal Exp Log Tanh Sigmoid Erf Softplus Elu Sin Cos Tan'.split(
          ' ',
        ),
        ...'Sinh Cosh Asin Acos Atan Asinh Acosh Atanh Gelu HardSigmoid IsNaN IsInf'.split(' '),
      ]
        .map((op) => [op, [values]])
        .concat([['Gelu', [values], { approximate: 'tanh' }]]),
      1e-6,
    ));

  test('functions of two floats', () => {
    const [column, row] = [floats(special, [special.length, 1]), floats([...special, 2, -3, 7])];
    const ops = 'Add Sub Mul Div Pow Min Max Equal Less LessOrEqual'.split(' ');
    return expectSameOnBoth(
      [...ops.map((op) => [op, [column, row]]), ['Mod', [column, row], { fmod: 1 }]],
      1e-30,
      5e-5,
    );
  });

  test.each(['int64', 'uint64', 'int32', 'uint16', 'int8'])('arithmetic on %s is exact', (type) => {
    const numbers = [0n, 1n, -1n, 2n, 7n, -13n, 33n, 64n, 2n ** 31n, 2n ** 32n + 5n, -(2n ** 40n) - 3n, 2n ** 63n - 1n];
    const data = type.endsWith('64') ? numbers : numbers.map((number) => Number(BigInt.asIntN(32, number)));
    const [column, row] = [new Tensor(type, data, [data.length, 1]), new Tensor(type, data)];
    const ops = 'Add Sub Mul Div Mod Pow Min Max Equal Less LessOrEqual BitwiseAnd BitwiseOr BitwiseXor'.split(' ');
    const shifts = type.startsWith('u')
      ? ['LEFT', 'RIGHT'].map((direction) => ['BitShift', [column, row], { direction }])
      : [];
    return expectSameOnBoth([
      ...ops.map((op) => [op, [column, row]]),
      ...shifts,
      ['Abs', [row]],
      ['Cast', [row], { to: 1 }],
    ]);
  });

  test('casts round and wrap alike, and narrow results leave their neighbours alone', () => {
    const wide = floats([...values.data, 65520, 1e10, -3e9, 1e30, 6e-8, 449, 2049], [71]);
    const through = (to, back) => ['Cast', [['Cast', [wide], { to }]], { to: back }];
    const direct = [2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13].flatMap((to) =>
      [wide, values].map((x) => ['Cast', [x], { to }]),
    );
    const stored = [
      [
        'Cast',
        [
          new Tensor(
            'float64',
            Array.from(wide.data, (x) => x * 1.1),
          ),
        ],
        { to: 1 },
      ],
    ];
    const narrow = [...[16, 17, 18, 19, 20].map((to) => through(to, 1)), through(21, 6), through(22, 6)];
    return expectSameOnBoth([...direct, ...stored, ...narrow], 0, 0);
  });

  test('strided reads and writes', () =>
    expectSameOnBoth([
      ...[1, 127, 129, 508, 516].map((size) => ['Add', [noise(size), noise(1)]]),
      ['Transpose', [noise(4, 6, 8)], { perm: [2, 0, 1] }],
      ['Slice', [noise(5, 12), ...[[-1], [-99], [1], [-1]].map((list) => constant(ints(list)))]],
      ['Pad', [noise(3, 8), constant(ints([1, 3, 2, 1]))]],
      [
        'Concat',
        [
          ['Less', [noise(3, 5), noise(5)]],
          ['Less', [noise(3, 8), noise(8)]],
        ],
        { axis: 1 },
      ],
    ]));

  test('random numbers are the same', () =>
    expectSameOnBoth([['RandomUniformLike', [noise(3, 44)], { seed: { float: 7 } }]], 0, 0));
});

describe('reductions', () => {
  const reduce = (op, x, axis) => [op, [x, constant(ints([axis]))]];

  test('of rows', () =>
    expectSameOnBoth(
      [2, 9, 16, 65, 1024, 1031].flatMap((length) => [
        reduce('ReduceSum', noise(length < 100 ? 129 : 3, length), 1),
        reduce('ReduceMax', noise(5, length), 1),
      ]),
      1e-4,
    ));

  test('of columns, of everything, and of other types', () =>
    expectSameOnBoth(
      [
        ...[
          [2, 3, 5],
          [3, 130, 4],
          [1, 67, 36],
          [2, 9, 131],
        ].map((dims) => reduce('ReduceSum', noise(...dims), 1)),
        reduce('ReduceSum', noise(40000), 0),
        reduce('ReduceSum', noise(4096, 12), 0),
        reduce('ReduceProd', noise(6, 7), 0),
        reduce('ReduceMin', floats([1, Number.NaN, 3, Infinity, -Infinity, 0], [3, 2]), 0),
        ...['ReduceSum', 'ReduceMin', 'ReduceMax'].map((op) => reduce(op, randomIndices(random, [3, 70], 2 ** 40), 1)),
        reduce('ReduceMax', ['Less', [noise(9, 3), noise(3)]], 1),
      ],
      5e-4,
    ));

  test.each([
    ['softmax', (x) => ['Softmax', [x]]],
    ['layer normalisation', (x) => ['LayerNormalization', [x, constant(noise(x.dims[1])), constant(noise(x.dims[1]))]]],
  ])('a %s is one dispatch', async (_, make) => {
    for (const dims of [
      [70, 12],
      [3, 1027],
    ]) {
      expect((await gpu.traffic(() => expectSameOnBoth([make(noise(...dims))]))).dispatches).toBe(1);
    }
  });

  test('give the same without subgroups', async () => {
    await gpu.useFeatures([]);
    const x = noise(5, 1031);
    await expectSameOnBoth([reduce('ReduceSum', x, 1), reduce('ReduceMax', x, 1), ['Softmax', [x]]], 1e-4);
  });

  test('a dispatch with many comparisons compiles', () =>
    expectSameOnBoth([
      ['MaxPool', [noise(1, 1, 5, 5)], { kernel_shape: [2, 2], strides: [2, 2], storage_order: 1 }, 2],
    ]));

  test('steps that read other rows are not fused with them', () => {
    const sums = reduce('ReduceSum', noise(200, 200), 1);
    return expectSameOnBoth([['Sub', [noise(200, 200), ['Transpose', [sums]]]]], 1e-4);
  });
});

describe('indexing', () => {
  test('gathers rows and elements of each width', () =>
    expectSameOnBoth([
      ['Gather', [noise(9, 8), randomIndices(random, [70], 9)]],
      ['Gather', [noise(2, 9, 3), ints([-1, 0, 4])], { axis: 1 }],
      ['Gather', [randomIndices(random, [9], 2 ** 50), randomIndices(random, [130], 9)]],
      ['Gather', [new Tensor('uint8', [5, 6, 7]), randomIndices(random, [11], 3)]],
    ]));

  test.each([1, 2, 1023, 1025, 4100])('%i rows are scattered in the same order as on the CPU, bit for bit', (count) => {
    const scatter = (reduction) => [
      'ScatterND',
      [noise(13, 3), randomIndices(random, [count, 1], 12), noise(count, 3)],
      { reduction },
    ];
    return expectSameOnBoth((count === 1025 ? ['add', 'mul', 'max', 'none'] : ['add']).map(scatter), 1e-30, 0);
  });

  test('the top k keep the order of equal values', () => {
    const coarse = (...dims) =>
      floats(
        noise(...dims).data.map((x) => (x > 0.99 ? Number.NaN : Math.round(9 * x))),
        dims,
      );
    const top = (x, k, largest) => ['TopK', [x, constant(ints([k]))], { largest }, 2];
    return expectSameOnBoth([
      top(coarse(3, 7), 7, 1),
      top(coarse(2, 1100), 40, 0),
      top(randomIndices(random, [2, 33], 2 ** 40), 3, 1),
      ['ArgMax', [coarse(130, 10)], { axis: 1 }],
      ['ArgMin', [coarse(2, 1030)], { axis: 1 }],
    ]);
  });
});

describe('images', () => {
  test.each([
    [{ kernel_shape: [2, 2], strides: [2, 2] }],
    [{ kernel_shape: [3, 2], strides: [2, 1], pads: [1, 1, 1, 0], dilations: [1, 2] }],
  ])('max pooling %j and its gradient, with ties', (attributes) => {
    const tied = floats(
      noise(2, 5, 7, 6).data.map((x) => Math.round(2 * x)),
      [2, 5, 7, 6],
    );
    return expectSameGradients(['MaxPool', [['Add', [constant(tied), floats([1], [])]]], attributes]);
  });

  test("Winograd's transforms", async () => {
    const channels = 385;
    const image = ['Mul', [noise(1, channels, 16, 16), constant(noise(1, channels, 16, 16))]];
    const item = [
      'Conv',
      [image, constant(randomFloats(random, [384, channels, 3, 3], -0.1, 0.1))],
      { pads: [1, 1, 1, 1] },
    ];
    expect(await expectSameGradients(item)).toContain('winograd');
  });
});
