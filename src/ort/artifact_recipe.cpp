#include "ort/artifact_recipe.h"

#include <algorithm>

#include "base/error.h"
#include "format/node_order.h"
#include "ir/ops.h"
#include "lower/refusals.h"
#include "ort/artifact_roles.h"
#include "train/losses.h"
#include "training/saving.h"

namespace gradlet {
namespace {

std::unique_ptr<Computation> makeTrain(const std::shared_ptr<const onnx::Model>& model, TrainingState& state,
                                       const GraphRoles& roles, const SessionOptions& options) {
  auto definition = [model, &state, roles](Scope& scope, Variant variant) {
    lower::Lowering lowering(*model, scope.builder(), {.random = state.random.bind(scope)});
    // The graph's own gradient nodes read the whole of each value anyway.
    scope.builder().blocking() = ir::kNoBlocking;
    lowering.define(kResetFlag, filled(scope.builder(), DType::Bool, {1}, overwritesGradients(variant) ? 1 : 0));
    for (const auto& [input, parameter] : roles.gradientBuffers)
      lowering.define(input, scope.state(state.at(parameter).gradient));
    // Nobody fetches the hidden outputs, but their nodes accumulate the gradients.
    lowerWithState(lowering, scope, state, roles.feeds, onnx::namesOf(model->outputs));
    ir::Values outputs;
    for (const std::string& name : roles.outputs) outputs.push_back(lowering.value(name));
    state.trackStatistics(scope, lowering.storeStatistics(outputs[0], scope.feeds().size()));
    return outputs;
  };
  return std::make_unique<Computation>("train", model, options.withOverrides(roles.feeds), roles.outputs,
                                       std::move(definition));
}

std::unique_ptr<Computation> makeScore(const std::shared_ptr<const onnx::Model>& model, const TrainingState& state,
                                       const std::vector<onnx::ValueInfo>& feeds, const std::string& loss,
                                       bool isOneTerm) {
  auto definition = [model, &state, feeds, isOneTerm, targets = std::vector{loss}](Scope& scope, Variant variant) {
    lower::Lowering lowering(*model, scope.builder(),
                             {.isEvaluation = true, .random = state.evaluationRandom.bind(scope)});
    lowerWithState(lowering, scope, state, feeds, targets);
    LoweredLoss lowered{termsOfValue(lowering, targets[0], scope, state)};
    if (isOneTerm && lowered.terms.size() > 1) lowered.terms = {meanOverExamples(lowered.terms[0].value, scope)};
    for (const onnx::Node* node : onnx::ancestryOf(*model, targets).nodes) {
      if (!node->is("SoftmaxCrossEntropyLoss") && !node->is("NegativeLogLikelihoodLoss")) continue;
      lowered.accuracy = train::countCorrect(lowering.value(node->input(0)), lowering.value(node->input(1)),
                                             {.ignoreIndex = node->intAttribute("ignore_index", -1)});
      break;
    }
    return scoreOutputs(scope, lowered, variant);
  };
  return std::make_unique<Computation>("eval", model, feeds, std::vector<std::string>(), std::move(definition));
}

std::unique_ptr<Computation> makeOptimize(const std::shared_ptr<const onnx::Model>& model, TrainingState& state) {
  const size_t momentCount = checkOptimizerGraph(*model);
  Checkpoint& start = state.checkpoint();
  state.identity.optimizer = momentCount == 2 ? "adamw" : "sgd";
  if (!state.identity.takesOptimizerState(start, start.parameters)) dropOptimizerState(start);
  state.provideMoments(momentCount);
  auto definition = [model, &state](Scope& scope, Variant) {
    lower::Lowering lowering(*model, scope.builder(), {.random = state.random.bind(scope)});
    lowering.define("learning_rate", scope.state(state.learningRate));
    lowering.define("step", scope.state(state.step));
    lowering.define("gradients", lower::Content::sequence(state.finiteGradients(scope)));
    ir::Values weights;
    std::array<ir::Values, 2> moments;
    for (const TrainingState::Entry* entry : state.entries(true)) {
      weights.push_back(scope.state(entry->parameter->value));
      const ir::Values own = TrainingState::moments(scope, *entry->parameter);
      for (size_t i = 0; i < own.size(); ++i) moments[i].push_back(own[i]);
    }
    lowering.define("params", lower::Content::sequence(weights));
    lowering.define("first_order_moments", lower::Content::sequence(moments[0]));
    lowering.define("second_order_moments", lower::Content::sequence(moments[1]));
    const std::vector<std::string> flag{model->outputs[0].name};
    return ir::Values{reshape(cast(lowering.run(flag)[0], DType::Bool), {})};
  };
  return std::make_unique<Computation>("optimizer", model, std::vector<onnx::ValueInfo>(),
                                       std::vector<std::string>{"updated"}, std::move(definition));
}

}  // namespace

Recipe recipeFromArtifacts(const Artifacts& artifacts, const SessionOptions& sessionOptions) {
  require(!sessionOptions.isMixed,
          "The precision 'mixed' needs a plain model, since the gradients in training artifacts cannot be scaled.");
  const GraphRoles train = rolesInTrainingGraph(*artifacts.train, *artifacts.checkpoint);
  lower::requireSupported(*artifacts.train, onnx::namesOf(artifacts.train->outputs), "training model");
  Recipe recipe{.state = std::make_unique<TrainingState>(artifacts.checkpoint, train.parameters),
                .forward = artifacts.evaluate};
  recipe.state->identity.noteBase(*artifacts.checkpoint);
  recipe.train = makeTrain(artifacts.train, *recipe.state, train, sessionOptions);
  recipe.weigh = makeScore(artifacts.train, *recipe.state, recipe.train->inputs(), train.outputs[0], true);

  if (const std::shared_ptr<const onnx::Model>& model = artifacts.evaluate) {
    const GraphRoles roles = rolesInEvalGraph(*model, *artifacts.checkpoint, train);
    lower::requireSupported(*model, roles.outputs, "eval model");
    const std::vector<onnx::ValueInfo> feeds = sessionOptions.withOverrides(roles.feeds);
    recipe.evaluate = makeEvaluation("eval", model, *recipe.state, feeds, roles.outputs);
    recipe.score = makeScore(model, *recipe.state, feeds, roles.outputs[0], false);
    const std::vector<std::string> predictions = findPredictions(*model, roles);
    if (!predictions.empty()) {
      recipe.predict =
          makeEvaluation("predict", model, *recipe.state, inputsNeededFor(*model, feeds, predictions), predictions);
    }
  }
  if (const std::shared_ptr<const onnx::Model>& model = artifacts.optimize) {
    recipe.optimize = makeOptimize(model, *recipe.state);
    lower::requireSupported(*model, onnx::namesOf(model->outputs), "optimizer model");
  }
  return recipe;
}

}  // namespace gradlet
