// Each case is an expression of PyTorch beside the same in gradlet/nn. Both read the inputs below by name.
import { Tensor } from 'gradlet';
import { nn } from 'gradlet/nn';
import { floats, ints, randomFloats, seededRandom } from '../support/index.ts';

const random = seededRandom(3);
const bools = (values, dims) => new Tensor('bool', values, dims);
/** A name stands for the size that it has in `SIZES`. */
const SIZES = { batch: 3, time: 5, other: 2 };
const drawn = (dims, low = -2, high = 2) => [
  dims,
  randomFloats(
    random,
    dims.map((dim) => SIZES[dim] ?? dim),
    low,
    high,
  ),
];

/** The declared dims and the value of each input. */
export const INPUTS = {
  x: drawn(['batch', 4]),
  y: drawn(['batch', 4]),
  row: drawn([4], 0.5, 2),
  matrix: drawn([4, 6]),
  chance: drawn(['batch', 4], 0.05, 0.95),
  onlyZeros: [['batch', 4], floats(new Float32Array(12), [3, 4])],
  sparse: [['batch', 4], floats([0, 1, 0, 0, 0.5, 0, 0.5, 0, 0.1, 0.2, 0.3, 0.4], [3, 4])],
  signal: drawn(['batch', 4, 9]),
  varying: drawn(['batch', 4, 'time']),
  image: drawn(['batch', 4, 6, 8]),
  tokens: drawn(['batch', 'time', 8]),
  memory: drawn(['batch', 'other', 8]),
  steps: drawn(['time', 'batch', 8]),
  hidden: drawn([4, 'batch', 6]),
  cell: drawn([4, 'batch', 6]),
  bias: drawn(['time', 'time']),
  headBias: drawn([6, 'time', 'time']),
  labels: [['batch'], ints([2, 0, 3])],
  partial: [['batch'], ints([2, -100, 3])],
  ids: [['batch', 'time'], ints([1, 0, 2, 3, 1, 0, 0, 2, 3, 3, 1, 2, 0, 1, 1], [3, 5])],
  padded: [['batch', 'time'], bools([0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1], [3, 5])],
  pixels: [['batch', 4], new Tensor('uint8', [0, 9, 255, 30, 1, 2, 3, 4, 200, 100, 50, 25], [3, 4])],
};

const twice = (layer, x) => layer(layer(x).tanh());

