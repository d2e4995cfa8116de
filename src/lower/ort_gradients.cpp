// The gradient operators in ONNX Runtime's training graphs. They call the helpers that our own rules call.
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void ReluGrad(const NodeContext& node) { node.setOutput(keepIfPositive(node.input(0), node.input(1))); }

void SoftmaxCrossEntropyLossGrad(const NodeContext& node) {
  const Value gradient = crossEntropyGradient(node.input(0), node.input(1), node.input(2), classOptions(node, 3));
  node.setOutput(node.hasInput(5) ? gradient + node.input(5) : gradient);
}

void setBiasGradient(const NodeContext& node, Value gradient) {
  if (node.wantsOutput(2)) node.setOutput(2, reshape(sum(gradient, axesAroundChannels(gradient)), {gradient.size(1)}));
}

void requireOutputShape(Value gradient, Value x, int64_t channels, const Shape& spatial) {
  const Shape shape = joined({x.size(0), channels}, spatial);
  require(gradient.shape() == shape, "expected a gradient of shape ", shape);
}

void ConvGrad(const NodeContext& node) {
  const Value gradient = node.input(0);
  const Value x = node.input(1);
  const Value weights = node.input(2);
  const Windows windows = convolutionWindows(node, x, weights);
  requireOutputShape(gradient, x, weights.size(0), windows.positions);
  setBiasGradient(node, gradient);
  if (node.wantsOutput(1)) node.setOutput(1, convolutionWeightGradient(x, gradient, windows));
  if (node.wantsOutput(0)) node.setOutput(transposedConvolution(gradient, weights, windows, sublist(x.shape(), 2, x.rank())));
}

void MaxPoolGrad(const NodeContext& node) {
  // The node has neither the input nor its shape, but its indices lead to the pool that has.
  node.input(1);
  const onnx::Node* pool = node.lowering().producerOf(node.node().inputs[1]);
  require(pool != nullptr && pool->opType == "MaxPool", "its indices must come straight from a MaxPool");
  const NodeContext forward(node.lowering(), *pool);
  node.setOutput(maxPoolGradient(node.input(0), forward.input(0), poolWindows(forward, forward.input(0))));
}

}  // namespace

Operators poolGradientOperators() {
  static constexpr Operator kOperators[] = {{"MaxPoolGrad", MaxPoolGrad}};
  return kOperators;
}

Operators gradientOperators() {
  static constexpr Operator kOperators[] = {
      {"ConvGrad", ConvGrad},
      {"ReluGrad", ReluGrad},
      {"SoftmaxCrossEntropyLossGrad", SoftmaxCrossEntropyLossGrad},
  };
  return kOperators;
}

}  // namespace gradlet::lower
