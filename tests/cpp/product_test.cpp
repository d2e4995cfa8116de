// Matrix products, convolutions and pools against plain loops, around the edges of tiles and blocks.
#include <algorithm>
#include <cmath>

#include "cpu/thread_pool.h"
#include "grad/backward.h"
#include "ir/convolution.h"
#include "support.h"

namespace gradlet::testing {
namespace {

using namespace ir;

struct ProductCase {
  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  /// Bits: the left operand is stored transposed; so is the right; a bias and a ReLU follow.
  int64_t form;
};

void checkProduct(const ProductCase& test) {
  const auto [batch, rows, depth, columns, form] = test;
  CAPTURE(text(Ints{batch, rows, depth, columns, form}));
  const bool flipsLeft = (form & 1) != 0;
  const bool flipsRight = (form & 2) != 0;
  const bool hasEpilogue = (form & 4) != 0;
  Random random(rows * depth + columns);
  const Tensor left = random.tensor(flipsLeft ? Shape{batch, depth, rows} : Shape{batch, rows, depth});
  const Tensor right = random.tensor(flipsRight ? Shape{batch, columns, depth} : Shape{batch, depth, columns});
  const Tensor bias = random.tensor({columns});

  const Tensor expected(DType::Float64, {batch, rows, columns});
  const auto* a = reinterpret_cast<const float*>(left.data());
  const auto* b = reinterpret_cast<const float*>(right.data());
  for (int64_t at = 0; at < expected.size(); ++at) {
    const int64_t n = at / (rows * columns);
    const int64_t i = at / columns % rows;
    const int64_t j = at % columns;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += double{a[n * rows * depth + (flipsLeft ? k * rows + i : i * depth + k)]} *
             b[n * depth * columns + (flipsRight ? j * depth + k : k * columns + j)];
    }
    expected.setNumber(at, hasEpilogue ? std::max(sum + bias.number(j), 0.0) : sum);
  }
  forEachInstructionSet([&] {
    const Tensors actual = run({left, right, bias}, [&](const Values& x) {
      const Value product =
          matmul(flipsLeft ? transposeMatrices(x[0]) : x[0], flipsRight ? transposeMatrices(x[1]) : x[1]);
      return Values{hasEpilogue ? relu(product + x[2]) : product};
    });
    CHECK(difference(actual[0], expected) < 5e-5);
  });
}

struct Convolution {
  Windows windows;
  Shape input;
  Shape weights;
  Shape output;

  /// 3 x 3 with stride 1.
  Convolution(const Shape& image, int64_t filters, int64_t pad)
      : windows{.kernel = {3, 3},
                .strides = {1, 1},
                .dilations = {1, 1},
                .padsBefore = {pad, pad},
                .positions = {image[2] + 2 * pad - 2, image[3] + 2 * pad - 2}},
        input(image),
        weights{filters, image[1], 3, 3},
        output(joined({image[0], filters}, windows.positions)) {}

  explicit Convolution(Random& random) {
    const int64_t rank = random.pick<int64_t>({1, 2, 2, 2, 3});
    const bool isDepthwise = random.integer(0, 3) == 0;
    const std::vector<int64_t> channelCounts{1, 2, 3, 4, 5, 8, 9, 16, 17, 33};
    windows.groups = isDepthwise ? random.pick(channelCounts) : random.pick<int64_t>({1, 1, 1, 2, 3});
    weights = {windows.groups * (isDepthwise ? 1 : random.pick(channelCounts)),
               isDepthwise ? 1 : random.pick(channelCounts)};
    input = {random.integer(1, 3), windows.groups * weights[1]};
    output = {input[0], weights[0]};
    for (int64_t axis = 0; axis < rank; ++axis) {
      windows.kernel.push_back(random.integer(1, rank == 1 ? 7 : 3));
      windows.strides.push_back(random.pick<int64_t>({1, 1, 2, 3}));
      windows.dilations.push_back(random.pick<int64_t>({1, 1, 2, 3}));
      windows.positions.push_back(random.integer(1, rank == 1 ? 20 : 7 - rank));
      windows.padsBefore.push_back(random.integer(0, 2));
      // The input may end in the padding, or go on past the last window.
      input.push_back(std::max<int64_t>(windows.reach(axis) - windows.padsBefore[axis] + random.integer(-2, 1), 1));
    }
    weights = joined(weights, windows.kernel);
    output = joined(output, windows.positions);
  }

  /// Where a tap of a window lies in the input's plane; -1 in the padding.
  int64_t planeIndex(int64_t position, int64_t tap) const {
    int64_t index = 0;
    for (int64_t axis = windows.rank() - 1, stride = 1; axis >= 0; stride *= input[2 + axis--]) {
      const int64_t at = position % windows.positions[axis] * windows.strides[axis] +
                         tap % windows.kernel[axis] * windows.dilations[axis] - windows.padsBefore[axis];
      if (at < 0 || at >= input[2 + axis]) return -1;
      index += at * stride;
      position /= windows.positions[axis];
      tap /= windows.kernel[axis];
    }
    return index;
  }

