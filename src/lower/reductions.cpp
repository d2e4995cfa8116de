// The Reduce, Arg and cumulative operators.
#include "ir/composites.h"
#include "ir/rewrites.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void setReduced(const NodeContext& node, Value result, const Ints& axes) {
  node.setOutput(node.flag("keepdims", true) ? result : reshape(result, withoutAxes(result.shape(), axes)));
}

template <Value (*kReduce)(Value, const Ints&)>
void Reduce(const NodeContext& node) {
  const Value x = node.input(0);
  Ints axes = normalizeAxes(node.intsFrom(1, "axes"), x.rank());
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = range(0, x.rank());
  setReduced(node, cast(kReduce(widened(x), axes), x.type()), axes);
}

template <ScalarOp kOp>
void Arg(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = normalizeAxis(node.integer("axis", 0), x.rank());
  setReduced(node, argReduce(kOp, x, axis, node.flag("select_last_index")), {axis});
}

template <ScalarOp kOp>
Value plain(Value x, const Ints& axes) {
  return reduce(kOp, x, axes);
}

/// Integers go through float64 for the functions that only floats have.
template <Value (*kReduce)(Value, const Ints&)>
Value inFloats(Value x, const Ints& axes) {
  return cast(kReduce(isFloat(x.type()) ? x : cast(x, DType::Float64), axes), x.type());
}

Value sumOfSizes(Value x, const Ints& axes) { return sum(abs(x), axes); }
Value sumOfSquares(Value x, const Ints& axes) { return sum(x * x, axes); }
Value logOfSum(Value x, const Ints& axes) { return stableLog(sum(x, axes)); }

Value norm(Value x, const Ints& axes) { return rootOfSums(sumOfSquares(x, axes), 2); }

template <ScalarOp kOp>
void Cumulative(const NodeContext& node) {
  const int64_t axis = node.integerInput(1, 0);
  const auto ordered = [&](Value x) { return node.flag("reverse") ? flip(x, axis) : x; };
  Value x = ordered(node.input(0));
  if (node.flag("exclusive")) x = padAxis(x, axis, 1, -1, identityOf(kOp, x.type()));
  node.setOutput(ordered(accumulate(kOp, x, axis)));
}

void LogCumSumExp(const NodeContext& node) {
  node.setOutput(cast(logCumSumExp(widened(node.input(0)), node.integer("axis", 0)), node.input(0).type()));
}

}  // namespace

Value sizeToPower(Value x, int64_t p) {
  require(p > 0, "its p must be positive");
  return p == 2 ? x * x : power(abs(x), scalarLike(x, static_cast<double>(p)));
}

Value rootOfSums(Value sums, int64_t p) {
  // The root stays away from zero, where its gradient is infinite.
  const Value isZero = equal(sums, 0);
  return select(isZero, 0, power(select(isZero, 1, sums), scalarLike(sums, 1 / static_cast<double>(p))));
}

void lowerReduceSum(const NodeContext& node) { Reduce<sum>(node); }

Operators reductionOperators() {
  static constexpr Operator kOperators[] = {
      {"ArgMax", Arg<ScalarOp::Max>, "(data)", "axis keepdims select_last_index"},
      {"ArgMin", Arg<ScalarOp::Min>, "(data)", "axis keepdims select_last_index"},
      {"CumProd", Cumulative<ScalarOp::Multiply>, "x (axis)", "exclusive reverse"},
      {"CumSum", Cumulative<ScalarOp::Add>, "x (axis)", "exclusive reverse"},
      {"LogCumSumExp", LogCumSumExp, "X", "axis"},
      {"ReduceL1", Reduce<sumOfSizes>, "data (axes)", kReductionAttributes},
      {"ReduceL2", Reduce<inFloats<norm>>, "data (axes)", kReductionAttributes},
      {"ReduceLogSum", Reduce<inFloats<logOfSum>>, "data (axes)", kReductionAttributes},
      {"ReduceLogSumExp", Reduce<inFloats<logSumExp>>, "data (axes)", kReductionAttributes},
      {"ReduceMax", Reduce<plain<ScalarOp::Max>>, "data (axes)", kReductionAttributes},
      {"ReduceMean", Reduce<inFloats<mean>>, "data (axes)", kReductionAttributes},
      {"ReduceMin", Reduce<plain<ScalarOp::Min>>, "data (axes)", kReductionAttributes},
      {"ReduceProd", Reduce<plain<ScalarOp::Multiply>>, "data (axes)", kReductionAttributes},
      {"ReduceSum", lowerReduceSum, "data (axes)", kReductionAttributes},
      {"ReduceSumSquare", Reduce<sumOfSquares>, "data (axes)", kReductionAttributes},
  };
  return kOperators;
}

}  // namespace gradlet::lower
