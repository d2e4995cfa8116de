// The forward operators that ONNX Runtime's rewrites put into training graphs and .ort files.
#include "ir/activations.h"
#include "lower/families.h"
#include "train/optimizers.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value biased(const NodeContext& node) { return node.hasInput(1) ? node.input(0) + node.input(1) : node.input(0); }

void Gelu(const NodeContext& node) { node.setOutput(gelu(biased(node))); }
void FastGelu(const NodeContext& node) { node.setOutput(tanhGelu(biased(node))); }
void QuickGelu(const NodeContext& node) { node.setOutput(swish(node.input(0), node.number("alpha", 1.702))); }
void ReduceAllL2(const NodeContext& node) { node.setOutput(train::jointNorm(node.inputs())); }

void BatchNormInternal(const NodeContext& node) {
  const Normalized batch = normalizeByBatch(node, false);
  node.setOutput(4, reshape(batch.inverseDeviation, node.input(4).shape()));
}

void SkipLayerNormalization(const NodeContext& node) {
  Value x = node.input(0) + node.input(1);
  if (node.hasInput(4)) x = x + node.input(4);
  const Normalized layer = normalize(x, {-1}, node.number("epsilon", 1e-12));
  const Value scaled = layer.value * node.input(2);
  node.setOutput(node.hasInput(3) ? scaled + node.input(3) : scaled);
  node.setOutput(1, layer.mean);
  node.setOutput(2, layer.inverseDeviation);
  node.setOutput(3, x);
}

void FusedMatMul(const NodeContext& node) {
  const auto operand = [&](size_t index, std::string_view side) {
    Value x = node.input(index);
    if (x.rank() < 2) return x;
    if (node.flag(text("transBatch", side))) x = moveAxis(x, 0, -2);
    return node.flag(text("trans", side)) ? transposeMatrices(x) : x;
  };
  node.setOutput(matmul(operand(0, "A"), operand(1, "B")) * node.number("alpha", 1));
}

void Scale(const NodeContext& node) {
  const Value scale = cast(reshape(node.input(1), {}), node.input(0).type());
  require(uniformValue(scale) != 0, "its scale is zero");
  node.setOutput(node.input(0) * (node.flag("scale_down") ? 1.0 / scale : scale));
}

void ScaledSum(const NodeContext& node) {
  Value result = scalarLike(node.input(0), 0);
  for (size_t i = 0; const Value term : node.inputs()) result = result + term * node.number(text("scale_", i++), 1);
  node.setOutput(result);
}

void BatchScale(const NodeContext& node) {
  for (size_t i = 0; i < node.node().outputs.size(); ++i)
    node.setOutput(i, node.input(0) * node.number(text("scale_", i), 1));
}

void ConcatTraining(const NodeContext& node) {
  Ints lengths;
  for (const Value part : node.inputs()) lengths.push_back(part.size(node.integer("axis")));
  node.setOutput(concat(node.inputs(), node.integer("axis")));
  node.setOutput(1, node.builder().constant(Tensor::fromInts(lengths)));
}

void FakeQuant(const NodeContext& node) {
  const Value scale = reshape(node.input(1), {});
  const Value zero = reshape(node.input(2), {});
  const Value level = map(ScalarOp::Round, {node.input(0) / scale}) + zero;
  const Value clamped = minimum(maximum(level, static_cast<double>(node.integer("quant_min", 0))),
                                static_cast<double>(node.integer("quant_max", 255)));
  node.setOutput((clamped - zero) * scale);
  node.setOutput(1, equal(level, clamped));
}

}  // namespace

Operators ortForwardOperators() {
  static constexpr Operator kOperators[] = {
      {"BatchNormInternal", BatchNormInternal, 0b111},
      {"BatchScale", BatchScale},
      {"BiasGelu", Gelu},
      {"ConcatTraining", ConcatTraining},
      {"FakeQuant", FakeQuant, kNoInput},
      {"FastGelu", FastGelu},
      {"FusedMatMul", FusedMatMul},
      {"Gelu", Gelu},
      {"QuickGelu", QuickGelu},
      {"ReduceAllL2", ReduceAllL2},
      {"ReduceSumTraining", lowerReduceSum, kFirstInput},
      {"Scale", Scale, kFirstInput},
      {"ScaledSum", ScaledSum},
      {"SkipLayerNormalization", SkipLayerNormalization},
      {"SoftmaxCrossEntropyLossInternal", lowerSoftmaxCrossEntropyLoss, kFirstInput},
      {"SplitTraining", lowerSplit, kFirstInput},
      {"Trilu", lowerTrilu, kFirstInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
