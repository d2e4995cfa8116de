// Recomputation and work by blocks must change nothing but memory and speed. The whole forms that they are compared
// with here are held to PyTorch in the oracle suite.
#include <algorithm>
#include <cmath>

#include "grad/backward.h"
#include "ir/attention.h"
#include "ir/composites.h"
#include "ir/spelled_attention.h"
#include "support.h"
#include "train/losses.h"

namespace gradlet::testing {
namespace {

using namespace ir;

constexpr Blocking kSmallBlocks{.queries = 8, .logits = 64};

int64_t multiplicationsIn(const plan::Plan& plan) {
  int64_t count = 0;
  for (const plan::Step& step : plan.steps) {
    if (const auto* product = std::get_if<plan::MatMul>(&step.kernel)) {
      count += int64_t{plan::lengthOf(product->left.batch)} * plan::lengthOf(product->left.lines) *
               plan::lengthOf(product->left.depth) * plan::lengthOf(product->right.lines);
    }
  }
  return count;
}

/// The result, and its gradients in the first inputs.
Values withGradients(Value result, const Values& inputs, size_t count) {
  Values outputs = grad::gradients(total(tanh(result)), Values(inputs.begin(), inputs.begin() + count));
  outputs.push_back(result);
  return outputs;
}

struct Pair {
  Run whole;
  Run blocked;
};

Pair requireSameByBlocks(const Tensors& inputs, const Definition& define, Blocking blocking = kSmallBlocks) {
  const auto runWith = [&](Blocking chosen) {
    return compileAndRun(inputs, [&](const Values& x) {
      x[0].builder().blocking() = chosen;
      return define(x);
    });
  };
  Pair pair{runWith(kNoBlocking), runWith(blocking)};
  CHECK(pair.blocked.plan.steps.size() > pair.whole.plan.steps.size());
  for (size_t i = 0; i < pair.whole.outputs.size(); ++i) {
    CAPTURE(i);
    CHECK(difference(pair.blocked.outputs[i], pair.whole.outputs[i]) < 2e-5);
  }
  return pair;
}

/// [batch, 1, 1, length], with ones where there is a token. Some examples are padded on the left.
Tensor paddingOf(Random& random, int64_t batch, int64_t length) {
  Tensor mask(DType::Float32, {batch, 1, 1, length});
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t begin = random.integer(0, 2) == 0 ? random.integer(0, length / 2) : 0;
    const int64_t end = random.integer(begin + 1, length);
    for (int64_t i = 0; i < length; ++i) mask.setNumber(row * length + i, begin <= i && i < end ? 1 : 0);
  }
  return mask;
}

/// 0 is no mask, 1 a causal one, 2 a causal window and 3 a window on both sides.
Value isInReach(Builder& builder, int64_t length, int64_t kind, double window) {
  const Value age = iota(builder, DType::Float32, length, 0, 2) - iota(builder, DType::Float32, length, 1, 2);
  const Value isNear = less(abs(age), kind < 2 ? INFINITY : window);
  return kind == 1 || kind == 2 ? both(isNear, lessOrEqual(0.0, age)) : isNear;
}

Value attendAsSpelled(Value weights, Value values) {
  const Value found = recognizeAttention(weights, values);
  return found ? found : matmul(weights, values);
}

Value causalAttention(const Values& x) {
  AttentionInputs inputs{x[0], x[1], x[2]};
  inputs.allowOnly(isInReach(x[0].builder(), x[0].size(2), 1, 0));
  return attend(inputs).output;
}

/// Residual layers with dropout. The inputs are the rows, a key, and two weights for each layer.
Values trainResidualLayers(const Values& x) {
  Value y = x[0];
  for (size_t i = 2; i < x.size(); i += 2) {
    const Value hidden = tanh(matmul(normalize(y, {1}, 1e-5).value, x[i]));
    const Value isKept = less(0.25, randomUniform(reshape(x[1], {}) + static_cast<double>(i), hidden));
    y = y + matmul(select(isKept, hidden, 0), x[i + 1]);
  }
  Values outputs = grad::gradients(total(tanh(y)), Values(x.begin() + 2, x.end()));
  outputs.push_back(y);
  return outputs;
}

}  // namespace

