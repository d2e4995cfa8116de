#include "model/adaptation.h"

#include <algorithm>
#include <array>

#include "base/detailed_error.h"
#include "format/node_order.h"
#include "lower/refusals.h"
#include "model/head_placement.h"
#include "model/outputs.h"
#include "model/weights.h"
#include "runtime/random_stream.h"
#include "surgery/own_weights.h"

namespace gradlet {
namespace {

/// The others are a loss's own feeds, or are refused later.
std::vector<std::string> valuesAmong(const onnx::Model& model, std::vector<std::string> names) {
  onnx::NameSet values;
  for (const onnx::ValueInfo& input : model.inputs) values.insert(input.name);
  for (const onnx::Initializer& initializer : model.initializers) values.insert(initializer.name);
  for (const onnx::Node& node : model.nodes) values.insert(node.outputs.begin(), node.outputs.end());
  std::erase_if(names, [&](const std::string& name) { return name.empty() || !values.contains(name); });
  return names;
}

void addHead(onnx::Model& model, const HeadOptions& head, const AdaptationOptions& options, uint64_t seed,
             AdaptedModel& adapted) {
  const std::string from = findHeadInput(model, head, adapted.defaults);
  requireValue(model, from, "head.from");
  lower::requireSupported(model, std::span(&from, 1), "model");
  try {
    adapted.differsFromFirstRelease |= from != findHeadInput(model, head, Defaults::FirstRelease);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // That release refused these options, so it left no checkpoint of them.
  }
  std::vector<std::string> kept = valuesAmong(model, options.keptValues);
  std::erase(kept, surgery::headOutputName(head.outputs));
  kept.push_back(from);
  surgery::cutForHead(model, head.pool, kept);
  if (!options.keepsBatchSize) adapted.batch = freeBatchSize(model, kept);
  const surgery::Head placed = describeHead(model, from, head, adapted.defaults);
  adapted.differsFromFirstRelease |= placed.batchAxis != 0 || placed.merged != surgery::Merged::No ||
                                     placed.featureAxis != (placed.shape.size() == 3 ? 2 : 1);
  // The mask was kept in case there were tokens to pool.
  if (!placed.hasTokens()) surgery::cutForHead(model, surgery::Pool::None, kept);
  adapted.newWeights = surgery::addHead(model, placed, seed);
  adapted.settings = {{"head.from", from},
                      {"head.pool", std::array{"none", "mean", "first"}[static_cast<size_t>(placed.pool)]},
                      {"head.outputs", placed.outputs > 0 ? text(placed.outputs) : "none"},
                      {"head.normalize", placed.normalizes ? "true" : "false"},
                      {"head.featureAxis", text(placed.featureAxis)}};
}

/// Whether `module` is the last part of the path in the name of a layer's weight, node or module.
bool isLastModule(std::string_view module, std::string_view name) {
  if (name.ends_with(".weight")) name.remove_suffix(std::string_view(".weight").size());
  if (const size_t slash = name.rfind('/'); slash != std::string_view::npos) name = name.substr(0, slash);
  if (!name.ends_with(module)) return false;
  name.remove_suffix(module.size());
  return name.empty() || name.ends_with('.') || name.ends_with('/');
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
  for (NamePattern& pattern : lora.targets.value_or(NamePatterns())) {
    // As in PEFT, "query" means every module of that name.
    if (pattern.isExact && !pattern.source.empty() && std::ranges::count(names, pattern.source) == 0) {
      for (const std::string& name : names) {
        if (isLastModule(pattern.source, name)) pattern.matches.push_back(name);
      }
    }
    for (const std::string& name :
         requireMatches(pattern, names, "lora.targets", "weight or node of a MatMul or a Gemm"))
      targets.insert(name);
  }
  if (targets.empty()) failOnOption("lora", "The option 'lora' found no MatMul or Gemm with a weight matrix to adapt.");
  return targets;
}

}  // namespace

AdaptedModel adaptModel(onnx::Model model, const AdaptationOptions& options, Defaults defaults) {
  const uint64_t seed = options.seed.value_or(RandomStream().seed());
  AdaptedModel adapted{.droppedInputs = model.inputs, .defaults = defaults};
  if (defaults == Defaults::Current) adapted.differsFromFirstRelease = surgery::separateMoreWeights(model);
  if (options.head) {
    addHead(model, *options.head, options, seed, adapted);
  } else if (!options.keepsBatchSize) {
    std::vector<std::string> targets = valuesAmong(model, options.keptValues);
    for (const onnx::ValueInfo& output : model.outputs) targets.push_back(output.name);
    adapted.batch = freeBatchSize(model, targets);
  }
  onnx::Model exported;
  if (const std::optional<LoraOptions>& lora = options.lora) {
    const std::unordered_set<std::string> targets = findTargets(model, *lora, adapted.newWeights);
    const auto isTarget = [&](const surgery::LinearLayer& layer) {
      return std::ranges::any_of(layer.names, [&](const std::string& name) { return targets.contains(name); });
    };
    surgery::Adapters adapters =
        surgery::addAdapters(model, isTarget, lora->rank, lora->alpha / static_cast<double>(lora->rank), ~seed);
    adapted.newWeights.insert(adapted.newWeights.end(), adapters.weights.begin(), adapters.weights.end());
    exported = std::move(adapters.merged);
    adapted.merges = std::move(adapters.merges);
    adapted.settings.insert(adapted.settings.end(),
                            {{"lora.rank", text(lora->rank)}, {"lora.alpha", text(lora->alpha)}});
  } else {
    exported = model;
  }
  recordRoles(exported);
  adapted.exported = std::make_shared<onnx::Model>(std::move(exported));

  keepRunnableOutputs(model, options.keptValues);
  if (adapted.batch.runsInTurn() && !options.mayRunInTurn) adapted.batch = {};
  if (adapted.batch.runsInTurn()) declareRowsInTurn(model);
  std::erase_if(adapted.droppedInputs, [&](const onnx::ValueInfo& input) {
    return std::ranges::count(model.inputs, input.name, &onnx::ValueInfo::name) > 0;
  });
  const std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  adapted.differsFromFirstRelease |= findInitializerRoles(model, outputs).weights !=
                                     findInitializerRoles(model, outputs, Defaults::FirstRelease).weights;
  adapted.trained = std::make_shared<onnx::Model>(std::move(model));
  return adapted;
}

std::vector<std::string> patternNamesOf(onnx::Model model) {
  surgery::separateMoreWeights(model);
  std::vector<std::string> names;
  names.reserve(model.initializers.size());
  for (const onnx::Initializer& initializer : model.initializers) names.push_back(initializer.name);
  for (const surgery::LinearLayer& layer : surgery::findLinearLayers(model))
    names.insert(names.end(), layer.names.begin() + 1, layer.names.end());
  return names;
}

}  // namespace gradlet
