// The loss operators of the ONNX standard.
#include "ir/composites.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

void NegativeLogLikelihoodLoss(const NodeContext& node) {
  node.setOutput(negativeLogLikelihood(node.input(0), node.input(1), classOptions(node, 2)));
}

}  // namespace

void lowerSoftmaxCrossEntropyLoss(const NodeContext& node) {
  if (!node.wantsOutput(1)) return node.setOutput(crossEntropy(node.input(0), node.input(1), classOptions(node, 2)));
  const ir::Value logProbabilities = logSoftmax(node.input(0), {1});
  node.setOutput(negativeLogLikelihood(logProbabilities, node.input(1), classOptions(node, 2)));
  node.setOutput(1, logProbabilities);
}

train::ClassOptions classOptions(const NodeContext& node, size_t weightsInput) {
  // ONNX Runtime's internal forms take the ignored label as the next input. Where none is given it is -1.
  const Ints ignored = node.hasInput(weightsInput + 1) ? node.tensorInput(weightsInput + 1).toInts()
                                                       : Ints{node.node().intAttribute("ignore_index", -1)};
  return {.ignoreIndex = ignored.empty() ? -1 : ignored[0],
          .classWeights = node.optionalInput(weightsInput),
          .reduction = static_cast<train::Reduction>(node.choice("reduction"))};
}

Operators lossOperators() {
  static constexpr Operator kOperators[] = {
      {"NegativeLogLikelihoodLoss", NegativeLogLikelihoodLoss, "input (target) (weight)", kLossAttributes},
      {"SoftmaxCrossEntropyLoss", lowerSoftmaxCrossEntropyLoss, "scores (labels) (weights) -> output log_prob",
       kLossAttributes},
  };
  return kOperators;
}

}  // namespace gradlet::lower
