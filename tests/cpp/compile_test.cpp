// Fusion and memory planning must change nothing but speed.
#include <algorithm>

#include "grad/backward.h"
#include "ir/composites.h"
#include "support.h"

namespace gradlet::testing {
namespace {

using namespace ir;

/// Grows a graph of views, maps, reductions and products over shared values.
class RandomGraph {
 public:
  RandomGraph(uint64_t seed, Values inputs) : random_(seed), values_(std::move(inputs)) {}

  Value grow() { return values_.emplace_back(next(any())); }

 private:
  Value any() { return random_.integer(0, 1) == 0 ? values_.back() : random_.pick(values_); }

  /// An earlier value with the elements of `x`, or else a broadcast one.
  Value partnerOf(Value x) {
    for (int attempt = 0; attempt < 5; ++attempt) {
      const Value other = any();
      if (other.size() == x.size()) return reshape(other, x.shape());
    }
    return mean(x, {random_.integer(0, x.rank() - 1)});
  }

  Value next(Value x) {
    const int64_t axis = random_.integer(0, x.rank() - 1);
    switch (random_.integer(0, 13)) {
      case 0: return tanh(x);
      case 1: return x + partnerOf(x);
      case 2: return x * sigmoid(partnerOf(x)) + partnerOf(x);
      case 3: return select(less(iota(x.builder(), x.type(), x.size(axis), axis, x.rank()), 2), x, -partnerOf(x));
      case 4: return moveAxis(x, axis, 0);
      case 5: return reshape(x, {x.size(-1), x.size() / x.size(-1)});
      case 6: return sliceAxis(x, axis, x.size(axis) / 3, (x.size(axis) + 1) / 2);
      case 7: return x.size() < 2000 ? concat({x, tanh(x)}, axis) : x;
      case 8: return mean(x, {axis});
      case 9: return softmax(x, {axis});
      case 10: return x.size(-2) < 70 ? matmul(x, transposeMatrices(broadcast(partnerOf(x), x.shape()))) * 0.1 : x;
      case 11: return x.size() < 2000 ? pad(x, Ints(x.rank(), 1), Ints(x.rank(), 0), 0.5) : x;
      case 12: return cast(cast(x, DType::Float64) * 0.5, DType::Float32);
      default: return gather(x, x.builder().constant(Tensor::fromInts({0, x.size(axis) - 1, 0})), axis);
    }
  }

  Random random_;
  Values values_;
};

template <class Kernel>
int64_t countSteps(const plan::Plan& plan) {
  return std::ranges::count_if(plan.steps,
                               [](const plan::Step& step) { return std::holds_alternative<Kernel>(step.kernel); });
}

}  // namespace

TEST_CASE("fused plans equal unfused ones, and those that recompute all they can") {
  size_t fusedSteps = 0;
  size_t plainSteps = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const auto runWith = [&](bool fuse, uint64_t memoryLimit = 0) {
      Random random(seed);
      const Shape shape{random.integer(1, 4), random.integer(1, 20), random.integer(1, 33)};
      const Tensors inputs{random.tensor(shape), random.tensor(shape)};
      Run result = compileAndRun(inputs,
                                 [&](const Values& x) {
                                   RandomGraph graph(seed, x);
                                   Values outputs;
                                   for (int i = 1; i <= 16; ++i) {
                                     const Value value = graph.grow();
                                     if (i % 4 == 0) outputs.push_back(value);
                                   }
                                   const Values gradients =
                                       grad::gradients(total(tanh(outputs[3])) + total(tanh(outputs[2])), x);
                                   // Inputs that are updated in place, each from the other's old value.
                                   x[0].builder().assign(x[0], x[1] - gradients[0]);
                                   x[0].builder().assign(x[1], x[0] * x[1] + gradients[1]);
                                   return outputs;
                                 },
                                 {.fuse = fuse, .memoryLimit = memoryLimit});
      if (memoryLimit == 0) (fuse ? fusedSteps : plainSteps) += result.plan.steps.size();
      result.outputs.insert(result.outputs.end(), inputs.begin(), inputs.end());
      return result.outputs;
    };
    const Tensors fused = runWith(true);
    const Tensors plain = runWith(false);
    const Tensors recomputed = runWith(true, 1);
    for (size_t i = 0; i < plain.size(); ++i) {
      CHECK(difference(fused[i], plain[i]) < 2e-5);
      CHECK(difference(recomputed[i], fused[i]) == 0);
    }
  }
  CHECK(fusedSteps * 4 < plainSteps * 3);
}

TEST_CASE("a bias, an activation and an accumulation are the epilogue of their product") {
  const Tensors inputs{floats({1, 2, 3, 4}, {2, 2}), floats({1, -1, 1, -1}, {2, 2}), floats({1, 1}),
                       floats({10, 10, 10, 10}, {2, 2})};
  const Run result = compileAndRun(inputs, [](const Values& x) {
    x[3].builder().assign(x[3], x[3] + relu(matmul(x[0], x[1]) + x[2]));
    return Values();
  });
  CHECK(difference(inputs[3], floats({14, 10, 18, 10}, {2, 2})) == 0);
  CHECK(result.plan.steps.size() == 1);
  CHECK(result.plan.arenaSize == 0);
}

TEST_CASE("a chain longer than a program is cut, and reuses its memory") {
  const Run result = compileAndRun({floats(std::vector<double>(1000, 0))}, [](const Values& x) {
    Value y = x[0];
    for (int i = 1; i <= 200; ++i) y = y + i;
    return Values{y};
  });
  CHECK(result.outputs[0].number(999) == 20100);
  CHECK(countSteps<plan::Map>(result.plan) == 7);
  CHECK(result.plan.arenaSize < 2 * 1000 * sizeof(float));
}

TEST_CASE("inputs can trade values") {
  const Tensors inputs{floats({1, 2, 3, 4}, {2, 2}), floats({5, 6, 7, 8}, {2, 2})};
  run(inputs, [](const Values& x) {
    x[0].builder().assign(x[0], x[1]);
    x[0].builder().assign(x[1], transposeMatrices(x[0]));
    return Values();
  });
  CHECK(difference(inputs[0], floats({5, 6, 7, 8}, {2, 2})) == 0);
  CHECK(difference(inputs[1], floats({1, 3, 2, 4}, {2, 2})) == 0);
}

TEST_CASE("a failed check leaves the state alone, even state that was computed before it") {
  const Tensor state = floats({1, 2});
  const std::string message = errorOf([&] {
    run({state, Tensor::fromInts({0, 2})}, [](const Values& x) {
      x[0].builder().assign(x[0], x[0] + 1);
      return Values{gather(x[0], checkedIndices(x[1], 2, "The rows"), 0)};
    });
  });
  CHECK(message == "The rows must be integers from -2 to 1, but element 1 is 2.");
  CHECK(difference(state, floats({1, 2})) == 0);
}

}  // namespace gradlet::testing