  int64_t planeSize() const { return elementCount(input, 2, std::ssize(input)); }

  /// The result, and the gradients of the input and the weights.
  Tensors byPlainLoops(const Tensor& x, const Tensor& w, const Tensor& dy) const {
    Tensors results{Tensor(DType::Float64, output), Tensor(DType::Float64, input), Tensor(DType::Float64, weights)};
    const auto of = [&](size_t i) { return reinterpret_cast<double*>(results[i].data()); };
    const auto in = [](const Tensor& tensor) { return reinterpret_cast<const float*>(tensor.data()); };
    const int64_t positions = elementCount(windows.positions);
    const int64_t taps = elementCount(windows.kernel);
    const int64_t plane = planeSize();
    for (int64_t out = 0; out < dy.size(); ++out) {
      const int64_t filter = out / positions % output[1];
      const int64_t firstChannel =
          out / positions / output[1] * input[1] + filter / (output[1] / windows.groups) * weights[1];
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t index = planeIndex(out % positions, tap);
        for (int64_t channel = 0; index >= 0 && channel < weights[1]; ++channel) {
          const int64_t xAt = (firstChannel + channel) * plane + index;
          const int64_t wAt = (filter * weights[1] + channel) * taps + tap;
          of(0)[out] += double{in(x)[xAt]} * in(w)[wAt];
          of(1)[xAt] += double{in(dy)[out]} * in(w)[wAt];
          of(2)[wAt] += double{in(dy)[out]} * in(x)[xAt];
        }
      }
    }
    return results;
  }
};

Values withGradients(Value y, Value gradient, const Values& variables) {
  Values results = grad::pullBack({y}, {gradient}, variables);
  results.insert(results.begin(), y);
  return results;
}

}  // namespace

TEST_CASE("matrix products around the edges of a tile") {
  int64_t form = 0;
  for (const int64_t rows : {1, 3, 4, 5, 7, 8, 9, 15, 16, 17}) {
    for (const int64_t columns : {1, 3, 4, 7, 8, 9, 15, 16, 17, 23, 24, 25, 31, 32, 33, 49}) {
      for (const int64_t depth : {1, 4, 7}) checkProduct({1 + form % 2, rows, depth, columns, (form += 3) / 2 % 8});
    }
  }
}

TEST_CASE("matrix products around the edges of a block") {
  int64_t form = 0;
  for (const int64_t edge : {-1, 0, 1}) {
    for (int repeat = 0; repeat < 3; ++repeat) {
      checkProduct({1, cpu::kBlockRows + edge, 9, 10, form++ % 8});
      checkProduct({1, 18, 9, cpu::kBlockColumns + edge, form++ % 8});
      checkProduct({2, 18, cpu::kBlockDepth + edge, 10, form++ % 8});
    }
  }
  checkProduct({1, 3, 2 * cpu::kBlockDepth + 5, 131, 6});
  checkProduct({1, cpu::kBlockRows + 9, cpu::kBlockDepth + 3, cpu::kBlockColumns + 5, 4});
}

/// The gradient of the sum of (x[t] w) * dy[t] over all t, for x or for w.
Tensor sharedWeightGradient(const Tensors& inputs, size_t of) {
  const Tensor result(DType::Float64, inputs[of].shape());
  const int64_t depth = inputs[1].shape()[0];
  const int64_t columns = inputs[1].shape()[1];
  const auto in = [&](size_t i) { return reinterpret_cast<const float*>(inputs[i].data()); };
  auto* sums = reinterpret_cast<double*>(result.data());
  for (int64_t row = 0; row < inputs[0].size() / depth; ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        const std::array places{row * depth + k, k * columns + j};
        sums[places[of]] += double{in(1 - of)[places[1 - of]]} * in(2)[row * columns + j];
      }
    }
  }
  return result;
}

TEST_CASE("a weight that many products share is packed once, and its gradient is a few products") {
  constexpr int64_t kTimes = 21;
  for (const auto& [depth, columns] : {std::pair<int64_t, int64_t>{64, 96}, {cpu::kBlockDepth + 32, 288}}) {
    Random random(depth);
    const Tensors inputs{random.tensor({kTimes, 6, depth}), random.tensor({depth, columns}),
                         random.tensor({kTimes, 6, columns})};
    const Tensors expected{sharedWeightGradient(inputs, 0), sharedWeightGradient(inputs, 1)};
    const Definition define = [](const Values& x) {
      Values products;
      for (int64_t time = 0; time < kTimes; ++time) products.push_back(matmul(pick(x[0], 0, time), x[1]));
      return withGradients(stack(products, 0), x[2], {x[0], x[1]});
    };
    forEachInstructionSet([&] {
      const Run packed = compileAndRun(inputs, define, {.panelColumns = cpu::bestRoutines().tileColumns});
      CHECK(difference(packed.outputs[0], run(inputs, define)[0]) == 0);
      for (size_t i = 0; i < expected.size(); ++i) CHECK(difference(packed.outputs[i + 1], expected[i]) < 5e-5);
      std::array<int64_t, 2> byPacking{};
      for (const plan::Step& step : packed.plan.steps) {
        if (const auto* product = std::get_if<plan::MatMul>(&step.kernel)) ++byPacking[product->right.lines.size() - 1];
      }
      CHECK(byPacking == std::array{int64_t{2}, 2 * kTimes});
    });
  }
}

