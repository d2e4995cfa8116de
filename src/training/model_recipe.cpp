// Trains a plain model: adds the loss, differentiates, and builds the optimizer, all on primitives.
#include <algorithm>

#include "base/error.h"
#include "grad/backward.h"
#include "lower/operator.h"
#include "lower/refusals.h"
#include "model/parameter_selection.h"
#include "model/weights.h"
#include "runtime/inputs.h"
#include "training/loss_models.h"
#include "training/objective.h"
#include "training/saving.h"

namespace gradlet {
namespace {

using ir::Value;

constexpr int64_t kMostTerms = 256;

/// A model of float64 weights is computed in float32 too, since that is what its parameters are.
lower::Precision precisionFor(const onnx::Model& model, const TrainingState& state) {
  const bool hasDoubles = std::ranges::any_of(model.initializers, [&](const onnx::Initializer& initializer) {
    return initializer.value.type() == DType::Float64 && state.find(initializer.name) != nullptr;
  });
  return hasDoubles ? lower::Precision::Float32 : lower::Precision::AtLeastFloat32;
}

/// The loss, and then the further outputs. `shares` is empty unless the batch is part of a step.
ir::Values stepOutputs(const LoweredLoss& lowered, Value shares = {}) {
  Value loss = scalarLike(lowered.terms[0].value, 0);
  for (int64_t i = 0; const LossTerm& term : lowered.terms) {
    require(!shares || i < shares.size(), "The loss has more than ", kMostTerms, " terms, too many to accumulate.");
    loss = loss + (shares ? term.value * pick(shares, 0, i++) : term.value);
  }
  ir::Values outputs = lowered.outputs;
  outputs.insert(outputs.begin(), loss);
  return outputs;
}

/// Returns those of the inputs that the option 'inputGradients' names.
ir::Values storeGradients(Scope& scope, const TrainingState& state, const Objective& objective, Value loss,
                          bool overwrite) {
  const std::vector<const TrainingState::Entry*> trained = state.entries(true);
  ir::Values variables;
  for (const TrainingState::Entry* entry : trained) variables.push_back(scope.state(entry->parameter->value));
  for (const size_t input : objective.differentiatedInputs()) variables.push_back(scope.feeds()[input]);
  const ir::Values gradients = grad::gradients(loss, variables, scope.runtime().roundsToHalves() ? grad::Scaling::ForHalves : grad::Scaling::None);
  const onnx::NameSet reachesLoss = dataAncestorsOf(objective.model(), objective.lossInputs());
  for (size_t i = 0; i < trained.size(); ++i) {
    // A weight may lie on a branch that this batch does not take. A setting would just never change.
    const std::string& name = trained[i]->parameter->name;
    require(uniformValue(gradients[i]) != 0 || reachesLoss.contains(name), "No gradient reaches '", name,
            "' in the option 'trainable': its operator takes it as a setting");
    const Value buffer = scope.state(trained[i]->gradient);
    scope.builder().assign(buffer, overwrite ? gradients[i] : buffer + gradients[i]);
  }
  return {gradients.begin() + std::ssize(trained), gradients.end()};
}

/// For each trainable parameter, the first group that matches it, or else an empty group.
std::vector<ParameterGroup> assignGroups(const TrainingState& state, const OptimizerOptions& options,
                                         const Objective& objective) {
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
  // PyTorch leaves a parameter alone that reaches the loss only through a detach, so it must not decay either.
  if (std::ranges::none_of(objective.model().nodes, lower::isDetach)) return groups;
  onnx::Model attached = objective.model();
  std::erase_if(attached.nodes, lower::isDetach);
  const onnx::NameSet getsGradient = ancestryOf(attached, objective.lossInputs()).values;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!getsGradient.contains(names[i])) groups[i].weightDecay = 0;
  }
  return groups;
}

