// Every gradient rule, in float32 on the real kernels, against central differences in float64.
#include <set>

#include "grad/backward.h"
#include "ir/activations.h"
#include "ir/composites.h"
#include "ir/convolution.h"
#include "ir/rewrites.h"
#include "support.h"
#include "train/losses.h"

namespace gradlet::testing {
namespace {

using namespace ir;
using In = const Values&;

struct Case {
  std::string name;
  std::vector<Shape> shapes;
  std::function<Value(In)> function;
  double low = -2;
};

Value indices(In x, const Ints& values) { return x[0].builder().constant(Tensor::fromInts(values)); }

Case unary(std::string name, ScalarOp op, double low = -2) {
  return {std::move(name), {{7}}, [op](In x) { return map(op, {x[0]}); }, low};
}

Case binary(std::string name, ScalarOp op, double low = -2) {
  return {std::move(name), {{3, 1, 2}, {4, 2}}, [op](In x) { return map(op, x[0], x[1]); }, low};
}

Case reduction(std::string name, ScalarOp op) {
  return {std::move(name), {{2, 3, 2}}, [op](In x) { return reduce(op, x[0], {0, 2}); }};
}

Windows strided() {
  return {
      .kernel = {3, 2}, .strides = {2, 1}, .dilations = {1, 2}, .padsBefore = {1, 0}, .positions = {3, 3}, .groups = 2};
}
Windows overlapping() {
  return {.kernel = {3, 2}, .strides = {2, 1}, .dilations = {1, 1}, .padsBefore = {1, 0}, .positions = {3, 3}};
}

std::vector<Case> elementwiseCases() {
  using enum ScalarOp;
  return {unary("negate", Negate),
          unary("abs", Abs),
          unary("floor", Floor),
          unary("round", Round),
          unary("relu", Relu),
          unary("sqrt", Sqrt, 0.2),
          unary("exp", Exp),
          unary("expm1", Expm1),
          unary("log", Log, 0.2),
          unary("log1p", Log1p, -0.5),
          unary("tanh", Tanh),
          unary("sigmoid", Sigmoid),
          unary("erf", Erf),
          unary("sin", Sin),
          unary("cos", Cos),
          {"tan", {{7}}, [](In x) { return map(Tan, {x[0] * 0.4}); }},
          {"asin", {{7}}, [](In x) { return map(Asin, {x[0] * 0.4}); }},
          {"acos", {{7}}, [](In x) { return map(Acos, {x[0] * 0.4}); }},
          {"atanh", {{7}}, [](In x) { return map(Atanh, {x[0] * 0.4}); }},
          unary("sinh", Sinh),
          unary("cosh", Cosh),
          unary("atan", Atan),
          unary("asinh", Asinh),
          unary("acosh", Acosh, 1.2),
          unary("flush", FlushTiny),
          binary("add", Add),
          binary("subtract", Subtract),
          binary("multiply", Multiply),
          binary("divide", Divide, 0.3),
          binary("remainder", Remainder, 0.3),
          binary("power", Power, 0.3),
          binary("min", Min),
          binary("max", Max),
          binary("keep if positive", KeepIfPositive),
          {"select", {{5}, {5}, {5}}, [](In x) { return select(less(x[0], x[1]), x[1], x[2]); }},
          {"comparisons",
           {{5}, {5}},
           [](In x) { return x[0] * cast(maximum(equal(x[0], x[1]), lessOrEqual(x[0], x[1])), x[0].type()); }},
          {"cast", {{5}}, [](In x) { return cast(exp(cast(x[0], DType::Float64)), x[0].type()); }},
          {"bits",
           {{5}},
           [](In x) {
             Value bits = reinterpret(cast(x[0] * 2 + 8, DType::Uint8), DType::Int8);
             for (const ScalarOp op : {ShiftLeft, BitXor, BitOr, ShiftRight}) bits = map(op, bits, 1);
             return x[0] * cast(map(BitAnd, bits, 7), x[0].type());
           }},
          {"saturate", {{9}}, [](In x) { return saturate(x[0], 1); }},
          {"softplus", {{5}}, [](In x) { return softplus(x[0]); }},
          {"both gelus", {{6}}, [](In x) { return gelu(x[0]) * tanhGelu(x[0]); }}};
}

std::vector<Case> structuralCases() {
  return {
      {"reshape and transpose", {{2, 3, 4}}, [](In x) { return reshape(transpose(x[0], {2, 0, 1}), {8, 3}); }},
      {"copy", {{2, 3}}, [](In x) { return contiguous(transposeMatrices(x[0])); }},
      {"backward slice", {{5, 6}}, [](In x) { return slice(x[0], {4, 1}, {-2, 2}, {3, 2}); }},
      {"slices apart and overlapping",
       {{6, 2}},
       [](In x) { return sliceAxis(x[0], 0, 0, 3) * sliceAxis(x[0], 0, 3, 3) * sliceAxis(x[0], 0, 2, 3); }},
      {"window", {{1, 5, 4, 2}}, [](In x) { return window(x[0], {2, 2}, {3, 2}, {2, 1}, {1, 2}); }},
      {"concat", {{2, 3}, {2, 1}}, [](In x) { return concat({x[0], x[1], x[0]}, 1); }},
      {"pad with a variable", {{3, 3}, {}}, [](In x) { return pad(x[0], {1, -1}, {0, 2}, x[1]); }},
      {"gather with repeats", {{2, 4, 3}}, [](In x) { return gather(x[0], indices(x, {3, 0, 3, 3, 1}), 1); }},
      {"scatter with repeats",
       {{2, 3, 2}},
       [](In x) { return scatter(ScalarOp::Add, x[0], indices(x, {2, 0, 2}), 4); }},
      {"scatter by product, least and greatest",
       {{2, 4, 2}},
       [](In x) {
         const auto by = [&](ScalarOp op) { return scatter(op, x[0], indices(x, {1, 0, 1, 1}), 2); };
         return by(ScalarOp::Multiply) + by(ScalarOp::Min) * by(ScalarOp::Max);
       }},
      {"top k", {{5, 2}}, [](In x) { return gatherAlong(x[0], topPositions(ScalarOp::Max, x[0], 0, 3), 0); }},
      {"running product", {{2, 5}}, [](In x) { return accumulate(ScalarOp::Multiply, x[0], 1); }},
      reduction("sum", ScalarOp::Add),
      reduction("product", ScalarOp::Multiply),
      reduction("least", ScalarOp::Min),
      reduction("greatest", ScalarOp::Max),
      {"product with a zero",
       {{4}},
       [](In x) {
         return reduce(ScalarOp::Multiply, x[0] * cast(less(0.0, iota(x[0].builder(), x[0].type(), 4)), x[0].type()),
                       {0});
       }},
      {"matmul", {{3, 5}, {5, 2}}, [](In x) { return matmul(x[0], x[1]); }},
      {"matmul of transposes",
       {{5, 3}, {2, 5}},
       [](In x) { return matmul(transposeMatrices(x[0]), transposeMatrices(x[1])); }},
      {"broadcast matmul", {{2, 1, 3, 4}, {3, 4, 2}}, [](In x) { return matmul(x[0], x[1]); }},
      {"matmul of vectors", {{4}, {2, 4, 3}, {3}}, [](In x) { return matmul(matmul(x[0], x[1]), x[2]); }},
      {"matmul, rows first", {{2, 3, 4}, {2, 4, 2}}, [](In x) { return matmulRowsFirst(x[0], x[1]); }},
  };
}

std::vector<Case> compositeCases() {
  return {
      {"softmax", {{2, 4, 3}}, [](In x) { return softmax(x[0], {1}); }},
      {"softmax of a transpose", {{2, 4, 3}}, [](In x) { return softmax(transpose(x[0], {2, 0, 1}), {0}); }},
      {"arctangent of a quotient", {{3, 2}, {2}}, [](In x) { return stableArctangent(x[0] / x[1]); }, 0.5},
      {"log softmax", {{3, 4}}, [](In x) { return logSoftmax(x[0], {1}) + logSumExp(x[0], {0}); }},
      {"normalize", {{3, 2, 4}}, [](In x) { return normalize(moveAxis(x[0], 2, 1), {0, 2}, 1e-3).value; }},
      {"convolution", {{2, 4, 5, 5}, {6, 2, 3, 2}}, [](In x) { return convolution(x[0], x[1], strided()); }},
      {"transposed convolution",
       {{2, 6, 3, 3}, {6, 2, 3, 2}},
       [](In x) { return transposedConvolution(x[0], x[1], strided(), {6, 5}); }},
      {"max pool", {{2, 3, 5, 4}}, [](In x) { return maxPool(x[0], overlapping()); }},
      {"sum pool", {{2, 3, 5, 4}}, [](In x) { return sumPool(x[0], overlapping()); }},
      {"cross-entropy",
       {{4, 3}, {3}},
       [](In x) {
         return train::crossEntropy(x[0], indices(x, {2, -100, 0, 2}), {.labelSmoothing = 0.2, .classWeights = x[1]});
       },
       0.2},
      {"regression losses",
       {{6}, {6}},
       [](In x) {
         return train::huberError(x[0], x[1], 0.7) + train::binaryCrossEntropyWithLogits(x[0], x[1]) +
                train::squaredError(x[0], x[1]);
       }},
  };
}

/// Unequal weights, so that a gradient in the wrong place shows.
Value weightedSum(Value y) { return total(y * y.builder().constant(converted(Random(7).tensor(y.shape()), y.type()))); }

Tensor centralDifferences(const Case& test, const Tensors& inputs, size_t which) {
  constexpr double kStep = 1e-6;
  Tensors wide;
  for (const Tensor& input : inputs) wide.push_back(converted(input, DType::Float64));
  Tensor slopes(DType::Float64, inputs[which].shape());
  for (int64_t i = 0; i < slopes.size(); ++i) {
    const auto lossAt = [&](double offset) {
      wide[which].setNumber(i, inputs[which].number(i) + offset);
      return run(wide, [&](In x) { return Values{weightedSum(test.function(x))}; })[0].number(0);
    };
    slopes.setNumber(i, (lossAt(kStep) - lossAt(-kStep)) / (2 * kStep));
    lossAt(0);
  }
  return slopes;
}

void checkGradients(const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    CAPTURE(test.name);
    Random random(test.name.size());
    Tensors inputs;
    for (const Shape& shape : test.shapes) inputs.push_back(random.tensor(shape, test.low, 2));
    const Tensors gradients = run(inputs, [&](In x) { return grad::gradients(weightedSum(test.function(x)), x); });
    for (size_t i = 0; i < inputs.size(); ++i)
      CHECK(difference(gradients[i], centralDifferences(test, inputs, i)) < 2e-5);
  }
}

Tensor gradientOf(const Tensor& input, const std::function<Value(Value)>& function) {
  return run({input}, [&](In x) { return grad::gradients(function(x[0]), x); })[0];
}

}  // namespace