TEST_CASE("convolutions and both of their gradients") {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Convolution test(random);
    const Tensors inputs{random.tensor(test.input), random.tensor(test.weights), random.tensor(test.output)};
    const Tensors expected = test.byPlainLoops(inputs[0], inputs[1], inputs[2]);
    forEachInstructionSet([&] {
      const Tensors actual = run(inputs, [&](const Values& x) {
        return withGradients(convolution(x[0], x[1], test.windows), x[2], {x[0], x[1]});
      });
      for (size_t i = 0; i < expected.size(); ++i) CHECK(difference(actual[i], expected[i]) < 5e-5);
    });
  }
}

TEST_CASE("Winograd convolutions and their gradients, at odd sizes and on any number of threads") {
  for (const Convolution& test :
       {Convolution({5, 33, 13, 14}, 35, 1), Convolution({3, 48, 22, 19}, 41, 0), Convolution({7, 40, 8, 11}, 64, 2)}) {
    CAPTURE(text(test.input));
    Random random(test.input[1]);
    const Tensors inputs{random.tensor(test.input), random.tensor(test.weights), random.tensor(test.output)};
    const Tensors expected = test.byPlainLoops(inputs[0], inputs[1], inputs[2]);
    const Definition define = [&](const Values& x) {
      return withGradients(convolution(x[0], x[1], test.windows), x[2], {x[0], x[1]});
    };
    forEachInstructionSet([&] {
      const Run actual = compileAndRun(inputs, define);
      CHECK(std::ranges::any_of(actual.plan.steps, [](const plan::Step& step) {
        return std::holds_alternative<plan::Winograd>(step.kernel);
      }));
      cpu::setThreadCount(3);
      const Tensors threaded = run(inputs, define);
      cpu::setThreadCount(1);
      for (size_t i = 0; i < expected.size(); ++i) {
        CHECK(difference(actual.outputs[i], expected[i]) < 1e-4);
        CHECK(difference(threaded[i], actual.outputs[i]) == 0);
      }
    });
  }
}

TEST_CASE("max pooling and its gradient") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Convolution test(random);
    test.output[1] = test.input[1];
    const Tensors inputs{random.tensor(test.input), random.tensor(test.output)};
    const Tensors expected{Tensor(DType::Float32, test.output), Tensor(DType::Float32, test.input)};
    const int64_t positions = elementCount(test.windows.positions);
    for (int64_t out = 0; out < inputs[1].size(); ++out) {
      int64_t best = -1;
      for (int64_t tap = 0; tap < elementCount(test.windows.kernel); ++tap) {
        const int64_t index = test.planeIndex(out % positions, tap);
        const int64_t at = out / positions * test.planeSize() + index;
        if (index >= 0 && (best < 0 || inputs[0].number(at) > inputs[0].number(best))) best = at;
      }
      expected[0].setNumber(out, best < 0 ? -INFINITY : inputs[0].number(best));
      if (best >= 0) expected[1].setNumber(best, expected[1].number(best) + inputs[1].number(out));
    }
    forEachInstructionSet([&] {
      const Tensors actual =
          run(inputs, [&](const Values& x) { return withGradients(maxPool(x[0], test.windows), x[1], {x[0]}); });
      for (size_t i = 0; i < expected.size(); ++i) CHECK(difference(actual[i], expected[i]) < 1e-6);
    });
  }
}

TEST_CASE("results are the same, bit for bit, on any number of threads") {
  Random random(1);
  const Windows windows{
      .kernel = {3, 3}, .strides = {1, 1}, .dilations = {1, 1}, .padsBefore = {1, 1}, .positions = {20, 20}};
  const Tensors inputs{random.tensor({6, 5, 20, 20}), random.tensor({19, 5, 3, 3}), random.tensor({19 * 400, 37})};
  const auto runOn = [&](int threads) {
    cpu::setThreadCount(threads);
    CHECK(cpu::threadCount() == threads);
    return run(inputs, [&](const Values& x) {
      const Value features = maxPool(tanh(convolution(x[0], x[1], windows)), windows);
      const Value loss =
          total(sigmoid(matmul(reshape(features, {6, 19 * 400}), x[2]) * 0.01)) + total(features * features);
      return withGradients(loss, scalarLike(loss, 1), x);
    });
  };
  const Tensors expected = runOn(1);
  for (const int threads : {2, 4, 3, 1}) {
    const Tensors actual = runOn(threads);
    for (size_t i = 0; i < expected.size(); ++i) CHECK(difference(actual[i], expected[i]) == 0);
  }
}

}  // namespace gradlet::testing
