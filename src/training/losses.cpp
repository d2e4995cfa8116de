#include "training/losses.h"

#include "base/error.h"

namespace gradlet {
namespace {

using ir::Value;

bool areSoft(const LossOptions& loss, Value logits, Value labels) {
  return loss.type == LossType::CrossEntropy && isFloat(labels.type()) && labels.shape() == logits.shape();
}

/// One weight for each example, repeated to the shape of `like`. It is empty if `weights` is.
Value spreadWeights(Value weights, Value like) {
  if (!weights) return {};
  const Shape expected{like.rank() > 0 ? like.size(0) : 1};
  require(weights.shape() == expected, "'", kWeightsFeed, "' must have one number for each example, as ", expected,
          ", but it has shape ", weights.shape());
  weights = cast(weights, DType::Float32);
  requireFinite(sqrt(weights), kRuleForWeights);
  Shape column(like.rank(), 1);
  if (!column.empty()) column[0] = expected[0];
  return broadcast(reshape(weights, column), like.shape());
}

/// It is 0 if all weights are.
LossTerm meanOf(Value losses, Value exampleWeights) {
  const auto count = static_cast<double>(losses.size());
  if (!exampleWeights) return {total(losses) / count, scalarLike(losses, count)};
  const Value weights = spreadWeights(exampleWeights, losses);
  const Value weight = total(weights);
  return {total(losses * weights) / select(equal(weight, 0), 1, weight), weight};
}

LossTerm classLoss(const LossOptions& loss, Value logits, Value labels, Value weights) {
  train::ClassOptions classes = loss.classes;
  if (loss.classWeights) classes.classWeights = logits.builder().constant(loss.classWeights);
  if (areSoft(loss, logits, labels))
    return meanOf(softCrossEntropy(logits, cast(labels, logits.type()), classes), weights);
  classes.labelWeights = spreadWeights(weights, labels);
  if (loss.type == LossType::CrossEntropy)
    return {crossEntropy(logits, labels, classes), labelWeight(logits, labels, classes)};
  return {nextTokenCrossEntropy(logits, labels, classes), nextTokenWeight(logits, labels, classes)};
}

/// Each pair's own second row is its class.
Value pairLabels(Value similarities) { return iota(similarities.builder(), DType::Int64, similarities.size(0)); }

LossTerm contrastiveLoss(const LossOptions& loss, Value rows, Value weights) {
  const Value scores = train::pairSimilarities(rows) / loss.temperature;
  // In `fit` every feed has a row for each of the model's, so a pair may have two weights.
  if (weights && weights.shape() == Shape{rows.size(0)})
    weights = withoutAxis(mean(splitAxis(cast(weights, DType::Float32), 0, scores.size(0)), {1}), 1);
  return meanOf(train::crossEntropy(scores, pairLabels(scores), {.reduction = train::Reduction::None}), weights);
}

Value elementLosses(const LossOptions& loss, Value output, Value target) {
  switch (loss.type) {
    case LossType::L1: return train::absoluteError(output, target);
    case LossType::Huber: return train::huberError(output, target, loss.huberDelta);
    case LossType::BceWithLogits: return train::binaryCrossEntropyWithLogits(output, target);
    default: return train::squaredError(output, target);
  }
}

}  // namespace

std::vector<onnx::ValueInfo> feedsOf(const LossOptions& loss, const onnx::ValueInfo& output) {
  std::vector<onnx::ValueInfo> feeds;
  if (loss.hasClasses()) {
    onnx::ValueInfo& labels = feeds.emplace_back(onnx::ValueInfo{.name = loss.target, .type = DType::Int64});
    const int64_t rank = output.shape ? std::ssize(*output.shape) : 0;
    const int64_t axis = loss.type == LossType::CrossEntropy ? loss.classes.classAxis : -1;
    if (output.shape && axis >= -rank && axis < rank) {
      std::vector<onnx::Dimension>& shape = labels.shape.emplace(*output.shape);
      shape.erase(shape.begin() + normalizeAxis(axis, rank));
    }
  }
  // For crossEntropy this is the second form, soft labels.
  if (!loss.target.empty() && loss.type != LossType::CausalLanguageModel)
    feeds.push_back({.name = loss.target, .type = DType::Float32, .shape = output.shape});
  if (loss.isWeighted) {
    const onnx::Dimension rows = output.shape && !output.shape->empty() ? output.shape->front() : onnx::Dimension();
    feeds.push_back({.name = std::string(kWeightsFeed), .type = DType::Float32, .shape = std::vector{rows}});
  }
  return feeds;
}

LossTerm termOf(const LossOptions& loss, Value output, Value target, Value weights, const Scope& scope) {
  if (loss.type == LossType::Output) {
    require(output.size() == 1, "it must be a single number, but it has shape ", output.shape());
    return meanOverExamples(reshape(output, {}), scope);
  }
  if (loss.type == LossType::Contrastive) return contrastiveLoss(loss, output, weights);
  if (loss.hasClasses()) return classLoss(loss, output, target, weights);
  // Broadcasting [N] against [N, 1] would compare every pair, and train on a wrong number without a word.
  require(target.shape() == output.shape() && isFloat(target.type()), "'", loss.target, "' must be ", output.type(),
          output.shape(), " like that output, but it is ", target.type(), target.shape());
  return meanOf(elementLosses(loss, output, cast(target, output.type())), weights);
}

ir::Values accuracyOf(const LossOptions& loss, Value output, Value target) {
  if (areSoft(loss, output, target)) {
    const int64_t axis = normalizeAxis(loss.classes.classAxis, target.rank());
    return countCorrect(output, withoutAxis(argReduce(ScalarOp::Max, target, axis), axis), train::ClassOptions{axis});
  }
  if (loss.type == LossType::Contrastive) {
    const Value scores = train::pairSimilarities(output);
    return train::countCorrect(scores, pairLabels(scores), {});
  }
  switch (loss.type) {
    case LossType::CrossEntropy: return countCorrect(output, target, loss.classes);
    case LossType::CausalLanguageModel: return countCorrectNextTokens(output, target, loss.classes);
    case LossType::BceWithLogits: return train::countCorrectSigns(output, target);
    default: return {};
  }
}

}  // namespace gradlet