TEST_CASE("fused attention by blocks equals the whole") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int64_t batch = random.integer(1, 2);
    const int64_t shared = random.integer(1, 2);
    const int64_t heads = shared * random.integer(1, 3);
    const int64_t length = seed == 0 ? 150 : random.integer(16, 45);
    const int64_t kind = random.integer(0, 3);
    const auto window = static_cast<double>(random.integer(1, 20));
    const Tensors inputs{random.tensor({batch, heads, length, 4}), random.tensor({batch, shared, length, 4}),
                         random.tensor({batch, shared, length, 5}), random.tensor({heads}),
                         paddingOf(random, batch, length)};
    requireSameByBlocks(inputs, [&](const Values& x) {
      AttentionInputs attention{.query = x[0], .key = x[1], .value = x[2], .softcap = seed % 3 == 0 ? 0.5 : 0};
      if (seed % 5 == 0) attention.sink = x[3];
      attention.allowOnly(less(0.0, x[4]));
      attention.allowOnly(isInReach(x[0].builder(), length, kind, window));
      return withGradients(attend(attention).output, x, 4);
    });
  }
}

TEST_CASE("spelled-out attention by blocks equals the whole") {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int64_t length = random.integer(16, 45);
    const int64_t kind = random.integer(0, 3);
    const auto window = static_cast<double>(random.integer(1, 20));
    const Shape shape{2, 3, length, 4};
    const Tensors inputs{random.tensor(shape),         random.tensor(shape),
                         random.tensor(shape),         random.tensor({3, length, length}),
                         paddingOf(random, 2, length), Tensor::fromInts({7})};
    requireSameByBlocks(inputs, [&](const Values& x) {
      const Value isSeen = isInReach(x[0].builder(), length, kind, window);
      const Value isToken = less(0.0, x[4]);
      const Value zero = scalarLike(x[0], 0);
      Value scores = matmul(x[0] * 0.5, transposeMatrices(x[1]));
      if (seed % 2 == 0) scores = tanh(scores) * 2 + x[3];
      Value weights;
      switch (seed % 5) {
        case 0: weights = softmax(scores + select(both(isSeen, isToken), zero, -3.4e38), {3}); break;
        case 1: weights = softmax(select(isSeen, scores, -1e9) + select(isToken, zero, -1e9), {3}); break;
        case 2: {
          scores = scores + select(both(isSeen, isToken), zero, -INFINITY);
          const Value isSound = isFinite(peakOf(scores, {3}));
          weights = select(isSound, softmax(select(isSound, scores, 0), {3}), 0);
          break;
        }
        case 3:
          scores = mergeAxes(select(isSeen, scores, -1e4), 0);
          weights = splitAxis(softmax(scores, {2}), 0, 2);
          weights = select(less(0.2, randomUniform(reshape(x[5], {}), weights)), weights * 1.25, 0);
          break;
        default:
          // This reads every key's score, hidden or not.
          weights = softmax(select(isSeen, scores / reduce(ScalarOp::Max, abs(scores), {3}), -1e4), {3});
      }
      return withGradients(attendAsSpelled(weights, x[2]), x, 4);
    });
  }
}

TEST_CASE("causal attention by blocks skips the hidden half, and keeps no scores") {
  Random random(0);
  const Shape shape{1, 8, 256, 4};
  const Tensors inputs{random.tensor(shape), random.tensor(shape), random.tensor(shape)};
  const Blocking blocking{.queries = 16};
  const Pair forward =
      requireSameByBlocks(inputs, [](const Values& x) { return Values{causalAttention(x)}; }, blocking);
  CHECK(multiplicationsIn(forward.blocked.plan) * 32 == multiplicationsIn(forward.whole.plan) * 17);
  const Pair step =
      requireSameByBlocks(inputs, [](const Values& x) { return withGradients(causalAttention(x), x, 3); }, blocking);
  CHECK(step.blocked.plan.arenaSize * 4 < step.whole.plan.arenaSize);
}

