#include "surgery/linear_layers.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace gradlet::surgery {
namespace {

using onnx::Node;

class LayerFinder {
 public:
  explicit LayerFinder(const onnx::Model& model) {
    for (const onnx::Initializer& initializer : model.initializers) tensors_[initializer.name] = initializer.value;
    for (const Node* node : allNodesOf(model)) {
      if (!node->output().empty()) producers_[node->output()] = node;
    }
  }

  void search(onnx::Graph& graph, std::vector<LinearLayer>& layers) const {
    for (size_t position = 0; position < graph.nodes.size(); ++position) {
      Node& node = graph.nodes[position];
      for (onnx::Attribute& attribute : node.attributes) {
        for (onnx::Graph& inner : attribute.graphs) search(inner, layers);
      }
      LinearLayer layer{.graph = &graph, .position = position, .input = node.input(0)};
      const Node* product = recognize(node, layer);
      if (product == nullptr || node.output().empty() || layer.weight.empty() || layer.inputSize <= 0) continue;
      layer.names = {layer.weight, product->name, product->module};
      layer.module = product->module;
      std::erase(layer.names, "");
      layers.push_back(std::move(layer));
    }
  }

 private:
  /// The node that computes `name`, if it has that type.
  const Node* producer(const std::string& name, std::string_view opType = "") const {
    const auto found = producers_.find(name);
    return found != producers_.end() && (opType.empty() || found->second->opType == opType) ? found->second : nullptr;
  }

  Tensor tensor(const std::string& name) const { return tensors_.contains(name) ? tensors_.at(name) : Tensor(); }

  /// Returns the node that multiplies, or null.
  const Node* recognize(const Node& node, LinearLayer& layer) const {
    if (node.is("MatMul") || node.is("Gemm")) return traceWeight(node, layer) ? &node : nullptr;
    if (node.opType == "MatMulNBits" || node.opType == "MatMulBnb4") {
      layer.weight = node.input(1);
      layer.inputSize = node.intAttribute("K", 0);
      layer.outputSize = node.intAttribute("N", 0);
      layer.isQuantized = true;
      layer.type = tensor(node.input(2)).type();
      return isFloat(layer.type) ? &node : nullptr;
    }
    // Dynamic quantization spells a layer as Mul(Cast(MatMulInteger(DynamicQuantizeLinear(x), weight)), scales).
    const Node* cast = node.is("Mul") ? producer(node.input(0), "Cast") : nullptr;
    const Node* product = cast != nullptr ? producer(cast->input(0), "MatMulInteger") : nullptr;
    const Node* quantizer = product != nullptr ? producer(product->input(0), "DynamicQuantizeLinear") : nullptr;
    if (quantizer == nullptr || !traceWeight(*product, layer)) return nullptr;
    layer.input = quantizer->input(0);
    layer.type = dtypeFromOnnx(cast->intAttribute("to", 0));
    return product;
  }

  bool traceWeight(const Node& product, LinearLayer& layer) const {
    layer.weight = product.input(1);
    layer.isStoredByOutput = product.intAttribute("transB", 0) != 0;
    while (const Node* step = producer(layer.weight)) {
      DType stepType = DType::Undefined;
      if (step->is("Transpose")) {
        const onnx::Attribute* order = step->findAttribute("perm");
        layer.isStoredByOutput ^= order == nullptr || order->ints == Ints{1, 0};
      } else if (step->is("Cast")) {
        stepType = dtypeFromOnnx(step->intAttribute("to", 0));
      } else if (step->opType == "DequantizeLinear") {
        stepType = tensor(step->input(1)).type();
        layer.isQuantized = true;
      } else if (!step->is("Identity") && step->opType != "QuantizeLinear") {
        return false;
      }
      if (layer.type == DType::Undefined) layer.type = stepType;
      layer.path.push_back(*step);
      layer.weight = step->input(0);
    }
    const Tensor weight = tensor(layer.weight);
    if (weight.shape().size() != 2) return false;
    layer.inputSize = weight.shape()[layer.isStoredByOutput ? 1 : 0];
    layer.outputSize = weight.shape()[layer.isStoredByOutput ? 0 : 1];
    layer.isQuantized = layer.isQuantized || !isFloat(weight.type()) || isTinyFloat(weight.type());
    if (layer.type == DType::Undefined) layer.type = weight.type();
    return isFloat(layer.type) || product.is("MatMulInteger");
  }

  std::unordered_map<std::string_view, Tensor> tensors_;
  std::unordered_map<std::string_view, const Node*> producers_;
};

}  // namespace

std::vector<LinearLayer> findLinearLayers(onnx::Model& model) {
  std::vector<LinearLayer> layers;
  LayerFinder(model).search(model, layers);
  return layers;
}

bool multipliesByWeights(const Node& node) {
  const std::string& op = node.opType;
  return op == "Gemm" || op == "LSTM" || op == "GRU" || op == "RNN" || op == "Einsum" ||
         op.find("MatMul") != std::string::npos || op.find("Conv") != std::string::npos;
}

bool onlyRearranges(const Node& node) {
  return std::ranges::any_of(std::array{"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"},
                             [&](std::string_view op) { return node.is(op); });
}

}  // namespace gradlet::surgery
