#include "model/uses.h"

#include <algorithm>
#include <unordered_map>

#include "surgery/linear_layers.h"

namespace gradlet {
namespace {

using onnx::Node;

bool isRecurrent(const Node& node) { return node.is("LSTM") || node.is("GRU") || node.is("RNN"); }

bool isLayer(const Node& node) {
  return surgery::multipliesByWeights(node) || node.opType == "PRelu" || node.opType.ends_with("Normalization");
}

void insertInputs(onnx::NameSet& names, const Node& node) { names.insert(node.inputs.begin(), node.inputs.end()); }

/// What holds for a value holds for the initializer that it merely renames, transposes or converts.
void passToSources(Uses& uses, const std::vector<const Node*>& nodes) {
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = *nodes[index];
    const bool isAlias = node.is("Identity") || node.is("Transpose") || node.is("Cast");
    if (isAlias && uses.ofLayers.contains(node.output())) uses.ofLayers.insert(node.input(0));
    if (!node.is("Identity") || uses.computedWith.contains(node.output())) insertInputs(uses.computedWith, node);
    if (!surgery::onlyRearranges(node) && !node.is("Expand")) continue;
    for (onnx::NameSet* names : {&uses.initialStates, &uses.besideProbabilities}) {
      if (names->contains(node.output())) names->insert(node.input(0));
    }
  }
}

/// The uses that a node's own type tells.
void noteByOperator(Uses& uses, const Node& node) {
  if (node.is("BatchNormalization")) uses.statistics.insert({node.input(3), node.input(4)});
  if (node.is("Gather")) uses.tables.insert(node.input(0));
  if (isRecurrent(node)) uses.initialStates.insert({node.input(5), node.input(6)});
  if (!node.tracedWith.empty()) insertInputs(uses.besideParameters, node);
  if (node.is("Loop")) insertInputs(uses.initialStates, node);
  if (node.is("Sin") || node.is("Cos")) uses.angles.push_back(node.input(0));
}

}  // namespace

Uses findUses(const onnx::Model& model, Defaults defaults) {
  Uses uses;
  const std::vector<const Node*> nodes = allNodesOf(model);
  std::unordered_map<std::string_view, std::string_view> operatorOf;
  // The same, but past the nodes that only rearrange elements.
  std::unordered_map<std::string_view, std::string_view> originOf;
  for (const Node* node : nodes) {
    const auto reads = [&](std::string_view op) {
      return std::ranges::any_of(node->inputs, [&](const std::string& name) {
        return operatorOf[name] == op || (defaults == Defaults::Current && originOf[name] == op);
      });
    };
    if (isLayer(*node) || (node->is("Add") && (reads("MatMul") || reads("Conv") || reads("Gemm"))))
      insertInputs(uses.ofLayers, *node);
    if ((node->is("Mul") || isLayer(*node)) && reads("Softmax")) insertInputs(uses.besideProbabilities, *node);
    noteByOperator(uses, *node);
    if (node->is("Mul") && reads("DynamicQuantizeLinear")) insertInputs(uses.settings, *node);
    if (node->is("InstanceNormalization") && operatorOf[node->input(0)] == "Reshape")
      uses.settings.insert({node->input(1), node->input(2)});
    for (const std::string& output : node->outputs) {
      if (output.empty()) continue;
      operatorOf[output] = node->opType;
      originOf[output] = surgery::onlyRearranges(*node) ? originOf[node->input(0)] : node->opType;
    }
  }
  passToSources(uses, nodes);
  return uses;
}

}  // namespace gradlet