// biome-ignore format: one line for each case
const LAYERS = {
  'nn.Linear(4, 5)(x)': ({ x }) => nn.linear(4, 5)(x),
  'nn.Linear(4, 1, False)(x)': ({ x }) => nn.linear(4, 1, false)(x),
  'nn.Linear(8, 3)(tokens)': ({ tokens }) => nn.linear(8, 3)(tokens),
  'nn.Linear(4, 2)(row)': ({ row }) => nn.linear(4, 2)(row),
  '(lambda f: f(f(x).tanh()))(nn.Linear(4, 4))': ({ x }) => twice(nn.linear(4, 4), x),
  'nn.Embedding(4, 3)(ids)': ({ ids }) => nn.embedding(4, 3)(ids),
  'nn.Embedding(4, 3, padding_idx=-1)(ids)': ({ ids }) => nn.embedding(4, 3, { paddingIdx: -1 })(ids),
  '(lambda e: e(ids) @ e.weight.T)(nn.Embedding(4, 3))': ({ ids }) => ((e) => e(ids).matmul(e.weight.T))(nn.embedding(4, 3)),

  'nn.Conv1d(4, 6, 3)(signal)': ({ signal }) => nn.conv1d(4, 6, 3)(signal),
  'nn.Conv1d(4, 6, 3, 2, 2, 2, 2, False)(varying)': ({ varying }) => nn.conv1d(4, 6, 3, 2, 2, 2, 2, false)(varying),
  'nn.Conv2d(4, 5, kernel_size=(3, 2), stride=(2, 1), padding=(1, 0))(image)': ({ image }) => nn.conv2d(4, 5, { kernelSize: [3, 2], stride: [2, 1], padding: [1, 0] })(image),
  "nn.Conv2d(4, 4, (4, 3), padding='same', dilation=(1, 2), groups=4)(image)": ({ image }) => nn.conv2d(4, 4, [4, 3], { padding: 'same', dilation: [1, 2], groups: 4 })(image),
  'nn.ConvTranspose1d(4, 3, 3, 2)(varying)': ({ varying }) => nn.convTranspose1d(4, 3, 3, 2)(varying),
  'nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2, True, (1, 2))(image)': ({ image }) => nn.convTranspose2d(4, 6, 3, 2, 1, 1, 2, true, [1, 2])(image),
  'nn.MaxPool1d(2)(varying)': ({ varying }) => nn.maxPool1d(2)(varying),
  'nn.MaxPool2d(3, 2, 1, ceil_mode=True)(image)': ({ image }) => nn.maxPool2d(3, 2, 1, { ceilMode: true })(image),
  'F.max_pool2d(image, 2, dilation=2)': ({ image }) => nn.maxPool2d(image, 2, { dilation: 2 }),
  'nn.AvgPool1d(3, 2, 1, False, False)(signal)': ({ signal }) => nn.avgPool1d(3, 2, 1, false, false)(signal),
  'nn.AvgPool2d(2)(image)': ({ image }) => nn.avgPool2d(2)(image),
  'nn.AvgPool2d(3, padding=1)(image)': ({ image }) => nn.avgPool2d(3, { padding: 1 })(image),
  'nn.AdaptiveAvgPool1d(1)(varying)': ({ varying }) => nn.adaptiveAvgPool1d(1)(varying),
  'nn.AdaptiveAvgPool2d((2, 4))(image)': ({ image }) => nn.adaptiveAvgPool2d([2, 4])(image),
  'nn.Flatten()(image), nn.Flatten(0, 1)(tokens)': ({ image, tokens }) => [nn.flatten()(image), nn.flatten(0, 1)(tokens)],

  'nn.BatchNorm1d(4)(x)': ({ x }) => nn.batchNorm1d(4)(x),
  'nn.BatchNorm1d(4, affine=False)(varying)': ({ varying }) => nn.batchNorm1d(4, { affine: false })(varying),
  'nn.BatchNorm2d(4, 1e-2, 0.3)(image)': ({ image }) => nn.batchNorm2d(4, 1e-2, 0.3)(image),
  '(lambda f: f(f(signal).tanh()))(nn.BatchNorm1d(4))': ({ signal }) => twice(nn.batchNorm1d(4), signal),
  'nn.LayerNorm(8)(tokens)': ({ tokens }) => nn.layerNorm(8)(tokens),
  'nn.LayerNorm([6, 8], 1e-2, bias=False)(image)': ({ image }) => nn.layerNorm([6, 8], 1e-2, { bias: false })(image),
  'nn.LayerNorm(4, elementwise_affine=False)(x)': ({ x }) => nn.layerNorm(4, { elementwiseAffine: false })(x),
  'nn.GroupNorm(2, 4)(image)': ({ image }) => nn.groupNorm(2, 4)(image),
  'nn.GroupNorm(4, 4, 1e-2, False)(varying)': ({ varying }) => nn.groupNorm(4, 4, 1e-2, false)(varying),
  '(x - torch.tensor([1, 0, 3, -4])) / torch.tensor([2, 1, 1, 0.5])': ({ x }) => nn.standardize([1, 0, 3, -4], Float32Array.of(2, 0, 1, 0.5))(x),
  '(image - torch.arange(4).view(4, 1, 1)) / 2': ({ image }) => nn.standardize([0, 1, 2, 3], 2, { dim: 1 })(image),

  'nn.LSTM(8, 6)(steps)': ({ steps }) => nn.lstm(8, 6)(steps),
  'nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True)(tokens, (hidden, cell))': ({ tokens, hidden, cell }) => nn.lstm(8, 6, 2, { batchFirst: true, bidirectional: true })(tokens, [hidden, cell]),
  'nn.GRU(8, 6, bias=False)(steps)': ({ steps }) => nn.gru(8, 6, { bias: false })(steps),
  'nn.GRU(8, 6, 2, True, True, 0, True)(tokens, hidden)': ({ tokens, hidden }) => nn.gru(8, 6, 2, true, true, 0, true)(tokens, hidden),

  'nn.MultiheadAttention(8, 2)(steps, steps, steps)': ({ steps }) => nn.multiheadAttention(8, 2)(steps, steps, steps),
  'nn.MultiheadAttention(8, 4, bias=False, batch_first=True)(tokens, memory, memory.sin(), average_attn_weights=False)': ({ tokens, memory }) => nn.multiheadAttention(8, 4, { bias: false, batchFirst: true })(tokens, memory, memory.sin(), { averageAttnWeights: false }),
  'nn.MultiheadAttention(8, 2, batch_first=True)(tokens, tokens, tokens, padded, attn_mask=torch.ones(5, 5).triu(1).bool())': ({ tokens, padded }) => nn.multiheadAttention(8, 2, { batchFirst: true })(tokens, tokens, tokens, padded, { attnMask: nn.ones('time', 'time').triu(1).bool() }),
  'nn.MultiheadAttention(8, 2)(steps, steps, steps, attn_mask=headBias)': ({ steps, headBias }) => nn.multiheadAttention(8, 2)(steps, { attnMask: headBias }),
  'F.scaled_dot_product_attention(tokens, tokens.sin(), tokens.cos(), is_causal=True)': ({ tokens }) => nn.scaledDotProductAttention(tokens, tokens.sin(), tokens.cos(), { isCausal: true }),
  'F.scaled_dot_product_attention(tokens, tokens, tokens, ~padded[:, None], scale=0.3)': ({ tokens, padded }) => nn.scaledDotProductAttention(tokens, tokens, tokens, padded.logicalNot().unsqueeze(1), { scale: 0.3 }),
  'nn.TransformerEncoderLayer(8, 2, 12, 0)(steps, bias)': ({ steps, bias }) => nn.transformerEncoderLayer(8, 2, 12, 0)(steps, bias),
  "nn.TransformerEncoderLayer(8, 2, 12, 0, 'gelu', 1e-3, True, True)(tokens, torch.ones(5, 5).triu(1).bool(), padded, True)": ({ tokens, padded }) => nn.transformerEncoderLayer(8, 2, 12, 0, 'gelu', 1e-3, true, true)(tokens, null, padded, true),

  'F.relu(x), F.relu6(4 * x), x.sigmoid(), x.tanh(), F.silu(x), F.mish(x)': ({ x }) => [nn.relu(x), nn.relu6(x.mul(4)), nn.sigmoid(x), nn.tanh()(x), nn.silu(x), nn.mish(x)],
  'F.softplus(30 * x), F.logsigmoid(30 * x), F.selu(x), F.hardswish(2 * x), nn.Identity()(x)': ({ x }) => [nn.softplus(x.mul(30)), nn.logSigmoid(x.mul(30)), nn.selu(x), nn.hardswish(x.mul(2)), nn.identity()(x)],
  "F.gelu(x), nn.GELU('tanh')(x), F.leaky_relu(x), nn.LeakyReLU(1)(x), F.elu(x, 2)": ({ x }) => [nn.gelu(x), nn.gelu('tanh')(x), nn.leakyRelu(x), nn.leakyRelu(1)(x), nn.elu(x, 2)],
  'nn.Softmax(dim=1)(signal), F.log_softmax(signal, -1)': ({ signal }) => [nn.softmax({ dim: 1 })(signal), nn.logSoftmax(signal, -1)],
};

