#include "training/objective.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "runtime/inputs.h"

namespace gradlet {
namespace {

using ir::Value;

/// The node that last changed the numbers in `name`, or null.
const onnx::Node* findLastStep(const onnx::Model& model, std::string_view name) {
  for (size_t index = model.nodes.size(); index-- > 0;) {
    const onnx::Node& node = model.nodes[index];
    if (node.output() != name) continue;
    const auto isNode = [&](std::string_view op) { return node.is(op); };
    if (std::ranges::none_of(std::array{"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"},
                             isNode))
      return &node;
    name = node.input(0);
  }
  return nullptr;
}

void warnOfProbabilities(const onnx::Model& model, const LossOptions& loss, const Log& log) {
  const onnx::Node* last = findLastStep(model, loss.output);
  const bool wantsLogits = loss.hasClasses() || loss.type == LossType::BceWithLogits;
  if (!wantsLogits || last == nullptr || !(last->is("Softmax") || last->is("Sigmoid"))) return;
  log.write(LogLevel::Warning, "The loss expects logits, but '", loss.output, "' comes from a ", last->opType,
            " node, so the model will learn badly. Give the loss the option output: '", last->input(0), "'.");
}

Value classLoss(const LossOptions& loss, Value logits, Value labels) {
  train::ClassOptions classes = loss.classes;
  if (loss.classWeights) classes.classWeights = logits.builder().constant(loss.classWeights);
  return loss.type == LossType::CrossEntropy ? crossEntropy(logits, labels, classes)
                                             : nextTokenCrossEntropy(logits, labels, classes);
}

Value elementLosses(const LossOptions& loss, Value output, Value target) {
  switch (loss.type) {
    case LossType::L1: return train::absoluteError(output, target);
    case LossType::Huber: return train::huberError(output, target, loss.huberDelta);
    case LossType::BceWithLogits: return train::binaryCrossEntropyWithLogits(output, target);
    default: return train::squaredError(output, target);
  }
}

Value lossOf(const LossOptions& loss, Value output, Value target) {
  if (loss.type == LossType::Output) {
    require(output.size() == 1, "it must be a single number, but it has shape ", output.shape());
    return reshape(output, {});
  }
  if (loss.hasClasses()) return classLoss(loss, output, target);
  // Broadcasting [N] against [N, 1] would compare every pair, and train on a wrong number without a word.
  require(target.shape() == output.shape() && isFloat(target.type()), "'", loss.target, "' must be ", output.type(),
          output.shape(), " like that output, but it is ", target.type(), target.shape());
  return total(elementLosses(loss, output, cast(target, output.type()))) / static_cast<double>(output.size());
}

}  // namespace

Objective::Objective(const AdaptedModel& adapted, const TrainingOptions& options, const SessionOptions& sessionOptions)
    : model_(adapted.trained),
      losses_(options.losses),
      extraOutputs_(options.outputs),
      inputs_(sessionOptions.withOverrides(model_->inputs)) {
  for (LossOptions& loss : losses_) {
    if (loss.output.empty()) loss.output = model_->outputs[0].name;
    requireValue(*model_, loss.output, "loss");
    warnOfProbabilities(*model_, loss, sessionOptions.log);
    lossInputs_.push_back(loss.output);
    if (!loss.target.empty() && feedIndex(loss.target) == inputs_.size()) inputs_.push_back({.name = loss.target});
  }
  targets_ = lossInputs_;
  for (const std::string& name : extraOutputs_) {
    requireValue(*model_, name, "outputs");
    require(name != "loss", "The option 'outputs' cannot name 'loss': that is the first output.");
    targets_.push_back(name);
  }
  optionalInputCount_ = putOptionalLast(inputs_);
  // Feeds that suited the source model still do.
  for (const onnx::ValueInfo& dropped : adapted.droppedInputs) {
    if (feedIndex(dropped.name) < inputs_.size()) continue;
    inputs_.push_back({.name = dropped.name});
    ++optionalInputCount_;
  }
}

std::vector<std::string> Objective::outputNames() const {
  std::vector<std::string> names{"loss"};
  names.insert(names.end(), extraOutputs_.begin(), extraOutputs_.end());
  return names;
}

std::vector<std::string> Objective::predictionNames() const {
  std::vector<std::string> names = onnx::namesOf(model_->outputs);
  for (const LossOptions& loss : losses_) {
    if (loss.type == LossType::Output && names.size() > 1) std::erase(names, loss.output);
  }
  return names;
}

ir::Values Objective::build(lower::Lowering& lowering, Scope& scope, const TrainingState& state) const {
  // A target's name must not hide a tensor of the model that happens to have it too.
  std::vector<onnx::ValueInfo> inputs = inputs_;
  for (onnx::ValueInfo& input : inputs) {
    if (std::ranges::count(model_->inputs, input.name, &onnx::ValueInfo::name) == 0) input.name.clear();
  }
  const ir::Values values = lowerWithState(lowering, scope, state, inputs, targets_);
  ir::Values outputs{scope.builder().scalar(DType::Float32, 0)};
  for (size_t i = 0; i < losses_.size(); ++i) {
    const LossOptions& loss = losses_[i];
    try {
      const Value target = loss.target.empty() ? Value() : scope.feeds()[feedIndex(loss.target)];
      outputs[0] = outputs[0] + lossOf(loss, cast(values[i], DType::Float32), target) * loss.scale;
    } catch (const Error& error) {
      fail(error.code(), "Cannot compute the loss on '", loss.output, "': ", error.what());
    }
  }
  outputs.insert(outputs.end(), values.begin() + std::ssize(losses_), values.end());
  return outputs;
}

ir::Values Objective::buildScore(lower::Lowering& lowering, Scope& scope, const TrainingState& state) const {
  const Value loss = build(lowering, scope, state)[0];
  const auto found = std::ranges::find_if(losses_, &LossOptions::hasClasses);
  if (found == losses_.end()) return {loss};
  const Value scores = lowering.value(found->output);
  const Value labels = scope.feeds()[feedIndex(found->target)];
  const ir::Values count = found->type == LossType::CrossEntropy
                               ? countCorrect(scores, labels, found->classes)
                               : countCorrectNextTokens(scores, labels, found->classes);
  return {loss, count[0], count[1]};
}

size_t Objective::feedIndex(const std::string& name) const {
  return std::ranges::find(inputs_, name, &onnx::ValueInfo::name) - inputs_.begin();
}

}  // namespace gradlet
