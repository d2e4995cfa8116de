// Trains a plain model: adds the loss, differentiates, and builds the optimizer, all on primitives.
#include <algorithm>

#include "base/error.h"
#include "grad/backward.h"
#include "session/parameter_selection.h"
#include "session/recipe.h"
#include "session/saving.h"

namespace gradlet {
namespace {

using ir::Value;

/// The model with its losses, as the train and eval steps see it.
class Objective {
 public:
  Objective(std::shared_ptr<const onnx::Model> model, const TrainingOptions& options,
            const SessionOptions& sessionOptions)
      : model_(std::move(model)), losses_(options.losses), extraOutputs_(options.outputs) {
    for (LossOptions& loss : losses_) {
      if (loss.output.empty()) loss.output = model_->outputs[0].name;
      lossInputs_.push_back(loss.output);
    }
    targets_ = lossInputs_;
    targets_.insert(targets_.end(), extraOutputs_.begin(), extraOutputs_.end());
    requireValues();
    require(std::ranges::count(extraOutputs_, "loss") == 0,
            "The option 'outputs' cannot name 'loss': that is the first output.");

    inputs_ = sessionOptions.withOverrides(model_->inputs);
    for (const LossOptions& loss : losses_) {
      if (!loss.target.empty() && feedIndex(loss.target) == inputs_.size()) inputs_.push_back({.name = loss.target});
    }
  }

  const onnx::Model& model() const { return *model_; }
  const std::vector<onnx::ValueInfo>& inputs() const { return inputs_; }
  const std::vector<std::string>& lossInputs() const { return lossInputs_; }
  const std::vector<std::string>& targets() const { return targets_; }

  std::vector<std::string> outputNames() const {
    std::vector<std::string> names{"loss"};
    names.insert(names.end(), extraOutputs_.begin(), extraOutputs_.end());
    return names;
  }

  /// The model's outputs, without a loss that it computes itself: that would need labels.
  std::vector<std::string> predictionNames() const {
    std::vector<std::string> names = onnx::namesOf(model_->outputs);
    for (const LossOptions& loss : losses_) {
      if (loss.type == LossType::Output && names.size() > 1) std::erase(names, loss.output);
    }
    return names;
  }