// biome-ignore format: one line for each case
const LOSSES = Object.fromEntries(['mean', 'sum', 'none'].flatMap((reduction) => Object.entries({
  'F.cross_entropy(x, partial, %)': ({ x, partial }) => nn.crossEntropy(x, partial, { reduction }),
  'F.cross_entropy(varying, ids, row.detach(), ignore_index=1, %)': ({ varying, ids, row }) => nn.crossEntropy(varying, ids, row.detach(), { ignoreIndex: 1, reduction }),
  'F.cross_entropy(x, partial, torch.tensor([1., 2, 3, 4]), label_smoothing=0.2, %)': ({ x, partial }) => nn.crossEntropy(x, partial, { weight: [1, 2, 3, 4], labelSmoothing: 0.2, reduction }),
  'nn.CrossEntropyLoss(%)(x, chance)': ({ x, chance }) => nn.crossEntropyLoss({ reduction })(x, chance),
  'F.cross_entropy(x, chance, row.detach(), label_smoothing=0.1, %)': ({ x, chance, row }) => nn.crossEntropy(x, chance, row.detach(), { labelSmoothing: 0.1, reduction }),
  'F.nll_loss(x, partial, row.detach(), %)': ({ x, partial, row }) => nn.nllLoss(x, partial, row.detach(), { reduction }),
  'F.mse_loss(x, y, %), F.l1_loss(x, y, %)': ({ x, y }) => [nn.mseLoss(x, y, { reduction }), nn.l1Loss(x, y, reduction)],
  'F.huber_loss(x, y, delta=0.7, %), F.smooth_l1_loss(x, y, beta=2, %)': ({ x, y }) => [nn.huberLoss(x, y, { delta: 0.7, reduction }), nn.smoothL1Loss(x, y, { beta: 2, reduction })],
  'F.binary_cross_entropy(chance, sparse, row.detach(), %)': ({ chance, sparse, row }) => nn.binaryCrossEntropy(chance, sparse, row.detach(), { reduction }),
  'F.binary_cross_entropy_with_logits(60 * x, sparse, pos_weight=row.detach(), %)': ({ x, sparse, row }) => nn.binaryCrossEntropyWithLogits(x.mul(60), sparse, { posWeight: row.detach(), reduction }),
  'F.kl_div(x, sparse.detach(), %), F.kl_div(x, y, log_target=True, %)': ({ x, y, sparse }) => [nn.klDiv(x, sparse.detach(), { reduction }), nn.klDiv(x, y, { logTarget: true, reduction })],
}).map(([expression, build]) => [expression.replaceAll('%', `reduction='${reduction}'`), build])));

