#include "training/recipe.h"

#include "base/error.h"
#include "format/node_order.h"
#include "runtime/inputs.h"
#include "runtime/probe.h"

namespace gradlet {

ir::Values scoreOutputs(Scope& scope, const LoweredLoss& loss, Variant variant) {
  ir::Values outputs{weightsOf(loss.terms)};
  if (variant[0] == static_cast<int64_t>(ScoreMode::WeightsOnly)) {
    requireChecksOfFeeds(scope);
    scope.preferHost();
    return outputs;
  }
  outputs.push_back(valuesOf(loss.terms));
  outputs.insert(outputs.end(), loss.accuracy.begin(), loss.accuracy.end());
  return outputs;
}

ir::Values lowerWithState(lower::Lowering& lowering, Scope& scope, const TrainingState& state,
                          std::span<const onnx::ValueInfo> inputs, std::span<const std::string> targets) {
  state.defineParameters(scope, lowering);
  try {
    return lowerOnFeeds(lowering, inputs, scope.feeds(), targets);
  } catch (const Error&) {
    failIfTooLong(lowering.model(), targets, inputs, scope.feeds());
    throw;
  }
}

std::unique_ptr<Computation> makeEvaluation(std::string name, const std::shared_ptr<const onnx::Model>& model,
                                            const TrainingState& state, std::vector<onnx::ValueInfo> inputs,
                                            const std::vector<std::string>& outputs, lower::Precision precision) {
  auto definition = [model, &state, inputs, outputs, precision](Scope& scope, Variant) {
    lower::Lowering lowering(
        *model, scope.builder(),
        {.isEvaluation = true, .precision = precision, .random = state.evaluationRandom.bind(scope)});
    return lowerWithState(lowering, scope, state, inputs, outputs);
  };
  return std::make_unique<Computation>(std::move(name), model, std::move(inputs), outputs, std::move(definition));
}

std::vector<onnx::ValueInfo> inputsNeededFor(const onnx::Model& model, std::vector<onnx::ValueInfo> inputs,
                                             std::span<const std::string> outputs) {
  const onnx::NameSet needed = onnx::ancestryOf(model, outputs).values;
  std::erase_if(inputs, [&](const onnx::ValueInfo& input) { return !needed.contains(input.name); });
  return inputs;
}

}  // namespace gradlet
