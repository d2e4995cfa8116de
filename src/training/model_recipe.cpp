// Trains a plain model: adds the loss and differentiates, all on primitives.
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
#include "training/optimizer_step.h"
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
                          Variant variant) {
  const std::vector<const TrainingState::Entry*> trained = state.entries(true);
  ir::Values variables;
  for (const TrainingState::Entry* entry : trained) variables.push_back(scope.state(entry->parameter->value));
  for (const size_t input : objective.differentiatedInputs()) variables.push_back(scope.feeds()[input]);
  const ir::Values gradients = grad::gradients(
      loss, variables, scope.runtime().roundsToHalves() ? grad::Scaling::ForHalves : grad::Scaling::None);
  const onnx::NameSet reachesLoss = dataAncestorsOf(objective.model(), objective.lossInputs());
  for (size_t i = 0; i < trained.size(); ++i) {
    // A weight may lie on a branch that this batch does not take. A setting would just never change.
    const std::string& name = trained[i]->parameter->name;
    require(uniformValue(gradients[i]) != 0 || reachesLoss.contains(name), "No gradient reaches '", name,
            "' in the option 'trainable': its operator takes it as a setting");
    if (trained[i]->rows && mayKeepRows(variant) && trained[i]->rows->store(scope, gradients[i])) continue;
    const Value buffer = scope.state(trained[i]->gradient);
    scope.builder().assign(buffer, overwritesGradients(variant) ? gradients[i] : buffer + gradients[i]);
  }
  return {gradients.begin() + std::ssize(trained), gradients.end()};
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
        for (const Value gradient : storeGradients(scope, state, *objective, outputs[0], variant))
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
  recipe.optimize = makeOptimizer(state, options.optimizer, *objective, sessionOptions.device != nullptr);
  return recipe;
}

}  // namespace gradlet