// biome-ignore format: one line for each case
const FUNCTIONS = {
  "F.kl_div(x, chance, reduction='batchmean')": ({ x, chance }) => nn.klDiv(x, chance, { reduction: 'batchmean' }),
  'F.binary_cross_entropy(sparse.detach(), chance.detach())': ({ sparse, chance }) => nn.bceLoss()(sparse.detach(), chance.detach()),
  'F.cosine_similarity(x, y), F.cosine_similarity(x[:, None], y[None], dim=-1)': ({ x, y }) => [nn.cosineSimilarity(x, y), nn.cosineSimilarity(x.unsqueeze(1), y.unsqueeze(0), { dim: -1 })],
  'F.normalize(x), F.normalize(signal, 1, -1)': ({ x, signal }) => [nn.normalize(x), nn.normalize(signal, 1, -1)],
  'onlyZeros.norm(dim=1), onlyZeros.std(1), onlyZeros.clamp(0, 1), onlyZeros.abs()': ({ onlyZeros }) => [onlyZeros.norm({ dim: 1 }), onlyZeros.std(1), onlyZeros.clamp(0, 1), onlyZeros.abs()],
  'x + row, x - 2, x * y, x / row, x**2, chance**y, x.minimum(y), x.max(y), x / x.size(0)': ({ x, y, row, chance }) => [x.add(row), x.sub(2), x.mul(y), x.div(row), x.pow(2), chance.pow(y), x.minimum(y), x.max(y), x.div(x.size(0))],
  '-x, x.abs(), x.sign(), x.floor(), x.ceil(), x.round(), x.square(), x.exp(), x.sin(), x.cos(), x.erf()': ({ x }) => [x.neg(), x.abs(), x.sign(), x.floor(), x.ceil(), x.round(), x.square(), x.exp(), x.sin(), x.cos(), x.erf()],
  'F.cosine_similarity(x, y[0]), F.cosine_similarity(x[:, :1], y)': ({ x, y }) => [nn.cosineSimilarity(x, y.select(0, 0)), nn.cosineSimilarity(x.slice(1, 0, 1), y)],
  '(chance * 1e-9).log1p() * 1e9, (chance * 9).log1p(), x.narrow(0, 0, 1).squeeze(0)': ({ chance, x }) => [chance.mul(1e-9).log1p().mul(1e9), chance.mul(9).log1p(), x.narrow(0, 0, 1).squeeze(0)],
  'chance.sqrt(), chance.rsqrt(), chance.reciprocal(), chance.log(), chance.log1p()': ({ chance }) => [chance.sqrt(), chance.rsqrt(), chance.reciprocal(), chance.log(), chance.log1p()],
  'x.clamp(-1, 0.5), x.clamp(max=0), x.clamp(min=y), labels.clamp(1, 2)': ({ x, y, labels }) => [x.clamp(-1, 0.5), x.clamp({ max: 0 }), x.clamp({ min: y }), labels.clamp(1, 2)],
  'x < y, x <= 0, x > y, x >= 1, labels == 2, labels != 2, padded & (ids > 0), padded | (ids > 2)': ({ x, y, labels, padded, ids }) => [x.lt(y), x.le(0), x.gt(y), x.ge(1), labels.eq(2), labels.ne(2), padded.logicalAnd(ids.gt(0)), padded.logicalOr(ids.gt(2))],
  "torch.where(x > 0, y, 2), torch.where(x > 0, 0.5, 1), x.masked_fill(y > 0, float('-inf')).exp()": ({ x, y }) => [nn.where(x.gt(0), y, 2), nn.where(x.gt(0), 0.5, 1), x.maskedFill(y.gt(0), -Infinity).exp()],
  'labels * 2, labels / 2, labels * 0.5, pixels / 255, padded.sum(1), x * labels[:, None], x.long()': ({ x, labels, pixels, padded }) => [labels.mul(2), labels.div(2), labels.mul(0.5), pixels.div(255), padded.sum(1), x.mul(labels.unsqueeze(1)), x.long()],
  'x @ matrix, x @ row, row @ matrix, row @ row, tokens.bmm(memory.transpose(1, 2)), x.t().mm(y)': ({ x, y, row, matrix, tokens, memory }) => [x.matmul(matrix), x.matmul(row), row.matmul(matrix), row.matmul(row), tokens.bmm(memory.transpose(1, 2)), x.t().mm(y)],
  'x * x.detach(), y.detach() + x': ({ x, y }) => [x.mul(x.detach()), y.detach().add(x)],
  'tokens.sum(), tokens.sum(-1, True), tokens.mean((0, 2)), tokens.mean(dim=1, keepdim=True), x.prod(1), x.sum().sum()': ({ tokens, x }) => [tokens.sum(), tokens.sum(-1, true), tokens.mean([0, 2]), tokens.mean({ dim: 1, keepdim: true }), x.prod(1), x.sum().sum()],
  'x.max(), x.max(1), x.min(-2, keepdim=True).values, x.amax(0), x.argmax(), x.argmin(1, True)': ({ x }) => [x.max().values, x.max(1), x.min(-2, { keepdim: true }).values, x.amax(0), x.argmax(), x.argmin(1, true)],
  'tokens.var(), tokens.var(1, False), tokens.std((0, 1), correction=2, keepdim=True), x.norm(), x.norm(3, 1), x.logsumexp(1), x.cumsum(-1)': ({ tokens, x }) => [tokens.var(), tokens.var(1, false), tokens.std([0, 1], { correction: 2, keepdim: true }), x.norm(), x.norm(3, 1), x.logsumexp(1), x.cumsum(-1)],
  'tokens.reshape(-1, 8), tokens.view(3, 5, 2, 4), tokens.reshape(5, 3, -1), tokens.flatten(), tokens.unflatten(-1, (2, -1))': ({ tokens }) => [tokens.reshape(-1, 8), tokens.view([tokens.size(0), 0, 2, 4]), tokens.reshape('time', 'batch', -1), tokens.flatten(), tokens.unflatten(-1, [2, -1])],
  'tokens.flatten(0, 1).reshape(15, 2, 4).reshape(3, 5, 8), tokens.permute(2, 0, 1), x[:, None, :, None].squeeze(), x.squeeze(1)': ({ tokens, x }) => [tokens.flatten(0, 1).reshape('batch*time', 2, 4).reshape(tokens.shape), tokens.permute(2, 0, 1), x.unsqueeze(1).unsqueeze(-1).squeeze(), x.squeeze(1)],
  'row.expand(3, -1), row.expand_as(x), tokens[:, -1], tokens[:, 1:], tokens[..., 2:-1], matrix[:3], tokens.narrow(1, -2, 2)': ({ row, x, tokens, matrix }) => [row.expand('batch', -1), row.expandAs(x), tokens.select(1, -1), tokens.slice(1, 1), tokens.slice(-1, 2, -1), matrix.slice(0, 0, 'batch'), tokens.narrow(1, -2, 2)],
  'tokens.chunk(3, -1), matrix.split([1, 3]), torch.cat([x, y]), torch.cat([x, labels[:, None]], dim=1), torch.stack([x, y], -1)': ({ tokens, matrix, x, y, labels }) => [tokens.chunk(3, -1), matrix.split([1, 3]), nn.cat([x, y]), nn.cat([x, labels.unsqueeze(1)], { dim: 1 }), nn.stack([x, y], -1)],
  'x.gather(1, labels[:, None]), x.index_select(1, labels), F.one_hot(labels, 4), matrix.tril(), matrix.triu(1)': ({ x, labels, matrix }) => [x.gather(1, labels.unsqueeze(1)), x.indexSelect(1, labels), nn.oneHot(labels, 4), matrix.tril(), matrix.triu(1)],
  'x + torch.arange(4), torch.arange(3), torch.arange(7, 0, -2), torch.zeros_like(labels), torch.full((3, 2), 1.5)': ({ x, labels }) => [x.add(nn.arange(4)), nn.arange('batch'), nn.arange(7, 0, -2), nn.zerosLike(labels), nn.full(['batch', 2], 1.5)],

  "x.atan(), F.elu(x, 2), x.sum(1), x.argmax(1), torch.einsum('bi,ij->bj', x, matrix), F.pad(x, (1, 2))": ({ x, matrix }) => [nn.op('Atan', [x]), nn.op('Elu', x, { alpha: 2 }), nn.op('ReduceSum', [x, [1]], { keepdims: 0 }), nn.op('ArgMax', [x], { axis: 1, keepdims: 0 }), nn.op('Einsum', [x, matrix], { equation: 'bi,ij->bj' }), nn.op('Pad', [x, [0, 1, 0, 2]])],
  'x.topk(2), x * 3, x > y, x.reshape(2, 3, 2), x[:, labels], x.long(), x @ row': ({ x, y, row, labels }) => [nn.op('TopK', [x, [2]], {}, [{}, { type: 'int64' }]), nn.op('Mul', [x, 3]), nn.op('Greater', [x, y]), nn.op('Reshape', [x, [2, 3, 2]]), nn.op('Gather', [x, labels], { axis: 1 }), nn.op('Cast', [x], { to: 7 }), nn.op('MatMul', [x, row])],
  'F.gelu(x).mean(1), F.mish(x)': ({ x }) => [nn.op('Gelu', [x]).mean(1), nn.op('Mish', [x])],
};

