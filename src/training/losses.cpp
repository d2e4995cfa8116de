#include "training/losses.h"

#include "base/error.h"

namespace gradlet {
namespace {

using ir::Value;

LossTerm classLoss(const LossOptions& loss, Value logits, Value labels) {
  train::ClassOptions classes = loss.classes;
  if (loss.classWeights) classes.classWeights = logits.builder().constant(loss.classWeights);
  if (loss.type == LossType::CrossEntropy)
    return {crossEntropy(logits, labels, classes), labelWeight(logits, labels, classes)};
  return {nextTokenCrossEntropy(logits, labels, classes), nextTokenWeight(logits, labels, classes)};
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
  if (loss.target.empty()) return {};
  onnx::ValueInfo feed{.name = loss.target, .type = loss.hasClasses() ? DType::Int64 : DType::Float32};
  feed.shape = output.shape;
  if (loss.hasClasses() && feed.shape) {
    const int64_t rank = std::ssize(*feed.shape);
    const int64_t axis = loss.type == LossType::CrossEntropy ? loss.classes.classAxis : -1;
    if (axis < -rank || axis >= rank) return {{.name = feed.name, .type = feed.type}};
    feed.shape->erase(feed.shape->begin() + normalizeAxis(axis, rank));
  }
  return {feed};
}

LossTerm termOf(const LossOptions& loss, Value output, Value target, const Scope& scope) {
  if (loss.type == LossType::Output) {
    require(output.size() == 1, "it must be a single number, but it has shape ", output.shape());
    return meanOverExamples(reshape(output, {}), scope);
  }
  if (loss.hasClasses()) return classLoss(loss, output, target);
  // Broadcasting [N] against [N, 1] would compare every pair, and train on a wrong number without a word.
  require(target.shape() == output.shape() && isFloat(target.type()), "'", loss.target, "' must be ", output.type(),
          output.shape(), " like that output, but it is ", target.type(), target.shape());
  const auto count = static_cast<double>(output.size());
  return {total(elementLosses(loss, output, cast(target, output.type()))) / count, scalarLike(output, count)};
}

ir::Values accuracyOf(const LossOptions& loss, Value output, Value target) {
  switch (loss.type) {
    case LossType::CrossEntropy: return countCorrect(output, target, loss.classes);
    case LossType::CausalLanguageModel: return countCorrectNextTokens(output, target, loss.classes);
    case LossType::BceWithLogits: return train::countCorrectSigns(output, target);
    default: return {};
  }
}

}  // namespace gradlet