TEST_CASE("gradients of element-wise operations") { checkGradients(elementwiseCases()); }
TEST_CASE("gradients of views, movement, reductions and products") { checkGradients(structuralCases()); }
TEST_CASE("gradients of composites and losses") { checkGradients(compositeCases()); }

TEST_CASE("the gradient cases reach every rule") {
  std::set<Op> ops;
  std::set<ScalarOp> scalarOps;
  std::set<Composite> composites;
  for (const auto& cases : {elementwiseCases(), structuralCases(), compositeCases()}) {
    for (const Case& test : cases) {
      Tensors inputs;
      for (const Shape& shape : test.shapes) inputs.emplace_back(DType::Float32, shape);
      run(inputs, [&](In x) {
        for (const Node& node : test.function(x).builder().graph().nodes) {
          ops.insert(node.op);
          composites.insert(node.composite);
          if (node.op == Op::Map) scalarOps.insert(node.scalarOp);
        }
        return Values();
      });
    }
  }
  // Winograd, Attention, MaxPoolGrad and Decode have no rule. Nor have Random and the operations from GeluGradient on,
  // but for Select.
  CHECK(ops.size() == static_cast<size_t>(Op::Composite) - 3);
  CHECK(scalarOps.size() == static_cast<size_t>(ScalarOp::GeluGradient));
  CHECK(composites.size() == static_cast<size_t>(Composite::TransposedConvolution) + 1);
}

TEST_CASE("at kinks and ties the gradients are PyTorch's") {
  const Tensor ties = floats({1, 3, 3, 0});
  CHECK(difference(gradientOf(ties, [](Value x) { return reduce(ScalarOp::Max, x, {0}); }), floats({0, 0.5, 0.5, 0})) ==
        0);
  CHECK(difference(gradientOf(ties, [](Value x) { return reduce(ScalarOp::Multiply, x, {0}); }),
                   floats({0, 0, 0, 9})) == 0);
  CHECK(difference(gradientOf(floats({0}), [](Value x) { return relu(x) + abs(x); }), floats({0})) == 0);
  CHECK(difference(gradientOf(floats({0, 200, -200}), softplus), floats({0.5, 1, 0})) == 0);
  const Windows whole{.kernel = {4}, .strides = {1}, .dilations = {1}, .padsBefore = {0}, .positions = {1}};
  CHECK(difference(gradientOf(ties.reshaped({1, 1, 4}), [&](Value x) { return maxPool(x, whole); }),
                   floats({0, 1, 0, 0}, {1, 1, 4})) == 0);
}

}  // namespace gradlet::testing
