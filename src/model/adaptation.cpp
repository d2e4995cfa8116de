#include "model/adaptation.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/error.h"
#include "format/node_order.h"
#include "lower/refusals.h"
#include "model/adapter_targets.h"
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

/// Returns the model to export.
onnx::Model addAdapters(onnx::Model& model, const LoraOptions& lora, uint64_t seed, AdaptedModel& adapted) {
  AdapterTargets targets = findAdapterTargets(model, lora, adapted.newWeights, adapted.defaults);
  adapted.differsFromFirstRelease |= targets.differFromFirstRelease;
  const Tensor scale = Tensor::scalar(DType::Float32, lora.alpha / static_cast<double>(lora.rank));
  surgery::Adapters added = surgery::addAdapters(model, targets.modules, {lora.rank, scale, lora.dropout, seed});
  for (const surgery::Adapter& adapter : added.list)
    adapted.newWeights.insert(adapted.newWeights.end(), {adapter.down, adapter.up});
  adapted.merges = std::move(added.merges);
  adapted.adapters = {.list = std::move(added.list),
                      .options = lora,
                      .alpha = lora.alpha,
                      .scale = scale,
                      .scaleName = added.scale,
                      .targetNames = std::move(targets.names),
                      .areTransposed = targets.areTransposed};
  adapted.settings.insert(adapted.settings.end(), {{"lora.rank", text(lora.rank)}, {"lora.alpha", text(lora.alpha)}});
  return std::move(added.merged);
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
  onnx::Model exported = options.lora ? addAdapters(model, *options.lora, ~seed, adapted) : model;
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
  const std::unordered_set<std::string> weights(names.begin(), names.end());
  for (std::string& name : targetNamesOf(model)) {
    if (!weights.contains(name)) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace gradlet
