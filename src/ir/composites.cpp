#include "ir/composites.h"

#include <algorithm>

namespace gradlet::ir {

Value markComposite(Composite kind, Value result, const Values& arguments, Ints axes,
                    std::shared_ptr<const Windows> windows) {
  if (result.node().isConstant) return result;
  // A transposition stays outside, where the next operator can see the layout.
  const Ints order = orderOf(result);
  if (result.op() == Op::Transpose) result = result.input(0);
  Node node{.op = Op::Composite,
            .composite = kind,
            .type = result.type(),
            .shape = result.shape(),
            .inputs = {result.id()},
            .order = order,
            .axes = std::move(axes),
            .windows = std::move(windows),
            .layoutSource = result.node().layoutSource};
  for (const Value argument : arguments) node.inputs.push_back(argument.id());
  return transpose(result.builder().add(std::move(node)), order);
}

Value peakOf(Value x, const Ints& axes) { return stopGradient(reduce(ScalarOp::Max, x, axes)); }

Value softmax(Value x, const Ints& axes) {
  const Value weights = exp(x - peakOf(x, axes));
  return markComposite(Composite::Softmax, weights * (1.0 / sum(weights, axes)), {x}, axes);
}

Value softmaxGradient(Value gradient, Value y, const Ints& axes) { return y * (gradient - sum(gradient * y, axes)); }

Value logSoftmax(Value x, const Ints& axes) {
  const Value shifted = x - peakOf(x, axes);
  return shifted - log(sum(exp(shifted), axes));
}

Value logSumExp(Value x, const Ints& axes) {
  const Value peak = peakOf(x, axes);
  const Value shift = select(isFinite(peak), peak, 0);
  return log(sum(exp(x - shift), axes)) + shift;
}

Normalized normalize(Value x, const Ints& axes, double epsilon) {
  if (isShortFloat(x.type())) {
    // The squares would overflow. The statistics stay float32.
    Normalized wide = normalize(widened(x), axes, epsilon);
    wide.value = cast(wide.value, x.type());
    return wide;
  }
  const Value average = mean(x, axes);
  // With the other sign, the differences are not the same value as below, so neither pass has to store them.
  const Value variance = mean((average - x) * (average - x), axes);
  const Value inverseDeviation = 1.0 / sqrt(variance + epsilon);
  const Value value =
      markComposite(Composite::Normalize, (x - average) * inverseDeviation, {x, stopGradient(inverseDeviation)}, axes);
  return {value, average, variance, inverseDeviation};
}

Value normalizeGradient(Value gradient, Value normalized, Value inverseDeviation, const Ints& axes) {
  // Batch normalisation's scale is constant along the axes, so it can wait until last. The two sums are then the
  // ones that the gradients of the bias and of the scale need anyway.
  const Ints order = orderOf(gradient);
  const Value product = gradient.op() == Op::Transpose ? gradient.input(0) : gradient;
  if (product.op() == Op::Map && product.node().scalarOp == ScalarOp::Multiply &&
      product.input(1).op() == Op::Broadcast) {
    const Value scale = transpose(product.input(1).input(0), order);
    if (std::ranges::all_of(axes, [&](int64_t axis) { return scale.size(axis) == 1; })) {
      gradient = transpose(product.input(0), order);
      inverseDeviation = inverseDeviation * scale;
    }
  }
  const Value offset = mean(gradient, axes);
  const Value slope = mean(gradient * normalized, axes);
  return (gradient - (normalized * slope + offset)) * inverseDeviation;
}

}  // namespace gradlet::ir
