#include "surgery/own_weights.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "format/flatten.h"
#include "format/node_order.h"
#include "surgery/linear_layers.h"
#include "surgery/linear_models.h"
#include "surgery/torch_weights.h"

namespace gradlet::surgery {
namespace {

using onnx::Node;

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
  const TensorsByName tensors = floatInitializersOf(model);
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
  const TensorsByName tensors = floatInitializersOf(model);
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
        if (own != input)
          model.initializers.push_back({.name = own, .value = found->second.clone(), .partedFrom = input});
      }
      input = own;
    }
  }
}

/// Keras starts biases and scales as one number, or as zeros with ones for the forget gate of an LSTM.
bool isFreshFromKeras(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.number(i) != 0 && tensor.number(i) != 1) return isUniform(tensor);
  }
  return true;
}

/// Whose the tensor `name` is when `node` reads it, or nothing if it is not to be parted. A Keras layer that runs twice
/// has two scopes but one kernel, so `kernel` tells where there is one.
std::string kerasOwner(const Node& node, const std::string& name, const Tensor& tensor, std::string_view kernel) {
  const bool isVariable = name.find("ReadVariableOp") != std::string::npos;
  const bool mayTrain = tensor.size() > 1 || isVariable || (!kernel.empty() && !tensor.shape().empty());
  if (!mayTrain || !isFreshFromKeras(tensor)) return "";
  return kernel.empty() ? text("/", node.label().substr(0, node.label().rfind('/')), node.opType) : std::string(kernel);
}

bool isKerasExport(const onnx::Model& model) {
  return model.producer.ends_with("2onnx") && model.producer != "skl2onnx";
}

/// The kernel of the layer that `node` is part of. `kernelOf` has those of the values so far.
std::string followKernel(std::unordered_map<std::string, std::string>& kernelOf, const Node& node) {
  if (onlyRearranges(node)) kernelOf[node.output()] = std::string(kernelOf[node.input(0)]);
  if (multipliesByWeights(node)) kernelOf[node.output()] = node.input(1);
  return kernelOf[node.is("Add") ? node.input(0) : node.output()];
}

void separateKerasWeights(onnx::Model& model) {
  const TensorsByName tensors = floatInitializersOf(model);
  onnx::NameSource names(model);
  std::unordered_set<std::string> claimed;
  std::unordered_map<std::string, std::string> kernelOf;
  std::map<std::pair<std::string, std::string>, std::string> ownNames;
  for (Node* node : allNodesOf(model)) {
    const std::string kernel = followKernel(kernelOf, *node);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      std::string& input = node->inputs[i];
      const auto found = tensors.find(input);
      if (found == tensors.end()) continue;
      const std::string owner = kerasOwner(*node, input, found->second, kernel);
      if (owner.empty()) continue;
      std::string& own = ownNames[{input, text(owner, node->is("Add") ? 0 : i)}];
      if (own.empty()) {
        own = claimed.insert(input).second ? input : names.take(text(input, "@", node->label()));
        if (own != input) model.initializers.push_back({own, found->second.clone()});
      }
      input = own;
    }
  }
}

}  // namespace

TensorsByName floatInitializersOf(const onnx::Model& model) {
  TensorsByName tensors;
  for (const onnx::Initializer& initializer : model.initializers) {
    if (isFloat(initializer.value.type())) tensors[initializer.name] = initializer.value;
  }
  return tensors;
}

bool separateMoreWeights(onnx::Model& model) {
  const bool hasRejoined = rejoinSharedParameters(model);
  const size_t before = model.initializers.size();
  if (isKerasExport(model)) {
    separateKerasWeights(model);
  } else if (!model.torchSignature.empty()) {
    separateTracedParameters(model);
  } else if (model.producer == "pytorch") {
    separateReshapedParameters(model);
  } else {
    return false;
  }
  sortNodes(model);
  return hasRejoined || model.initializers.size() > before;
}

bool isUniform(const Tensor& tensor) {
  for (int64_t i = 1; i < tensor.size(); ++i) {
    if (tensor.number(i) != tensor.number(0)) return false;
  }
  return true;
}

void separateWeights(onnx::Model& model) {
  expandLinearModels(model);
  liftConstants(model, model);
  separateAliases(model);
  separateReaders(model);
  sortNodes(model);
}

}  // namespace gradlet::surgery
