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

void Gelu(const NodeContext& node) {
  const bool isExact = node.choice("approximate", {"none", "tanh"}) == 0;
  node.setOutput(isExact ? gelu(node.input(0)) : tanhGelu(node.input(0)));
}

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
      {"Celu", Celu},
      {"Elu", Elu},
      {"Gelu", Gelu},
      {"Hardmax", Hardmax, kNoInput},
      {"HardSigmoid", HardSigmoid},
      {"HardSwish", HardSwish},
      {"LeakyRelu", LeakyRelu},
      {"LogSoftmax", LogSoftmax},
      {"Mish", Mish},
      {"PRelu", PRelu},
      {"Relu", Relu},
      {"Selu", Selu},
      {"Shrink", Shrink},
      {"Sigmoid", Sigmoid},
      {"Softmax", Softmax},
      {"Softplus", Softplus},
      {"Softsign", Softsign},
      {"Swish", Swish},
      {"Tanh", Tanh},
      {"ThresholdedRelu", ThresholdedRelu},
  };
  return kOperators;
}

}  // namespace gradlet::lower
