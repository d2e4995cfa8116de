#include "session/parameter_selection.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "lower/operator.h"

namespace gradlet {
namespace {

using onnx::NameSet;

/// The values from which a gradient could reach `targets`.
NameSet dataAncestorsOf(const onnx::Model& model, std::span<const std::string> targets) {
  NameSet reached(targets.begin(), targets.end());
  for (size_t index = model.nodes.size(); index-- > 0;) {
    const onnx::Node& node = model.nodes[index];
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return reached.contains(name); })) continue;
    const lower::Operator* op = lower::findOperator(node);
    for (size_t i = 0; op != nullptr && i < node.inputs.size(); ++i) {
      if (op->isData(i) && !node.inputs[i].empty()) reached.insert(node.inputs[i]);
    }
  }
  return reached;
}

/// What the graph's structure says about its initializers.
struct Uses {
  NameSet statistics;
  /// Read by an operator that is a layer, or added to a layer's result as its bias.
  NameSet ofLayers;
};

Uses findUses(const onnx::Model& model) {
  Uses uses;
  NameSet products;
  for (const onnx::Node& node : model.nodes) {
    const std::string& op = node.opType;
    const bool isLayer = op == "Gemm" || op == "MatMul" || op == "PRelu" || op == "LSTM" || op == "GRU" ||
                         op.starts_with("Conv") || op.ends_with("Normalization");
    const bool isBias = op == "Add" && std::ranges::any_of(node.inputs, [&](const std::string& name) {
                          return products.contains(name);
                        });
    if (isLayer || isBias) uses.ofLayers.insert(node.inputs.begin(), node.inputs.end());
    if (op == "MatMul") products.insert(node.outputs.begin(), node.outputs.end());
    for (size_t i = 3; op == "BatchNormalization" && i < node.inputs.size(); ++i)
      uses.statistics.insert(node.inputs[i]);
  }
  return uses;
}

/// Zeros mixed with ones, or anything with the huge negative numbers that hide attention scores.
bool looksLikeMask(const Tensor& value, bool belongsToLayer) {
  constexpr double kHiding = -1e4;
  int64_t zeros = 0;
  int64_t ones = 0;
  for (int64_t i = 0; i < value.size(); ++i) {
    const double number = value.number(i);
    if (number <= kHiding) return true;
    if (number != 0 && number != 1) return false;
    ++(number == 0 ? zeros : ones);
  }
  return zeros > 0 && ones > 0 && !belongsToLayer;
}

bool looksLikeWeight(const onnx::Initializer& initializer, const Uses& uses) {
  const std::string& name = initializer.name;
  const Tensor& value = initializer.value;
  const bool belongsToLayer = uses.ofLayers.contains(name);
  if (value.shape().empty() || value.size() == 0 || looksLikeMask(value, belongsToLayer)) return false;
  return value.size() > 1 || belongsToLayer || name.ends_with("weight") || name.ends_with("bias");
}

/// What holds for a value holds for the initializer that it merely renames or transposes.
void followAliases(const onnx::Model& model, NameSet& names) {
  for (size_t index = model.nodes.size(); index-- > 0;) {
    const onnx::Node& node = model.nodes[index];
    const bool isAlias = node.opType == "Identity" || node.opType == "Transpose";
    if (isAlias && !node.inputs.empty() && !node.outputs.empty() && names.contains(node.outputs[0]))
      names.insert(node.inputs[0]);
  }
}

}  // namespace

std::vector<std::string> requireMatches(const NamePattern& pattern, std::span<const std::string> names,
                                        std::string_view option, std::string_view kind) {
  const NameSet known(names.begin(), names.end());
  std::vector<std::string> matches = pattern.matches;
  std::erase_if(matches, [&](const std::string& name) { return !known.contains(name); });
  if (matches.empty()) {
    fail(ErrorCode::InvalidArgument, "'", pattern.source, "' in the option '", option, "' matches no ", kind,
         ". The nearest names are ", quotedList(nearestNames(pattern.source, names)), ".");
  }
  return matches;
}

onnx::Model withOwnStatistics(onnx::Model model) {
  const NameSet statistics = findUses(model).statistics;
  std::unordered_map<std::string, Tensor> initial;
  for (const onnx::Initializer& initializer : model.initializers) initial[initializer.name] = initializer.value;
  std::vector<onnx::Node> kept;
  for (const onnx::Node& node : model.nodes) {
    const bool isAlias = node.opType == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1 &&
                         initial.contains(node.inputs[0]);
    if (isAlias && (statistics.contains(node.inputs[0]) || statistics.contains(node.outputs[0]))) {
      model.initializers.push_back({node.outputs[0], initial[node.inputs[0]].clone()});
    } else {
      kept.push_back(node);
    }
  }
  model.nodes = std::move(kept);
  return model;
}

std::vector<Parameter> selectParameters(const onnx::Model& model, const TrainingOptions& options,
                                        std::span<const std::string> lossInputs) {
  Uses uses = findUses(model);
  followAliases(model, uses.ofLayers);
  const NameSet reachesLoss = dataAncestorsOf(model, lossInputs);
  const std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  const NameSet reachesOutputs = dataAncestorsOf(model, outputs);

  std::vector<std::string> allNames;
  std::vector<std::string> candidates;
  std::unordered_set<std::string> weights;
  for (const onnx::Initializer& initializer : model.initializers) {
    const std::string& name = initializer.name;
    allNames.push_back(name);
    if (!isFloat(initializer.value.type()) || uses.statistics.contains(name)) continue;
    if (reachesLoss.contains(name)) candidates.push_back(name);
    if ((reachesLoss.contains(name) || reachesOutputs.contains(name)) && looksLikeWeight(initializer, uses))
      weights.insert(name);
  }

  std::unordered_set<std::string> trained;
  const auto isWeight = [&](const std::string& name) { return weights.contains(name); };
  if (!options.trainable) std::ranges::copy_if(candidates, std::inserter(trained, trained.end()), isWeight);
  for (const NamePattern& pattern : options.trainable.value_or(NamePatterns())) {
    // A regular expression for a whole layer should not sweep up the masks and constants beside its weights.
    const std::vector<std::string> matches =
        requireMatches(pattern, candidates, "trainable", "weight that affects the loss");
    const bool hasWeights = std::ranges::any_of(matches, isWeight);
    for (const std::string& name : matches) {
      if (!hasWeights || isWeight(name)) trained.insert(name);
    }
  }
  for (const NamePattern& pattern : options.frozen) {
    for (const std::string& name : requireMatches(pattern, allNames, "frozen", "initializer")) trained.erase(name);
  }
  require(
      !trained.empty(), "There is nothing to train: ",
      candidates.empty() ? "no float initializer affects the loss." : "every weight that affects the loss is frozen.");

  std::vector<Parameter> parameters;
  for (const onnx::Initializer& initializer : model.initializers) {
    const std::string& name = initializer.name;
    if (trained.contains(name) || isWeight(name) || uses.statistics.contains(name)) {
      parameters.push_back({.name = name, .value = initializer.value, .trainable = trained.contains(name)});
    }
  }
  return parameters;
}

}  // namespace gradlet
