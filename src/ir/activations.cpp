// Exporters order GELU's factors in many ways, so a formula is told by its values and not by its form. Only short
// formulas of analytic operations are tried, and two of those that agree at many points are the same.
#include "ir/activations.h"

#include <algorithm>
#include <cmath>

#include "base/scalar_math.h"

namespace gradlet::ir {
namespace {

constexpr int kLongestActivation = 24;

bool isMapOf(Value x, std::initializer_list<ScalarOp> ops) {
  return x.op() == Op::Map && std::ranges::count(ops, x.node().scalarOp) > 0;
}

bool isArithmetic(Value x) { return isMapOf(x, {ScalarOp::Add, ScalarOp::Multiply, ScalarOp::Divide}); }
bool isCurve(Value x) { return isMapOf(x, {ScalarOp::Erf, ScalarOp::Tanh}); }

double apply(ScalarOp op, double a, double b = 0) {
  return applyScalar(op, DType::Float64, {.real = a}, {.real = b}, {}).real;
}

/// NaN if `formula` depends on anything but `x`, or takes more than `budget` operations.
double evaluate(Value formula, Value x, double at, int& budget) {
  if (formula == x) return at;
  if (const std::optional<double> constant = uniformValue(formula)) return *constant;
  if (--budget < 0 || !(isArithmetic(formula) || isCurve(formula))) return NAN;
  const double first = evaluate(formula.input(0), x, at, budget);
  return apply(formula.node().scalarOp, first, isCurve(formula) ? 0 : evaluate(formula.input(1), x, at, budget));
}

bool computes(Value formula, ScalarOp op, Value x) {
  return std::ranges::all_of(std::initializer_list<double>{0.3, -0.6, 1.1, -1.7, 2.2, -2.9, 4, -6, 9}, [&](double at) {
    int budget = kLongestActivation;
    return std::abs(evaluate(formula, x, at, budget) - apply(op, at)) < 1e-6;
  });
}

Value findCurve(Value formula, int depth) {
  if (isCurve(formula)) return formula;
  if (depth == 0 || !isArithmetic(formula)) return {};
  const Value found = findCurve(formula.input(1), depth - 1);
  return found ? found : findCurve(formula.input(0), depth - 1);
}

}  // namespace

Value recognizeGelu(Value y) {
  const Value curve = isFloat(y.type()) ? findCurve(y, 4) : Value();
  if (!curve) return y;
  const ScalarOp op = curve.node().scalarOp == ScalarOp::Erf ? ScalarOp::Gelu : ScalarOp::TanhGelu;
  // Every path down from the curve's argument that avoids the constants leads to x.
  Value x = curve.input(0);
  for (int depth = 0; depth < 8 && isArithmetic(x); ++depth) {
    x = x.input(uniformValue(x.input(0)) ? 1 : 0);
    if (computes(y, op, x)) return map(op, {x});
  }
  return y;
}

}  // namespace gradlet::ir