TEST_CASE("a cross-entropy by chunks equals the whole") {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int64_t length = random.integer(40, 150);
    Tensor labels(DType::Int64, {2, length});
    const int64_t ignoredInTen = seed == 0 ? 10 : random.integer(0, 9);
    for (int64_t i = 0; i < labels.size(); ++i)
      labels.setNumber(i, random.integer(0, 9) < ignoredInTen ? -100 : static_cast<double>(random.integer(0, 10)));
    const Tensors inputs{random.tensor({2, length, 6}),
                         random.tensor({6, 11}),
                         random.tensor({11}),
                         random.tensor({6, 2}),
                         random.tensor({2, 11}),
                         random.tensor({11}, 0.5, 2),
                         random.tensor({2, length}, 0, 2),
                         labels};
    requireSameByBlocks(inputs, [&](const Values& x) {
      Value logits = matmul(x[0], x[1]) + x[2];
      if (seed % 2 == 0) logits = tanh((logits + matmul(matmul(x[0], x[3]), x[4])) / 3) * 3;
      train::ClassOptions options{.classAxis = -1, .labelSmoothing = seed % 3 == 0 ? 0.1 : 0};
      if (seed % 4 == 1) options.classWeights = x[5];
      if (seed % 4 == 2) options.labelWeights = x[6];
      if (seed % 5 == 4) options.reduction = train::Reduction::None;
      const bool isNext = seed % 7 < 3;
      const Value loss = (isNext ? nextTokenCrossEntropy(logits, x[7], options) : crossEntropy(logits, x[7], options));
      Values outputs = withGradients(loss * 0.25, x, seed % 8 < 4 ? 5 : 1);
      outputs.push_back(
          (isNext ? countCorrectNextTokens(logits, x[7], options) : countCorrect(logits, x[7], options))[0]);
      return outputs;
    });
  }
}

TEST_CASE("a cross-entropy by chunks holds few logits, and spends nothing on ignored rows") {
  Random random(0);
  Tensor labels(DType::Int64, {1024});
  const Tensors inputs{random.tensor({1024, 4}), random.tensor({4, 500}), labels};
  const auto stepWith = [&](int64_t counted) {
    for (int64_t i = 0; i < 1024; ++i) labels.setNumber(i, i % (1024 / counted) == 0 ? 3 : -100);
    return requireSameByBlocks(inputs, [](const Values& x) {
      const Value logits = matmul(x[0], x[1]);
      Values outputs = withGradients(train::crossEntropy(logits, x[2], {}) * 0.1, x, 1);
      outputs.push_back(train::countCorrect(logits, x[2], {})[0]);
      return outputs;
    });
  };
  const Pair all = stepWith(1024);
  CHECK(multiplicationsIn(all.blocked.plan) == multiplicationsIn(all.whole.plan));
  CHECK(all.blocked.plan.arenaSize * 8 < all.whole.plan.arenaSize);
  const Pair few = stepWith(128);
  CHECK(multiplicationsIn(few.blocked.plan) * 8 == multiplicationsIn(few.whole.plan));
}

TEST_CASE("a memory limit is met with the same bits and dropout masks, by repeating only what it must") {
  Random random(0);
  Tensors inputs{random.tensor({256, 8}), Tensor::fromInts({5})};
  for (int layer = 0; layer < 32; ++layer)
    inputs.insert(inputs.end(), {random.tensor({8, 32}), random.tensor({32, 8})});
  const Run whole = compileAndRun(inputs, trainResidualLayers);
  int64_t work = multiplicationsIn(whole.plan);
  for (const uint64_t percent : {80, 35, 20, 0}) {
    CAPTURE(percent);
    const uint64_t limit = whole.plan.arenaSize * percent / 100 + 1;
    const Run limited = compileAndRun(inputs, trainResidualLayers, {.memoryLimit = limit});
    CHECK(limited.plan.arenaSize <= std::max(limit, whole.plan.arenaSize / 5));
    for (size_t i = 0; i < whole.outputs.size(); ++i) CHECK(difference(limited.outputs[i], whole.outputs[i]) == 0);
    // The first limit needs only element-wise work again.
    CHECK((percent == 80 ? multiplicationsIn(limited.plan) == work : multiplicationsIn(limited.plan) > work));
    work = multiplicationsIn(limited.plan);
  }
  CHECK(work * 3 <= multiplicationsIn(whole.plan) * 4);
}

}  // namespace gradlet::testing