export const CASES = { ...LAYERS, ...LOSSES, ...FUNCTIONS };

/** Layers that are large enough to show how their initial weights are distributed, each with an input's dims. */
export const INITIAL = {
  'nn.Linear(20, 400)': [() => nn.linear(20, 400), [1, 20]],
  'nn.Embedding(100, 30, 0)': [() => nn.embedding(100, 30, 0), { type: 'int64', dims: [1] }],
  'nn.Conv2d(8, 400, 3, groups=2)': [() => nn.conv2d(8, 400, 3, { groups: 2 }), [1, 8, 3, 3]],
  'nn.ConvTranspose1d(4, 400, 3)': [() => nn.convTranspose1d(4, 400, 3), [1, 4, 3]],
  'nn.BatchNorm1d(4)': [() => nn.batchNorm1d(4), [2, 4]],
  'nn.GroupNorm(2, 4)': [() => nn.groupNorm(2, 4), [2, 4]],
  'nn.LSTM(10, 100)': [() => nn.lstm(10, 100), [1, 1, 10]],
  'nn.GRU(10, 100)': [() => nn.gru(10, 100), [1, 1, 10]],
  'nn.TransformerEncoderLayer(128, 4, 256)': [() => nn.transformerEncoderLayer(128, 4, 256), [1, 1, 128]],
};
