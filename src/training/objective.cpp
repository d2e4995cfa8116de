#include "training/objective.h"

#include <algorithm>

#include "base/detailed_error.h"
#include "base/error.h"
#include "model/logits.h"
#include "model/outputs.h"
#include "runtime/inputs.h"
#include "runtime/probe.h"
#include "training/loss_models.h"
#include "training/losses.h"

namespace gradlet {
namespace {

using ir::Value;

/// The value as `loss` reads it: logits in place of probabilities. This settles the loss's class axis.
Value prepareForLoss(LossOptions& loss, Value output, Value target) {
  if (loss.type == LossType::BceWithLogits) return binaryLogitsOf(output);
  if (!loss.hasClasses()) return output;
  if (loss.type == LossType::CrossEntropy) {
    int64_t& axis = loss.classes.classAxis;
    const auto fitsLabels = [&](int64_t other) {
      return other < output.rank() && target.shape() == withoutAxes(output.shape(), {other});
    };
    if (!loss.isClassAxisGiven && !fitsLabels(axis) && fitsLabels(1)) axis = 1;
    require((output.rank() > 1 || loss.isClassAxisGiven) && output.size(axis) > 1, "scores of shape ", output.shape(),
            " have one class, whose crossEntropy is always 0. For yes or no, use the loss 'bceWithLogits'");
  }
  return classLogitsOf(output);
}

}  // namespace

Objective::Objective(const AdaptedModel& adapted, const TrainingOptions& options, const SessionOptions& sessionOptions)
    : model_(adapted.trained),
      losses_(options.losses),
      extraOutputs_(options.outputs),
      inputs_(sessionOptions.withOverrides(model_->inputs)),
      hasLossForEachRow_(adapted.batch.exported == 1) {
  for (LossOptions& loss : losses_) {
    if (loss.output.empty()) loss.output = defaultOutputOf(*model_);
    requireValue(*model_, loss.output, "loss");
    if (loss.type == LossType::CrossEntropy && !loss.isClassAxisGiven)
      loss.classes.classAxis = findClassAxis(*model_, loss.output);
    lossInputs_.push_back(loss.output);
    // These declare no type or shape, since each loss takes several and has better words for a misfit.
    for (const onnx::ValueInfo& feed : feedsOf(loss, {})) {
      if (feedIndex(feed.name) == inputs_.size()) inputs_.push_back({.name = feed.name});
    }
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
  const std::vector<std::string> required =
      onnx::namesOf(std::span(inputs_).first(inputs_.size() - optionalInputCount_));
  for (const std::string& name : options.inputGradients) {
    const size_t index = feedIndex(name);
    if (index >= required.size() || !isFloat(inputs_[index].type)) {
      failOnOption("inputGradients", "The option 'inputGradients' names '", name,
                   "', which is not a floating-point input of the model. The inputs are ", quotedList(required), ".");
    }
    if (std::ranges::count(differentiatedInputs_, index) == 0) differentiatedInputs_.push_back(index);
  }
}

std::vector<std::string> Objective::trainOutputNames() const {
  std::vector<std::string> names = outputNames();
  for (const size_t input : differentiatedInputs_) names.push_back(inputs_[input].name + ".grad");
  return names;
}

std::string Objective::logitsName() const {
  const auto causal = std::ranges::find(losses_, LossType::CausalLanguageModel, &LossOptions::type);
  if (causal != losses_.end()) return causal->output;
  const std::vector<std::string> names = predictionNames();
  return std::ranges::count(names, "logits") > 0 || names.empty() ? "logits" : names[0];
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

LoweredLoss Objective::build(lower::Lowering& lowering, Scope& scope, const TrainingState& state, bool isPart) const {
  // A target's name must not hide a tensor of the model that happens to have it too.
  std::vector<onnx::ValueInfo> inputs = inputs_;
  for (onnx::ValueInfo& input : inputs) {
    if (std::ranges::count(model_->inputs, input.name, &onnx::ValueInfo::name) == 0) input.name.clear();
  }
  const auto requireFittingInputs = [&] {
    for (const LossOptions& loss : losses_) {
      if (loss.model) requireDeclaredInputs(*loss.model, lowering);
    }
  };
  ir::Values values;
  try {
    values = lowerWithState(lowering, scope, state, inputs, targets_);
  } catch (const Error&) {
    // A misfit of a loss's inputs says more than the node that it made fail.
    requireFittingInputs();
    throw;
  }
  requireFittingInputs();
  LoweredLoss lowered{.outputs = ir::Values(values.begin() + std::ssize(losses_), values.end())};
  for (size_t i = 0; i < losses_.size(); ++i) {
    LossOptions loss = losses_[i];
    try {
      const Value target = loss.target.empty() ? Value() : scope.feeds()[feedIndex(loss.target)];
      Value output = prepareForLoss(loss, cast(values[i], DType::Float32), target);
      if (loss.type == LossType::Output && hasLossForEachRow_ && output.rank() > 0) output = mean(output, {0});
      const Value weights = loss.isWeighted ? scope.feeds()[feedIndex(std::string(kWeightsFeed))] : Value();
      LossTerms terms{termOf(loss, output, target, weights, scope)};
      if (isPart && loss.type == LossType::Output) terms = termsOfValue(lowering, loss.output, scope, state);
      for (const LossTerm& term : terms) lowered.terms.push_back({term.value * loss.scale, term.weight});
      if (isPart && (lowered.accuracy.empty() || &losses_[i] == firstClassLoss()))
        lowered.accuracy = accuracyOf(loss, output, target);
    } catch (const Error& error) {
      fail(error.code(), "Cannot compute the loss on '", loss.output, "': ", error.what());
    }
  }
  return lowered;
}

std::vector<onnx::ValueInfo> Objective::describeLossFeeds(std::span<const std::optional<Shape>> knownShapes) const {
  std::vector<std::optional<Shape>> shapes;
  for (const onnx::ValueInfo& input : model_->inputs) {
    const size_t index = feedIndex(input.name);
    shapes.push_back(index < knownShapes.size() ? knownShapes[index] : std::nullopt);
  }
  const bool areKnown = std::ranges::any_of(shapes, [](const auto& shape) { return shape.has_value(); });
  std::vector<onnx::ValueInfo> feeds;
  for (const LossOptions& loss : losses_) {
    if (loss.type == LossType::Output) continue;
    const auto declared = std::ranges::find(model_->outputs, loss.output, &onnx::ValueInfo::name);
    onnx::ValueInfo output = declared == model_->outputs.end() ? onnx::ValueInfo() : *declared;
    if (areKnown) {
      std::vector<onnx::Dimension>& dimensions = output.shape.emplace();
      for (const int64_t size : probeValue(*model_, loss.output, shapes).shape) dimensions.push_back({.size = size});
    }
    for (const onnx::ValueInfo& feed : feedsOf(loss, output)) feeds.push_back(feed);
  }
  return feeds;
}

const LossOptions* Objective::firstClassLoss() const {
  const auto found = std::ranges::find_if(losses_, &LossOptions::hasClasses);
  return found == losses_.end() ? nullptr : &*found;
}

size_t Objective::feedIndex(const std::string& name) const {
  return std::ranges::find(inputs_, name, &onnx::ValueInfo::name) - inputs_.begin();
}

}  // namespace gradlet
