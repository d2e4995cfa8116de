#include "ir/rewrites.h"

#include <cmath>

#include "base/function_ref.h"
#include "ir/composites.h"

namespace gradlet::ir {
namespace {

/// How many nodes one search may look at, and how many views may lie between two of them. The limits keep lowering
/// linear in the size of the graph.
constexpr int kLongestFormula = 32;
constexpr int kMostViews = 4;

bool isMap(Value x, ScalarOp op) { return x.op() == Op::Map && x.node().scalarOp == op; }
bool isRearrangement(Value x) { return x.op() == Op::Reshape || x.op() == Op::Transpose || x.op() == Op::Broadcast; }

Value beneathViews(Value x) {
  for (int depth = 0; depth < kMostViews && isRearrangement(x); ++depth) x = x.input(0);
  return x;
}

/// Applies the element-wise `function` under the views of `x`. The result is empty if the function's is.
Value mapUnderViews(Value x, FunctionRef<Value(Value)> function) {
  if (!isRearrangement(x)) return function(x);
  if (isRearrangement(beneathViews(x))) return {};
  const Value inner = mapUnderViews(x.input(0), function);
  if (!inner) return {};
  if (x.op() == Op::Transpose) return transpose(inner, x.node().order);
  return x.op() == Op::Reshape ? reshape(inner, x.shape()) : broadcast(inner, x.shape());
}

Value logAddExp(Value a, Value b) {
  if (uniformValue(a) == 0) return softplus(b);
  if (uniformValue(b) == 0) return softplus(a);
  const Value peak = stopGradient(maximum(a, b));
  const Value shift = select(isFinite(peak), peak, 0);
  return log(exp(a - shift) + exp(b - shift)) + shift;
}

/// Whether `x` is a difference from a maximum, whose exponential is safe already.
bool isBelowPeak(Value x) {
  x = beneathViews(x);
  if (!isMap(x, ScalarOp::Subtract)) return false;
  const Value peak = beneathViews(x.input(1));
  return peak.op() == Op::Reduce && peak.node().scalarOp == ScalarOp::Max;
}

class LogarithmFinder {
 public:
  Value find(Value x) {
    if (--budget_ < 0) return {};
    if (const std::optional<double> constant = uniformValue(x))
      return *constant > 0 ? filled(x.builder(), x.type(), x.shape(), std::log(*constant)) : Value();
    return mapUnderViews(x, [&](Value inner) { return inner.op() == Op::Map ? ofMap(inner) : ofReduction(inner); });
  }

 private:
  Value ofReduction(Value x) {
    const Node& node = x.node();
    if (node.composite == Composite::Softmax)
      return transpose(logSoftmax(x.input(1), node.axes), inversePermutation(node.order));
    const Value terms = node.op == Op::Reduce && node.scalarOp == ScalarOp::Add ? find(x.input(0)) : Value();
    if (!terms) return {};
    return isBelowPeak(terms) ? log(x) : logSumExp(terms, node.axes);
  }

  Value ofMap(Value x) {
    const ScalarOp op = x.node().scalarOp;
    const Value a = x.input(0);
    if (op == ScalarOp::Exp) return a;
    if (op == ScalarOp::Sigmoid) return -softplus(-a);
    if (op == ScalarOp::Power && uniformValue(a) > 0) return x.input(1) * log(a);
    if (op == ScalarOp::Subtract && uniformValue(a) == 1 && isMap(x.input(1), ScalarOp::Sigmoid))
      return -softplus(x.input(1).input(0));
    if (op != ScalarOp::Add && op != ScalarOp::Multiply && op != ScalarOp::Divide) return {};
    const Value b = x.input(1);
    // Any constant but 1 in a sum is an epsilon, which keeps the logarithm finite as it is.
    if (op == ScalarOp::Add && (uniformValue(a).value_or(1) != 1 || uniformValue(b).value_or(1) != 1)) return {};
    const Value first = find(a);
    const Value second = first ? find(b) : Value();
    if (!second) return {};
    if (op == ScalarOp::Add) return logAddExp(first, second);
    return op == ScalarOp::Multiply ? first + second : first - second;
  }

  int budget_ = kLongestFormula;
};

bool sumsSquares(Value x, int& budget) {
  if (--budget < 0 || x.node().inputs.empty()) return false;
  const auto holdsFor = [&](size_t input) { return sumsSquares(x.input(input), budget); };
  // An average pool is a convolution.
  if (x.op() == Op::Composite) return x.node().composite == Composite::Convolution && holdsFor(1);
  if (x.op() != Op::Map) return x.op() != Op::MatMul && holdsFor(0);
  switch (x.node().scalarOp) {
    case ScalarOp::Abs: return true;
    case ScalarOp::Copy:
    case ScalarOp::Cast:
    case ScalarOp::Sqrt:
    case ScalarOp::Divide: return holdsFor(0);
    case ScalarOp::Add: return holdsFor(0) && holdsFor(1);
    case ScalarOp::Multiply: return x.input(0) == x.input(1) || holdsFor(0) || holdsFor(1);
    case ScalarOp::Power: return uniformValue(x.input(1)) > 1 || holdsFor(0);
    // Distances from a matrix product are clamped, as rounding can take their squares below zero.
    case ScalarOp::Max:
    case ScalarOp::Select: return uniformValue(x.input(0)) == 0 || uniformValue(x.input(1)) == 0;
    default: return false;
  }
}

}  // namespace

Value logOfExponentials(Value x) { return isFloat(x.type()) ? LogarithmFinder().find(x) : Value(); }

Value stableLog(Value x) {
  const Value found = x.node().isConstant ? Value() : logOfExponentials(x);
  return found ? found : log(x);
}

Value stableArctangent(Value x) {
  if (!isMap(beneathViews(x), ScalarOp::Divide) || x.node().isConstant) return map(ScalarOp::Atan, {x});
  return mapUnderViews(x, [](Value slope) {
    const Value rise = slope.input(0);
    const Value run = slope.input(1);
    const Value angle = map(ScalarOp::Atan, {select(both(equal(rise, 0), equal(run, 0)), 0, slope)});
    return markComposite(Composite::Arctangent, angle, {rise, run});
  });
}

Value logCumSumExp(Value x, int64_t axis) {
  // Each round doubles how far back every element has looked.
  for (int64_t reach = 1; reach < x.size(axis); reach *= 2)
    x = logAddExp(x, padAxis(x, axis, reach, -reach, -INFINITY));
  return x;
}

bool isSumOfSquares(Value x) {
  int budget = kLongestFormula;
  return sumsSquares(x, budget);
}

}  // namespace gradlet::ir
