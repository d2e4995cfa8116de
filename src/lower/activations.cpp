// Activation functions and softmax.
#include "ir/activations.h"

#include "ir/composites.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void Celu(const NodeContext& node) {
  const double alpha = node.number("alpha", 1);
  node.setOutput(exponentialLinear(node.input(0), alpha, 1 / alpha));
}

void Elu(const NodeContext& node) { node.setOutput(exponentialLinear(node.input(0), node.number("alpha", 1), 1)); }

Value geluOf(const NodeContext& node, Value x) { return node.chooses("approximate", "tanh") ? tanhGelu(x) : gelu(x); }
void Gelu(const NodeContext& node) { node.setOutput(geluOf(node, node.input(0))); }

/// Input 1 times `gate`, which is computed in at least float32.
void setGated(const NodeContext& node, Value gate) {
  require(gate.shape() == node.input(1).shape(), "its two inputs must have one shape");
  node.setOutput(cast(gate * widened(node.input(1)), node.input(1).type()));
}

void GeGLU(const NodeContext& node) { setGated(node, geluOf(node, widened(node.input(0)))); }
void SwiGLU(const NodeContext& node) { setGated(node, swish(widened(node.input(0)), node.number("alpha", 1))); }

void HardSigmoid(const NodeContext& node) {
  node.setOutput(hardSigmoid(node.input(0), node.number("alpha", 0.2), node.number("beta", 0.5)));
}

void HardSwish(const NodeContext& node) { node.setOutput(node.input(0) * hardSigmoid(node.input(0), 1.0 / 6, 0.5)); }
void LeakyRelu(const NodeContext& node) { node.setOutput(leakyRelu(node.input(0), node.number("alpha", 0.01))); }
void Mish(const NodeContext& node) { node.setOutput(node.input(0) * tanh(softplus(node.input(0)))); }
void PRelu(const NodeContext& node) { node.setOutput(leakyRelu(node.input(0), node.input(1))); }
void Relu(const NodeContext& node) { node.setOutput(relu(node.input(0))); }

void Selu(const NodeContext& node) {
  node.setOutput(exponentialLinear(node.input(0), node.number("alpha", 1.6732632423543772), 1) *
                 node.number("gamma", 1.0507009873554805));
}

void Sigmoid(const NodeContext& node) { node.setOutput(sigmoid(node.input(0))); }
void Softplus(const NodeContext& node) { node.setOutput(softplus(node.input(0))); }
void Softsign(const NodeContext& node) { node.setOutput(node.input(0) / (abs(node.input(0)) + 1)); }
void Swish(const NodeContext& node) { node.setOutput(swish(node.input(0), node.number("alpha", 1))); }
void Tanh(const NodeContext& node) { node.setOutput(tanh(node.input(0))); }

void ThresholdedRelu(const NodeContext& node) {
  node.setOutput(select(lessOrEqual(node.input(0), node.number("alpha", 1)), 0, node.input(0)));
}

void Shrink(const NodeContext& node) {
  const DType type = node.input(0).type();
  const Value x = cast(node.input(0), isFloat(type) ? type : DType::Float64);
  node.setOutput(
      cast(select(lessOrEqual(abs(x), node.number("lambd", 0.5)), 0, x - sign(x) * node.number("bias", 0)), type));
}

void Hardmax(const NodeContext& node) {
  const Ints axes = softmaxAxes(node, node.opset() >= 13);
  const Value x = mergeAxes(node.input(0), axes[0], std::ssize(axes));
  const Value positions = iota(node.builder(), DType::Int64, x.size(axes[0]), axes[0], x.rank());
  const Value wins = equal(positions, argReduce(ScalarOp::Max, x, axes[0]));
  node.setOutput(reshape(cast(wins, x.type()), node.input(0).shape()));
}

void Softmax(const NodeContext& node) { node.setOutput(softmax(node.input(0), softmaxAxes(node, node.opset() >= 13))); }

void LogSoftmax(const NodeContext& node) {
  node.setOutput(logSoftmax(node.input(0), softmaxAxes(node, node.opset() >= 13)));
}

}  // namespace

Ints softmaxAxes(const NodeContext& node, bool isSingleAxis) {
  const int64_t rank = node.input(0).rank();
  const int64_t axis = normalizeAxis(node.integer("axis", isSingleAxis ? -1 : 1), rank);
  return range(axis, isSingleAxis ? axis + 1 : rank);
}

Value guardedSoftmax(const NodeContext& where) {
  Lowering& lowering = where.lowering();
  const onnx::Node* test = lowering.producerOf(where.node().input(0));
  const onnx::Node* source = lowering.producerOf(where.node().input(2));
  if (test == nullptr || source == nullptr || !test->is("IsNaN") || !source->is("Softmax") ||
      test->input(0) != source->output()) {
    return {};
  }
  const NodeContext node(lowering, *source);
  const Ints axes = softmaxAxes(node, node.opset() >= 13);
  const Value isSound = isFinite(peakOf(node.input(0), axes));
  return select(isSound, softmax(select(isSound, node.input(0), 0), axes), where.input(1));
}

Operators activationOperators() {
  static constexpr Operator kOperators[] = {
      {"Celu", Celu, "X", "alpha"},
      {"Elu", Elu, "X", "alpha"},
      {"GeGLU", GeGLU, "A B", "approximate=none|tanh"},
      {"Gelu", Gelu, "X", "approximate=none|tanh"},
      {"Hardmax", Hardmax, "(input)", "axis"},
      {"HardSigmoid", HardSigmoid, "X", "alpha beta"},
      {"HardSwish", HardSwish, "X"},
      {"LeakyRelu", LeakyRelu, "X", "alpha"},
      {"LogSoftmax", LogSoftmax, "input", "axis"},
      {"Mish", Mish, "X"},
      {"PRelu", PRelu, "X slope"},
      {"Relu", Relu, "X"},
      {"Selu", Selu, "X", "alpha gamma"},
      {"Shrink", Shrink, "input", "bias lambd"},
      {"Sigmoid", Sigmoid, "X"},
      {"Softmax", Softmax, "input", "axis"},
      {"Softplus", Softplus, "X"},
      {"Softsign", Softsign, "input"},
      {"SwiGLU", SwiGLU, "A B", "alpha"},
      {"Swish", Swish, "X", "alpha"},
      {"Tanh", Tanh, "input"},
      {"ThresholdedRelu", ThresholdedRelu, "X", "alpha"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