  /// The values of outputNames().
  ir::Values build(lower::Lowering& lowering, Scope& scope, const TrainingState& state) const {
    const ir::Values values = lowerWithState(lowering, scope, state, inputs_, targets_);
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

 private:
  size_t feedIndex(const std::string& name) const {
    return std::ranges::find(inputs_, name, &onnx::ValueInfo::name) - inputs_.begin();
  }

  void requireValues() const {
    std::vector<std::string> names = onnx::namesOf(model_->inputs);
    for (const onnx::Node& node : model_->nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
    for (size_t i = 0; i < targets_.size(); ++i) {
      requireMatches({targets_[i], true, {targets_[i]}}, names, i < losses_.size() ? "loss" : "outputs",
                     "value of the model");
    }
  }

  static Value lossOf(const LossOptions& loss, Value output, Value target) {
    if (loss.type == LossType::Output) {
      require(output.size() == 1, "it must be a single number, but it has shape ", output.shape());
      return reshape(output, {});
    }
    if (loss.type == LossType::CrossEntropy) {
      train::ClassOptions classes = loss.classes;
      if (loss.classWeights) classes.classWeights = output.builder().constant(loss.classWeights);
      return crossEntropy(output, target, classes);
    }
    // Broadcasting [N] against [N, 1] would compare every pair, and train on a wrong number without a word.
    require(target.shape() == output.shape() && target.type() == output.type(), "'", loss.target, "' must be ",
            output.type(), output.shape(), " like that output, but it is ", target.type(), target.shape());
    return total(elementLosses(loss, output, target)) / static_cast<double>(output.size());
  }

  static Value elementLosses(const LossOptions& loss, Value output, Value target) {
    switch (loss.type) {
      case LossType::L1: return train::absoluteError(output, target);
      case LossType::Huber: return train::huberError(output, target, loss.huberDelta);
      case LossType::BceWithLogits: return train::binaryCrossEntropyWithLogits(output, target);
      default: return train::squaredError(output, target);
    }
  }

  std::shared_ptr<const onnx::Model> model_;
  std::vector<LossOptions> losses_;
  std::vector<std::string> extraOutputs_;
  std::vector<std::string> lossInputs_;
  std::vector<std::string> targets_;
  std::vector<onnx::ValueInfo> inputs_;
};

void storeGradients(Scope& scope, const TrainingState& state, Value loss, bool overwrite) {
  const std::vector<const TrainingState::Entry*> trained = state.entries(true);
  ir::Values weights;
  for (const TrainingState::Entry* entry : trained) weights.push_back(scope.state(entry->parameter->value));
  const ir::Values gradients = grad::gradients(loss, weights);
  for (size_t i = 0; i < trained.size(); ++i) {
    const Value buffer = scope.state(trained[i]->gradient);
    scope.builder().assign(buffer, overwrite ? gradients[i] : buffer + gradients[i]);
  }
}

/// For each trainable parameter, the first group that matches it, or else an empty group.
std::vector<ParameterGroup> assignGroups(const TrainingState& state, const OptimizerOptions& options) {
  std::vector<std::string> names;
  for (const TrainingState::Entry* entry : state.entries(true)) names.push_back(entry->parameter->name);
  std::unordered_map<std::string, const ParameterGroup*> groupOf;
  for (const ParameterGroup& group : options.groups) {
    for (const NamePattern& pattern : group.match) {
      for (const std::string& name : requireMatches(pattern, names, "optimizer.groups", "trainable parameter"))
        groupOf.emplace(name, &group);
    }
  }
  std::vector<ParameterGroup> groups(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (const ParameterGroup* group = groupOf[names[i]]) groups[i] = {{}, group->learningRate, group->weightDecay};
  }
  return groups;
}

void updateParameters(Scope& scope, const TrainingState& state, const OptimizerOptions& options,
                      const std::vector<ParameterGroup>& groups) {
  ir::Values gradients = state.finiteGradients(scope);
  if (options.clipNorm) gradients = train::clipGradients(gradients, *options.clipNorm);
  const std::vector<const TrainingState::Entry*> trained = state.entries(true);
  for (size_t i = 0; i < trained.size(); ++i) {
    const ParameterGroup& group = groups[i];
    const Parameter& parameter = *trained[i]->parameter;
    const Value rate = group.learningRate ? reshape(scope.state(state.scheduleFactor), {}) * *group.learningRate
                                          : reshape(scope.state(state.learningRate), {});
    const train::Trainee old{scope.state(parameter.value), TrainingState::moments(scope, parameter)};
    if (options.isSgd) {
      train::SgdOptions sgd = options.sgd;
      sgd.weightDecay = group.weightDecay.value_or(sgd.weightDecay);
      assignTrainee(old, sgdUpdate(old, gradients[i], rate, sgd));
    } else {
      train::AdamOptions adam = options.adam;
      adam.weightDecay = group.weightDecay.value_or(adam.weightDecay);
      assignTrainee(old, adamUpdate(old, gradients[i], rate, reshape(scope.state(state.step), {}), adam));
    }
  }
}

}  // namespace

Recipe recipeFromModel(const std::shared_ptr<const onnx::Model>& model, const TrainingOptions& options,
                       const Checkpoint* saved, const SessionOptions& sessionOptions) {
  const auto objective = std::make_shared<const Objective>(model, options, sessionOptions);
  const std::vector<std::string> predictions = objective->predictionNames();
  std::vector<std::string> everything = predictions;
  everything.insert(everything.end(), objective->targets().begin(), objective->targets().end());
  lower::requireSupported(*model, everything, "model");

  auto checkpoint = std::make_shared<Checkpoint>(resumeParameters(
      selectParameters(*model, options, objective->lossInputs()), saved != nullptr ? *saved : Checkpoint()));
  std::vector<std::string> names;
  for (const Parameter& parameter : checkpoint->parameters) names.push_back(parameter.name);
  Recipe recipe{.state = std::make_unique<TrainingState>(std::move(checkpoint), names), .forward = model};
  TrainingState& state = *recipe.state;
  state.setBaseLearningRate(options.optimizer.learningRate);
  state.schedule = options.schedule;
  state.provideMoments(options.optimizer.momentCount());
  if (options.seed) state.random.moveTo(*options.seed, 0);

  recipe.train = std::make_unique<Computation>(
      "train", model, objective->inputs(), objective->outputNames(),
      [objective, &state, batchNorm = options.batchNorm](Scope& scope, Variant variant) {
        lower::Lowering lowering(objective->model(), scope.builder(),
                                 {.batchNorm = batchNorm, .randomKey = scope.state(state.random.key())});
        ir::Values outputs = objective->build(lowering, scope, state);
        storeGradients(scope, state, outputs[0], overwritesGradients(variant));
        state.trackStatistics(scope, lowering.storeStatistics(outputs[0]));
        return outputs;
      });
  recipe.evaluate = std::make_unique<Computation>(
      "eval", model, objective->inputs(), objective->outputNames(), [objective, &state](Scope& scope, Variant) {
        lower::Lowering lowering(objective->model(), scope.builder(), {.isEvaluation = true});
        return objective->build(lowering, scope, state);
      });
  recipe.predict =
      makeEvaluation("predict", model, state,
                     sessionOptions.withOverrides(inputsNeededFor(*model, model->inputs, predictions)), predictions);
  recipe.optimize = std::make_unique<Computation>(
      "optimizer", nullptr, std::vector<onnx::ValueInfo>(), std::vector<std::string>{"updated"},
      [&state, optimizer = options.optimizer, groups = assignGroups(state, options.optimizer)](Scope& scope, Variant) {
        updateParameters(scope, state, optimizer, groups);
        return ir::Values{scope.builder().scalar(DType::Bool, 1)};
      });
  return recipe;
}

}  // namespace gradlet
