#include "model/adaptation.h"

#include <algorithm>

#include "base/error.h"
#include "format/node_order.h"
#include "lower/refusals.h"
#include "runtime/probe.h"
#include "runtime/random_stream.h"

namespace gradlet {
namespace {

std::vector<std::string> addHead(onnx::Model& model, const HeadOptions& head, const AdaptationOptions& options,
                                 uint64_t seed) {
  const std::string from = head.from.empty() ? surgery::findLastLayerInput(model) : head.from;
  requireValue(model, from, "head.from");
  lower::requireSupported(model, std::span(&from, 1), "model");
  const Probed features = probeValue(model, from);
  return surgery::addHead(model, {from, features.type, features.shape, head.pool, head.outputs}, options.keptValues,
                          seed);
}

/// The names of the layers that get adapters. By default all do but a new head, and a last layer that is tied to
/// an embedding: merging that one would double the largest weight.
std::unordered_set<std::string> findTargets(onnx::Model& model, const LoraOptions& lora,
                                            std::span<const std::string> newWeights) {
  onnx::NameSet excluded(newWeights.begin(), newWeights.end());
  for (const onnx::Node* node : allNodesOf(model)) {
    if (node->is("Gather")) excluded.insert(node->input(0));
  }
  std::vector<std::string> names;
  std::unordered_set<std::string> targets;
  for (const surgery::LinearLayer& layer : surgery::findLinearLayers(model)) {
    if (std::ranges::count(newWeights, layer.weight) == 0)
      names.insert(names.end(), layer.names.begin(), layer.names.end());
    if (!lora.targets && !excluded.contains(layer.weight)) targets.insert(layer.weight);
  }
  for (const NamePattern& pattern : lora.targets.value_or(NamePatterns())) {
    for (const std::string& name :
         requireMatches(pattern, names, "lora.targets", "weight or node of a MatMul or a Gemm"))
      targets.insert(name);
  }
  require(!targets.empty(), "The option 'lora' found no MatMul or Gemm with a weight matrix to adapt.");
  return targets;
}

}  // namespace

AdaptedModel adaptModel(onnx::Model model, const AdaptationOptions& options) {
  const uint64_t seed = options.seed.value_or(RandomStream().seed());
  AdaptedModel adapted;
  if (options.head) {
    adapted.droppedInputs = model.inputs;
    adapted.newWeights = addHead(model, *options.head, options, seed);
    std::erase_if(adapted.droppedInputs, [&](const onnx::ValueInfo& input) {
      return std::ranges::count(model.inputs, input.name, &onnx::ValueInfo::name) > 0;
    });
  }
  if (const std::optional<LoraOptions>& lora = options.lora) {
    const std::unordered_set<std::string> targets = findTargets(model, *lora, adapted.newWeights);
    const auto isTarget = [&](const surgery::LinearLayer& layer) {
      return std::ranges::any_of(layer.names, [&](const std::string& name) { return targets.contains(name); });
    };
    surgery::Adapters adapters =
        surgery::addAdapters(model, isTarget, lora->rank, lora->alpha / static_cast<double>(lora->rank), ~seed);
    adapted.newWeights.insert(adapted.newWeights.end(), adapters.weights.begin(), adapters.weights.end());
    adapted.exported = std::make_shared<onnx::Model>(std::move(adapters.merged));
    adapted.merges = std::move(adapters.merges);
  }
  adapted.trained = std::make_shared<onnx::Model>(std::move(model));
  if (!adapted.exported) adapted.exported = adapted.trained;
  return adapted;
}

std::vector<std::string> patternNamesOf(onnx::Model model) {
  std::vector<std::string> names;
  names.reserve(model.initializers.size());
  for (const onnx::Initializer& initializer : model.initializers) names.push_back(initializer.name);
  for (const surgery::LinearLayer& layer : surgery::findLinearLayers(model))
    names.insert(names.end(), layer.names.begin() + 1, layer.names.end());
  return names;
}

}  // namespace gradlet
