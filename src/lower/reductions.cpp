// The Reduce and Arg operators.
#include "ir/composites.h"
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
  setReduced(node, kReduce(x, axes), axes);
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
Value logOfSum(Value x, const Ints& axes) { return log(sum(x, axes)); }

Value norm(Value x, const Ints& axes) {
  // The root stays away from zero, where its gradient is infinite. The norm's gradient is zero there.
  const Value squares = sumOfSquares(x, axes);
  const Value isZero = equal(squares, 0);
  return select(isZero, 0, sqrt(select(isZero, 1, squares)));
}

}  // namespace

void lowerReduceSum(const NodeContext& node) { Reduce<sum>(node); }

Operators reductionOperators() {
  static constexpr Operator kOperators[] = {
      {"ArgMax", Arg<ScalarOp::Max>, kNoInput},
      {"ArgMin", Arg<ScalarOp::Min>, kNoInput},
      {"ReduceL1", Reduce<sumOfSizes>, kFirstInput},
      {"ReduceL2", Reduce<inFloats<norm>>, kFirstInput},
      {"ReduceLogSum", Reduce<inFloats<logOfSum>>, kFirstInput},
      {"ReduceLogSumExp", Reduce<inFloats<logSumExp>>, kFirstInput},
      {"ReduceMax", Reduce<plain<ScalarOp::Max>>, kFirstInput},
      {"ReduceMean", Reduce<inFloats<mean>>, kFirstInput},
      {"ReduceMin", Reduce<plain<ScalarOp::Min>>, kFirstInput},
      {"ReduceProd", Reduce<plain<ScalarOp::Multiply>>, kFirstInput},
      {"ReduceSum", lowerReduceSum, kFirstInput},
      {"ReduceSumSquare", Reduce<sumOfSquares>, kFirstInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
