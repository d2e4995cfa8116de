// The vector loops against the C library and plain loops, and the types that have no vector loops.
#include <cmath>

#include "grad/backward.h"
#include "ir/activations.h"
#include "support.h"
#include "train/optimizers.h"

namespace gradlet::testing {

using namespace ir;

TEST_CASE("vector functions agree with the C library, at special values too") {
  std::vector<double> arguments{0, INFINITY, -INFINITY, NAN, 88.7, 89, -86, -1, 1, 0.25, 0.5, 1e-40};
  for (int i = -900; i < 300; ++i) arguments.insert(arguments.end(), {std::pow(1.02, i), -std::pow(1.02, i)});
  const Tensor x = floats(arguments);
  using Reference = double (*)(double);
  const std::vector<std::pair<ScalarOp, Reference>> functions{
      {ScalarOp::Exp, std::exp},
      {ScalarOp::Log, std::log},
      {ScalarOp::Log1p, std::log1p},
      {ScalarOp::Tanh, std::tanh},
      {ScalarOp::Erf, std::erf},
      {ScalarOp::Sqrt, std::sqrt},
      {ScalarOp::Floor, std::floor},
      {ScalarOp::Round, std::rint},
      {ScalarOp::Sigmoid, [](double v) { return 1 / (1 + std::exp(-v)); }}};
  forEachInstructionSet([&] {
    for (const auto& [op, reference] : functions) {
      const Tensor y = run({x}, [op](const Values& in) { return Values{map(op, {in[0]})}; })[0];
      int wrong = 0;
      for (int64_t i = 0; i < x.size(); ++i) {
        const double expected = static_cast<float>(reference(x.number(i)));
        const double actual = y.number(i);
        const bool isClose =
            std::isfinite(expected) && std::abs(actual - expected) <= 1e-6 * std::abs(expected) + 1e-37;
        if (!isClose && actual != expected && !(std::isnan(actual) && std::isnan(expected))) ++wrong;
      }
      CAPTURE(static_cast<int>(op));
      CHECK(wrong == 0);
    }
  });
}

TEST_CASE("both GELUs and their slopes agree with the C library") {
  std::vector<double> arguments{0, 1e4, -1e4, 1e20, -1e20};
  for (int i = -1200; i < 1200; ++i) arguments.push_back(i * 0.01003);
  const Tensor x = floats(arguments);
  for (const ScalarOp op : {ScalarOp::Gelu, ScalarOp::TanhGelu}) {
    const auto formula = [op](double v) {
      const double tanhArgument = (v + 0.044715 * v * v * v) * std::sqrt(2 / std::numbers::pi);
      return v / 2 * (1 + (op == ScalarOp::Gelu ? std::erf(v / std::numbers::sqrt2) : std::tanh(tanhArgument)));
    };
    const Tensors expected{Tensor(DType::Float64, x.shape()), Tensor(DType::Float64, x.shape())};
    for (int64_t i = 0; i < x.size(); ++i) {
      const double at = x.number(i);
      const double step = 1e-6 * std::max(1.0, std::abs(at));
      expected[0].setNumber(i, formula(at));
      expected[1].setNumber(i, (formula(at + step) - formula(at - step)) / (2 * step));
    }
    forEachInstructionSet([&] {
      const Tensors actual = run({x}, [&](const Values& in) {
        return Values{map(op, {in[0]}), grad::gradients(total(map(op, {in[0]})), in)[0]};
      });
      for (size_t i = 0; i < 2; ++i) CHECK(difference(actual[i], expected[i]) < 2e-6);
    });
  }
}

TEST_CASE("GELU is recognized in any order of its factors, and its near misses are not") {
  run({floats({1, 2}), floats({3, 4})}, [](const Values& in) {
    const Value x = in[0];
    const auto erf = [](Value v) { return map(ScalarOp::Erf, {v}); };
    CHECK(x * (erf(x / 1.41421356) + 1) * 0.5 == gelu(x));
    CHECK((erf(x * 0.70710678) * 0.5 + 0.5) * x == gelu(x));
    CHECK(x * 0.5 * (tanh(x * 0.79788456 * (x * x * 0.044715 + 1)) + 1) == tanhGelu(x));
    for (const Value other : {x * (erf(x / 1.414) + 1) * 0.5, x * (erf(x / 1.41421356) + 1),
                              in[1] * (erf(x / 1.41421356) + 1) * 0.5, x * 0.5 * (tanh(x * 0.8) + 1)}) {
      CHECK(other.node().scalarOp == ScalarOp::Multiply);
    }
    return Values();
  });
}

TEST_CASE("NaN survives relu, min and max") {
  forEachInstructionSet([] {
    const Tensors results = run({floats({NAN, 1, -2}), floats({0, NAN, 3})}, [](const Values& x) {
      return Values{relu(x[0]), maximum(x[0], x[1]), minimum(x[0], x[1]), reduce(ScalarOp::Max, x[1], {0})};
    });
    CHECK(difference(results[0], floats({NAN, 1, 0})) == 0);
    CHECK(difference(results[1], floats({NAN, NAN, 3})) == 0);
    CHECK(difference(results[2], floats({NAN, NAN, -2})) == 0);
    CHECK(std::isnan(results[3].number(0)));
  });
}

TEST_CASE("reductions around the edges of vectors and blocks") {
  const std::vector<int64_t> sizes{1, 2, 3, 10, 16, 17, 65, 511, 512, 513, 1030};
  Random random(3);
  for (int round = 0; round < 60; ++round) {
    const int64_t length = round < 2 ? 40000 + round : random.pick(sizes);
    const Shape shape{random.integer(1, 3), length, length > 600 ? random.integer(1, 2) : random.pick(sizes)};
    CAPTURE(text(shape));
    const Tensor x = random.tensor(shape, 0, 1);
    const Tensors expected{Tensor(DType::Float64, {shape[0], 1, shape[2]}),
                           Tensor(DType::Float64, {shape[0], 1, shape[2]})};
    for (int64_t i = 0; i < x.size(); ++i) {
      const int64_t at = i / (length * shape[2]) * shape[2] + i % shape[2];
      const double value = x.number(i);
      expected[0].elements<double>()[at] += value * value;
      expected[1].elements<double>()[at] = std::max(expected[1].number(at), value);
    }
    forEachInstructionSet([&] {
      const Tensors actual =
          run({x}, [](const Values& in) { return Values{sum(in[0] * in[0], {1}), reduce(ScalarOp::Max, in[0], {1})}; });
      CHECK(difference(actual[0], expected[0]) < 2e-6);
      CHECK(difference(actual[1], expected[1]) == 0);
    });
  }
}

TEST_CASE("integers wrap, and no division traps") {
  const Tensors results =
      run({Tensor::fromInts({7, -7, INT64_MIN, 5}), Tensor::fromInts({-2, 2, -1, 0})}, [](const Values& x) {
        return Values{x[0] / x[1], map(ScalarOp::Remainder, x[0], x[1]),
                      cast(cast(x[0], DType::Int8) * 20, DType::Int64)};
      });
  CHECK(results[0].toInts() == Ints{-3, -3, INT64_MIN, 0});
  CHECK(results[1].toInts() == Ints{1, -1, 0, 0});
  CHECK(results[2].toInts() == Ints{-116, 116, 0, 100});
}

TEST_CASE("float16 rounds to the nearest, and ties to even") {
  const Tensor half =
      converted(floats({1, 65504, 65520, 0x1p-24, 0x1p-25, 1 + 0x1p-11, 1 + 0x3p-11, -2}), DType::Float16);
  const std::span bits = half.elements<uint16_t>();
  CHECK(Ints(bits.begin(), bits.end()) == Ints{0x3c00, 0x7bff, 0x7c00, 1, 0, 0x3c00, 0x3c02, 0xc000});
  CHECK(difference(half, floats({1, 65504, INFINITY, 0x1p-24, 0, 1, 1 + 0x1p-9, -2})) == 0);
}

TEST_CASE("random numbers are uniform, follow the key, and are the same on every instruction set") {
  const auto draw = [](int64_t key) {
    return run({Tensor::fromInts({key}).reshaped({}), Tensor(DType::Float32, {20001})},
               [](const Values& x) { return Values{randomUniform(x[0], x[1])}; })[0];
  };
  const Tensor first = draw(1);
  const Tensor second = draw(2);
  Ints cells(16);
  for (int64_t i = 0; i < first.size(); ++i)
    ++cells.at(static_cast<size_t>(first.number(i) * 4) * 4 + static_cast<size_t>(second.number(i) * 4));
  for (const int64_t count : cells) CHECK(std::abs(count - 1250) < 150);
  forEachInstructionSet([&] { CHECK(difference(draw(1), first) == 0); });
}

TEST_CASE("Adam is one pass over its tensors, and flushes moments before they turn denormal") {
  const Tensor tiny = floats(std::vector<double>(100, 1.0001e-30));
  const Tensor weights = floats(std::vector<double>(100, 1));
  const Run result =
      compileAndRun({weights, tiny.clone(), tiny.clone(), Tensor(DType::Float32, {100})}, [](const Values& x) {
        const train::Trainee old{x[0], {x[1], x[2]}};
        return assignTrainee(old,
                             adamUpdate(old, x[3], scalarLike(x[0], 0.1), scalarLike(x[0], 9), {.weightDecay = 0.5}))
            .moments;
      });
  for (const Tensor& moment : result.outputs) CHECK(moment.number(99) == 0);
  CHECK(weights.number(99) == doctest::Approx(0.95));
  // The other two steps copy the moments out for this test.
  CHECK(result.plan.steps.size() == 3);
  CHECK(result.plan.arenaSize == 0);
}

}  // namespace gradlet::testing
