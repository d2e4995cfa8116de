#include "training/objective.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "runtime/inputs.h"
#include "runtime/probe.h"
#include "training/loss_models.h"
#include "training/losses.h"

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
    const LossOptions& loss = losses_[i];
    try {
      const Value output = cast(values[i], DType::Float32);
      const Value target = loss.target.empty() ? Value() : scope.feeds()[feedIndex(loss.target)];
      const Value weights = loss.isWeighted ? scope.feeds()[feedIndex(std::string(kWeightsFeed))] : Value();
      LossTerms terms{termOf(loss, output, target, weights, scope)};
      if (isPart && loss.type == LossType::Output) terms = termsOfValue(lowering, loss.output, scope, state);
      for (const LossTerm& term : terms) lowered.terms.push_back({term.value * loss.scale, term.weight});
      if (isPart && (lowered.accuracy.empty() || &loss == firstClassLoss()))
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
