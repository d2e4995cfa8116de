// Operators that reach a training graph only if the base model already held them.
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

constexpr char kAttributes[] = "reduction=mean|sum";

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
  return shares * (node.chooses("reduction", "sum") ? weights : weights / total(weights));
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

}  // namespace

Operators legacyOperators() {
  static constexpr Operator kOperators[] = {
      {"SoftmaxCrossEntropy", SoftmaxCrossEntropy, "logits (label) -> Y log_prob", kAttributes},
      {"SoftmaxCrossEntropyGrad", SoftmaxCrossEntropyGrad, "dY log_prob label", kAttributes},
  };
  return kOperators;
}

Operators sparseLegacyOperators() {
  static constexpr Operator kOperators[] = {
      {"SparseSoftmaxCrossEntropy", SoftmaxCrossEntropy, "logits (label) (weight) -> Y log_prob", kAttributes},
      {"SparseSoftmaxCrossEntropyGrad", SoftmaxCrossEntropyGrad, "dY log_prob label weight", kAttributes},
  };
  return kOperators;
}

}  // namespace gradlet::lower
