// Loss functions, as graphs of primitives. Their maths is PyTorch's.
#pragma once

#include "ir/ops.h"

namespace gradlet::train {

enum class Reduction : uint8_t { Mean, Sum, None };

struct ClassOptions {
  int64_t classAxis = 1;
  int64_t ignoreIndex = -100;
  double labelSmoothing = 0;
  ir::Value classWeights;  // optional, [classes]
  Reduction reduction = Reduction::Mean;
  ir::Value labelWeights;  // optional, shaped as the labels
};

/// Labels have the shape of the scores without the class axis. One that is out of range stops the run.
/// The mean over no labels at all is 0.
ir::Value crossEntropy(ir::Value logits, ir::Value labels, const ClassOptions& options);
/// The classes are on the last axis, and each position predicts the label of the next.
ir::Value nextTokenCrossEntropy(ir::Value logits, ir::Value labels, ClassOptions options);
/// The target is shaped as the logits. There is one loss for each position, which is neither ignored nor reduced.
ir::Value softCrossEntropy(ir::Value logits, ir::Value probabilities, const ClassOptions& options);
/// Of [2 * pairs, features]: the cosine of each pair's first row with every pair's second, as [pairs, pairs].
ir::Value pairSimilarities(ir::Value rows);
ir::Value negativeLogLikelihood(ir::Value logProbabilities, ir::Value labels, const ClassOptions& options);
/// The gradient of crossEntropy in the logits, for graphs that arrive already differentiated.
ir::Value crossEntropyGradient(ir::Value lossGradient, ir::Value logProbabilities, ir::Value labels,
                               const ClassOptions& options);

/// What the mean of crossEntropy divides by: the summed weights of the labels that are not ignored.
ir::Value labelWeight(ir::Value scores, ir::Value labels, const ClassOptions& options);
ir::Value nextTokenWeight(ir::Value scores, ir::Value labels, ClassOptions options);

/// Two float32 scalars: how many labels have the highest score, and how many are not ignored.
ir::Values countCorrect(ir::Value scores, ir::Value labels, const ClassOptions& options);
ir::Values countCorrectNextTokens(ir::Value scores, ir::Value labels, ClassOptions options);
/// The same for yes-or-no targets, each of which has a logit.
ir::Values countCorrectSigns(ir::Value logits, ir::Value target);

// These give one loss per element.
ir::Value squaredError(ir::Value prediction, ir::Value target);
ir::Value absoluteError(ir::Value prediction, ir::Value target);
ir::Value huberError(ir::Value prediction, ir::Value target, double delta);
ir::Value binaryCrossEntropyWithLogits(ir::Value logits, ir::Value target);

}  // namespace gradlet::train