void updateParameters(Scope& scope, const TrainingState& state, const OptimizerOptions& options,
                      const std::vector<ParameterGroup>& groups) {
  ir::Values gradients = state.finiteGradients(scope);
  if (options.clipNorm && !gradients.empty()) gradients = train::clipGradients(gradients, *options.clipNorm);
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

Recipe recipeFromModel(AdaptedModel adapted, TrainingOptions options, const SessionOptions& sessionOptions) {
  joinLossModels(adapted, options);
  const std::shared_ptr<const onnx::Model>& model = adapted.trained;
  const auto objective = std::make_shared<const Objective>(adapted, options, sessionOptions);
  const std::vector<std::string> predictions = objective->predictionNames();
  std::vector<std::string> everything = predictions;
  everything.insert(everything.end(), objective->targets().begin(), objective->targets().end());
  lower::requireRunnable(*model, everything);

  auto checkpoint = std::make_shared<Checkpoint>();
  checkpoint->parameters = selectParameters(adapted, options.selection, objective->lossInputs(), sessionOptions.log);
  std::vector<std::string> names;
  for (const Parameter& parameter : checkpoint->parameters) names.push_back(parameter.name);
  Recipe recipe{.state = std::make_unique<TrainingState>(std::move(checkpoint), names),
                .termShares = Tensor(DType::Float32, {kMostTerms}),
                .describeLossFeeds = [objective](auto shapes) { return objective->describeLossFeeds(shapes); },
                .forward = adapted.exported,
                .merges = adapted.merges,
                .exportedBatchSize = adapted.batch.exported,
                .defaults = adapted.defaults};
  if (std::ranges::count(options.losses, LossType::Contrastive, &LossOptions::type) > 0) recipe.rowsPerExample = 2;
  TrainingState& state = *recipe.state;
  state.setBaseLearningRate(options.optimizer.learningRate);
  state.schedule = options.schedule;
  state.provideMoments(options.optimizer.momentCount());
  state.identity.optimizer = options.optimizer.kind();
  state.identity.settings = adapted.settings;
  state.identity.noteModules(adapted.adapters.list);
  state.adapters = adapted.adapters;
  state.adapters.isForLanguageModel =
      std::ranges::count(options.losses, LossType::CausalLanguageModel, &LossOptions::type) > 0;
  state.identity.followsFirstRelease = adapted.defaults == Defaults::FirstRelease;
  if (options.seed) {
    state.random.moveTo(*options.seed, 0);
    state.evaluationRandom.moveTo(~*options.seed, 0);
  }
  const lower::Precision precision = precisionFor(*model, state);

  recipe.language = {model, objective->logitsName(), precision};

  recipe.train = std::make_unique<Computation>(
      "train", model, objective->inputs(), objective->trainOutputNames(),
      [objective, &state, precision, batchNorm = options.batchNorm, shares = recipe.termShares](Scope& scope,
                                                                                                Variant variant) {
        lower::Lowering lowering(objective->model(), scope.builder(),
                                 {.batchNorm = batchNorm, .precision = precision, .random = state.random.bind(scope)});
        const bool isPart = isPartOfStep(variant);
        ir::Values outputs =
            stepOutputs(objective->build(lowering, scope, state, isPart), isPart ? scope.state(shares) : Value());
        for (const Value gradient : storeGradients(scope, state, *objective, outputs[0], overwritesGradients(variant)))
          outputs.push_back(gradient);
        state.trackStatistics(scope, lowering.storeStatistics(outputs[0], scope.feeds().size()));
        return outputs;
      });
  recipe.train->relaxInputs(objective->optionalInputCount(), precision);
  const auto makeEvaluationOf = [&](bool isScore) {
    auto computation = std::make_unique<Computation>(
        "eval", model, objective->inputs(), objective->outputNames(),
        [objective, isScore, &state, precision](Scope& scope, Variant variant) {
          lower::Lowering lowering(
              objective->model(), scope.builder(),
              {.isEvaluation = true, .precision = precision, .random = state.evaluationRandom.bind(scope)});
          const LoweredLoss loss = objective->build(lowering, scope, state, isScore);
          return isScore ? scoreOutputs(scope, loss, variant) : stepOutputs(loss);
        });
    computation->relaxInputs(objective->optionalInputCount(), precision);
    return computation;
  };
  recipe.evaluate = makeEvaluationOf(false);
  recipe.score = makeEvaluationOf(true);
  std::vector<onnx::ValueInfo> inputs =
      sessionOptions.withOverrides(inputsNeededFor(*model, model->inputs, predictions));
  const size_t optionalCount = putOptionalLast(inputs);
  recipe.predict = makeEvaluation("predict", model, state, std::move(inputs), predictions, precision);
  recipe.predict->relaxInputs(optionalCount, precision);
  recipe.optimize = std::make_unique<Computation>(
      "optimizer", nullptr, std::vector<onnx::ValueInfo>(), std::vector<std::string>{"updated"},
      [&state, optimizer = options.optimizer, groups = assignGroups(state, options.optimizer, *objective)](Scope& scope,
                                                                                                           Variant) {
        updateParameters(scope, state, optimizer, groups);
        return ir::Values{scope.builder().scalar(DType::Bool, 1)};
      });
  return recipe;
}

}  // namespace gradlet
