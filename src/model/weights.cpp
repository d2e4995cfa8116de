#include "model/weights.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "lower/operator.h"
#include "surgery/own_weights.h"

namespace gradlet {
namespace {

using onnx::NameSet;
using onnx::Node;

/// What the graph's structure says about its values.
struct Uses {
  NameSet statistics;
  /// Read by an operator that is a layer, or added to a layer's result as its bias.
  NameSet ofLayers;
  /// Read by a Gather as its table.
  NameSet tables;
  /// The scales of quantized weights, and the ones and zeros with which exporters spell group normalisation.
  NameSet settings;
  std::vector<std::string> angles;
};

bool isLayer(const std::string& op) {
  return op == "Gemm" || op == "PRelu" || op == "LSTM" || op == "GRU" || op == "RNN" || op == "Einsum" ||
         op.find("MatMul") != std::string::npos || op.find("Conv") != std::string::npos ||
         op.ends_with("Normalization");
}

Uses findUses(const std::vector<const Node*>& nodes) {
  Uses uses;
  std::unordered_map<std::string_view, std::string_view> operatorOf;
  for (const Node* node : nodes) {
    const auto reads = [&](std::string_view op) {
      return std::ranges::any_of(node->inputs, [&](const std::string& name) { return operatorOf[name] == op; });
    };
    if (isLayer(node->opType) || (node->is("Add") && (reads("MatMul") || reads("Conv") || reads("Gemm"))))
      uses.ofLayers.insert(node->inputs.begin(), node->inputs.end());
    if (node->is("BatchNormalization")) uses.statistics.insert({node->input(3), node->input(4)});
    if (node->is("Gather")) uses.tables.insert(node->input(0));
    if (node->is("Sin") || node->is("Cos")) uses.angles.push_back(node->input(0));
    if (node->is("Mul") && reads("DynamicQuantizeLinear"))
      uses.settings.insert(node->inputs.begin(), node->inputs.end());
    if (node->is("InstanceNormalization") && operatorOf[node->input(0)] == "Reshape")
      uses.settings.insert({node->input(1), node->input(2)});
    for (const std::string& output : node->outputs) operatorOf[output] = node->opType;
    operatorOf.erase("");
  }
  // What holds for a value holds for the initializer that it merely renames, transposes or converts.
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = *nodes[index];
    const bool isAlias = node.is("Identity") || node.is("Transpose") || node.is("Cast");
    if (isAlias && uses.ofLayers.contains(node.output())) uses.ofLayers.insert(node.input(0));
  }
  return uses;
}

/// Zeros mixed with ones, or anything with the huge negative numbers that hide attention scores.
bool looksLikeMask(const Tensor& value, bool belongsToLayer) {
  constexpr double kHiding = -9900;  // -10000 as a bfloat16 is a little less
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

/// The frequencies of a rotary or sinusoidal embedding fall from exactly 1.
bool looksLikeFrequencies(const Tensor& value) {
  for (int64_t i = 1; i < value.size(); ++i) {
    if (!(value.number(i) > 0 && value.number(i) < value.number(i - 1))) return false;
  }
  return value.size() > 1 && value.number(0) == 1;
}

/// Whether the two are the cosines and the sines of angles that start at 0.
bool looksLikeRotation(const Tensor& cosines, const Tensor& sines) {
  if (cosines.shape() != sines.shape() || cosines.shape().size() < 2 || sines.number(0) != 0) return false;
  for (int64_t i = 0; i < cosines.size(); ++i) {
    if (!(std::abs(std::hypot(cosines.number(i), sines.number(i)) / cosines.number(0) - 1) < 0.01)) return false;
  }
  return !surgery::isUniform(sines);
}

bool looksLikeWeight(const onnx::Initializer& initializer, const Uses& uses, const NameSet& angleSources) {
  const std::string& name = initializer.name;
  const Tensor& value = initializer.value;
  const bool belongsToLayer = uses.ofLayers.contains(name);
  const bool isNamed = name.ends_with("weight") || name.ends_with("bias");
  if (!isFloat(value.type()) || isTinyFloat(value.type()) || value.shape().empty() || value.size() == 0) return false;
  if (uses.statistics.contains(name) || looksLikeMask(value, belongsToLayer || uses.tables.contains(name)))
    return false;
  if (uses.settings.contains(name) && !isNamed && (!belongsToLayer || surgery::isUniform(value))) return false;
  if (angleSources.contains(name) && looksLikeFrequencies(value)) return false;
  return value.size() > 1 || belongsToLayer || isNamed;
}

void dropRotations(std::vector<const onnx::Initializer*>& weights) {
  NameSet rotations;
  for (const onnx::Initializer* cosines : weights) {
    if (cosines->value.number(0) < 1) continue;
    for (const onnx::Initializer* sines : weights) {
      if (looksLikeRotation(cosines->value, sines->value)) rotations.insert({cosines->name, sines->name});
    }
  }
  std::erase_if(weights, [&](const onnx::Initializer* weight) { return rotations.contains(weight->name); });
}

/// An exporter that has initializers puts into Constant nodes what is fixed, so there only a layer's own count.
void dropConstants(std::vector<const onnx::Initializer*>& weights, const Uses& uses) {
  if (std::ranges::all_of(weights, &onnx::Initializer::wasConstant)) return;
  std::erase_if(weights, [&](const onnx::Initializer* weight) {
    const bool isOfLayer = uses.ofLayers.contains(weight->name) || uses.tables.contains(weight->name);
    return weight->wasConstant && (!isOfLayer || surgery::isUniform(weight->value));
  });
}

/// The names in `list` that follow `opening` and end at a single quote.
NameSet quotedNames(std::string_view list, std::string_view opening) {
  NameSet names;
  for (size_t start = list.find(opening); start != std::string_view::npos; start = list.find(opening)) {
    list.remove_prefix(start + opening.size());
    const size_t end = std::min(list.find('\''), list.size());
    names.insert(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return names;
}

/// Drops what PyTorch itself would not train, where its exporter says so.
void dropBuffers(std::vector<const onnx::Initializer*>& weights, const onnx::Model& model, const Uses& uses) {
  const NameSet parameters = quotedNames(model.torchSignature, "PARAMETER target='");
  const auto isParameter = [&](std::string_view name) { return parameters.contains(name); };
  NameSet buffers;
  for (const onnx::ValueInfo& hint : model.hints) {
    const bool isFixed =
        !hint.foldedFrom.empty() && std::ranges::none_of(quotedNames(hint.foldedFrom, "'"), isParameter);
    if (!parameters.empty() && (hint.wasBuffer || isFixed)) buffers.insert(hint.name);
  }
  // A fresh scale or bias may have been stored under the name of an equal running statistic.
  std::erase_if(weights, [&](const onnx::Initializer* weight) {
    const bool mayBeShared = weight->name.find("running_") != std::string::npos && uses.ofLayers.contains(weight->name);
    return buffers.contains(weight->name) && !mayBeShared;
  });
}

}  // namespace

NameSet dataAncestorsOf(const onnx::Model& model, std::span<const std::string> targets) {
  NameSet reached(targets.begin(), targets.end());
  const std::vector<const Node*> nodes = allNodesOf(model);
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = *nodes[index];
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return reached.contains(name); })) continue;
    const lower::Operator* op = lower::findOperator(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if ((op == nullptr || op->isData(i)) && !node.inputs[i].empty()) reached.insert(node.inputs[i]);
    }
    for (const onnx::Attribute& attribute : node.attributes) {
      for (const onnx::Graph& graph : attribute.graphs) {
        for (const onnx::ValueInfo& output : graph.outputs) reached.insert(output.name);
      }
    }
  }
  return reached;
}

InitializerRoles findInitializerRoles(const onnx::Model& model, std::span<const std::string> targets) {
  const Uses uses = findUses(allNodesOf(model));
  const NameSet reachesTargets = dataAncestorsOf(model, targets);
  const NameSet angleSources = dataAncestorsOf(model, uses.angles);
  std::vector<const onnx::Initializer*> weights;
  for (const onnx::Initializer& initializer : model.initializers) {
    if (reachesTargets.contains(initializer.name) && looksLikeWeight(initializer, uses, angleSources))
      weights.push_back(&initializer);
  }
  dropBuffers(weights, model, uses);
  dropRotations(weights);
  dropConstants(weights, uses);
  InitializerRoles roles{.statistics = uses.statistics};
  for (const onnx::Initializer* weight : weights) roles.weights.insert(weight->name);
  return roles;
}

}  // namespace gradlet
