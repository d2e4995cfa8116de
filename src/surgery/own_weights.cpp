#include "surgery/own_weights.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "format/flatten.h"
#include "format/node_order.h"

namespace gradlet::surgery {
namespace {

using onnx::Node;
using Tensors = std::unordered_map<std::string, Tensor>;

Tensors floatInitializersOf(const onnx::Model& model) {
  Tensors tensors;
  for (const onnx::Initializer& initializer : model.initializers) {
    if (isFloat(initializer.value.type())) tensors[initializer.name] = initializer.value;
  }
  return tensors;
}

bool isStatistic(const Node& node, size_t input) { return node.is("BatchNormalization") && input >= 3; }

void liftConstants(onnx::Graph& graph, onnx::Model& model) {
  std::erase_if(graph.nodes, [&](Node& node) {
    for (onnx::Attribute& attribute : node.attributes) {
      for (onnx::Graph& inner : attribute.graphs) liftConstants(inner, model);
    }
    const Tensor value = node.is("Constant") && node.attributes.size() == 1 ? constantOf(node.attributes[0]) : Tensor();
    const bool isLifted = isFloat(value.type()) && !value.shape().empty() && !node.output().empty() &&
                          std::ranges::count(graph.outputs, node.output(), &onnx::ValueInfo::name) == 0;
    if (isLifted) model.initializers.push_back({node.output(), value, true});
    return isLifted;
  });
}

/// The bias that is added to each matrix's products, by the matrix.
std::unordered_map<std::string, std::string> findBiases(const onnx::Model& model) {
  std::unordered_map<std::string, std::string> matrixOf;
  std::unordered_map<std::string, std::string> biases;
  for (const Node& node : model.nodes) {
    if (node.is("MatMul")) matrixOf[node.output()] = node.input(1);
    // PyTorch puts the bias first.
    if (node.is("Add") && matrixOf.contains(node.input(1))) biases[matrixOf[node.input(1)]] = node.input(0);
  }
  return biases;
}

/// PyTorch's older exporter makes one parameter an Identity of an equal one, and truly tied ones need none. But
/// the transposes that it names "onnx::..." are also made twice for a layer that runs twice; the biases tell.
void separateAliases(onnx::Model& model) {
  const Tensors tensors = floatInitializersOf(model);
  std::unordered_map<std::string, std::string> biases = findBiases(model);
  std::unordered_set<std::string> statistics;
  for (const Node& node : model.nodes) {
    if (isStatistic(node, 3)) statistics.insert({node.input(3), node.input(4)});
  }
  std::erase_if(model.nodes, [&](const Node& node) {
    const std::string& source = node.input(0);
    const std::string& alias = node.output();
    if (!node.is("Identity") || !tensors.contains(source) || alias.empty()) return false;
    const bool isParameter = model.producer == "pytorch" && node.name.starts_with("Identity_") &&
                             (!alias.starts_with("onnx::") || biases[alias] != biases[source]);
    if (!isParameter && !statistics.contains(source) && !statistics.contains(alias)) return false;
    model.initializers.push_back({alias, tensors.at(source).clone()});
    return true;
  });
}

std::string_view roleOf(const Node& node, size_t input) {
  if (isStatistic(node, input)) return input == 3 ? "running_mean" : "running_var";
  return node.is("Add") || input == 2 ? "bias" : "weight";
}

/// The newer exporter leaves no such trace, but records which module reads each tensor. Only vectors of one
/// number are parted: that is how scales and biases start, and nobody ties those.
void separateReaders(onnx::Model& model) {
  const Tensors tensors = floatInitializersOf(model);
  onnx::NameSource names(model);
  std::unordered_set<std::string> claimed;
  std::map<std::pair<std::string, std::string>, std::string> ownNames;
  for (Node* node : allNodesOf(model)) {
    const std::string scale = node->input(1);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      std::string& input = node->inputs[i];
      const auto found = tensors.find(input);
      if (found == tensors.end() || found->second.shape().empty() || !isUniform(found->second)) continue;
      if (node->module.empty() && !node->is("BatchNormalization")) continue;
      // Without modules, layers that share their scale are taken for one layer that runs twice.
      const std::string owner = node->module.empty() ? scale : node->module;
      std::string& own = ownNames[{input, text(owner, ".", roleOf(*node, i))}];
      if (own.empty()) {
        // What the exporter worked out by itself, such as "val_8", keeps a name that does not suggest a weight.
        const std::string name =
            input.starts_with("val_") ? text(input, ".", owner) : text(owner, ".", roleOf(*node, i));
        own = claimed.insert(input).second ? input : names.take(name);
        if (own != input) model.initializers.push_back({own, found->second.clone()});
      }
      input = own;
    }
  }
}

}  // namespace

bool isUniform(const Tensor& tensor) {
  const std::byte* end = tensor.data() + tensor.byteSize();
  return tensor.size() == 0 || std::equal<const std::byte*>(tensor.data() + sizeOf(tensor.type()), end, tensor.data());
}

void separateWeights(onnx::Model& model) {
  liftConstants(model, model);
  separateAliases(model);
  separateReaders(model);
  sortNodes(model);
}

}  // namespace gradlet::surgery
