// Operators that reach a training graph only if the base model already held them.
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// How much each class of each example counts in a cross-entropy whose classes are on the last axis.
/// The labels are probabilities, or class numbers with an optional weight per example after them.
Value classShares(const NodeContext& node, Value scores, size_t labelsInput) {
  const Value labels = node.input(labelsInput);
  const int64_t classes = scores.size(-1);
  const Shape column = joined(sublist(scores.shape(), 0, scores.rank() - 1), {1});
  const Value weights = node.hasInput(labelsInput + 1) ? reshape(node.input(labelsInput + 1), column)
                                                       : filled(node.builder(), scores.type(), column, 1);
  Value shares = labels;
  if (!isFloat(labels.type())) {
    const Value numbers =
        checkedRange(labels, 0, classes, 0, text("The labels must be class numbers from 0 to ", classes - 1));
    shares = cast(equal(reshape(numbers, column), iota(node.builder(), DType::Int64, classes)), scores.type());
  }
  require(shares.shape() == scores.shape(), "its labels do not fit its scores");
  return shares * (node.choice("reduction", {"mean", "sum"}) == 0 ? weights / total(weights) : weights);
}

void SoftmaxCrossEntropy(const NodeContext& node) {
  const Value logProbabilities = logSoftmax(node.input(0), {-1});
  node.setOutput(-total(logProbabilities * classShares(node, logProbabilities, 1)));
  node.setOutput(1, logProbabilities);
}

void SoftmaxCrossEntropyGrad(const NodeContext& node) {
  const Value shares = classShares(node, node.input(1), 2);
  node.setOutput((exp(node.input(1)) * sum(shares, {-1}) - shares) * reshape(node.input(0), {}));
}

/// The values of the 4-bit codes of bitsandbytes: FP4, then NF4.
constexpr float kCodeValues[2][16] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, 0, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F,
     -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.5250731F, -0.3949175F, -0.2844414F, -0.1847734F, -0.09105004F, 0, 0.0795803F, 0.1609302F,
     0.2461123F, 0.3379152F, 0.4407098F, 0.562617F, 0.7229568F, 1}};

void MatMulBnb4(const NodeContext& node) {
  const Shape shape{node.integer("N"), node.integer("K")};
  const int64_t count = elementCount(shape);
  const int64_t blockSize = node.integer("block_size");
  const Value table = node.builder().constant(Tensor::fromFloats(kCodeValues[node.flag("quant_type") ? 1 : 0]));
  require(node.input(1).type() == DType::Uint8, "its weights must be uint8");

  // Two codes to a byte, the first in the high half.
  const Value bytes = cast(reshape(node.input(1), {node.input(1).size(), 1}), DType::Int64);
  const Value codes = concat({bytes / 16, map(ScalarOp::Remainder, bytes, 16)}, 1);
  const Value scales = broadcast(reshape(node.input(2), {node.input(2).size(), 1}), {node.input(2).size(), blockSize});
  const auto leading = [&](Value x) { return reshape(sliceAxis(reshape(x, {x.size()}), 0, 0, count), shape); };
  const Value weights = cast(gather(table, leading(codes), 0), scales.type()) * leading(scales);
  node.setOutput(matmul(node.input(0), node.flag("transB", true) ? transposeMatrices(weights) : weights));
}

}  // namespace

Operators legacyOperators() {
  static constexpr Operator kOperators[] = {
      {"MatMulBnb4", MatMulBnb4, kFirstInput},
      {"SoftmaxCrossEntropy", SoftmaxCrossEntropy, kFirstInput},
      {"SoftmaxCrossEntropyGrad", SoftmaxCrossEntropyGrad},
  };
  return kOperators;
}

Operators sparseLegacyOperators() {
  static constexpr Operator kOperators[] = {
      {"SparseSoftmaxCrossEntropy", SoftmaxCrossEntropy, kFirstInput},
      {"SparseSoftmaxCrossEntropyGrad", SoftmaxCrossEntropyGrad},
  };
  return kOperators;
}

}  // namespace gradlet::lower
