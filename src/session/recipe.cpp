#include "session/recipe.h"

#include "format/node_order.h"

namespace gradlet {

ir::Values lowerWithState(lower::Lowering& lowering, Scope& scope, const TrainingState& state,
                          std::span<const onnx::ValueInfo> inputs, std::span<const std::string> targets) {
  state.defineParameters(scope, lowering);
  for (size_t i = 0; i < inputs.size(); ++i) lowering.define(inputs[i].name, scope.feeds()[i]);
  return lowering.run(targets);
}

std::unique_ptr<Computation> makeEvaluation(std::string name, const std::shared_ptr<const onnx::Model>& model,
                                            const TrainingState& state, std::vector<onnx::ValueInfo> inputs,
                                            const std::vector<std::string>& outputs) {
  auto definition = [model, &state, inputs, outputs](Scope& scope, Variant) {
    lower::Lowering lowering(*model, scope.builder(), {.isEvaluation = true});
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
