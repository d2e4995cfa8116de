// Finds the nodes that multiply by a weight matrix, however the exporter stored it.
#pragma once

#include "format/model.h"

namespace gradlet::surgery {

struct LinearLayer {
  /// The node that yields the product, scaled if the weights are quantized.
  onnx::Graph* graph;
  size_t position;
  std::string input;
  std::string weight;  // an initializer
  /// The Identity, Transpose and Cast nodes from the weight to the layer, the last first.
  std::vector<onnx::Node> path;
  int64_t inputSize;
  int64_t outputSize;
  /// The weight is [outputs, inputs], as PyTorch holds it.
  bool isStoredByOutput;
  bool isQuantized;
  DType type;  // of its result
  /// What a user may call it: its weight, its node, and its module where that is recorded.
  std::vector<std::string> names;
  std::string module;  // empty unless the file records it

  onnx::Node& node() const { return graph->nodes[position]; }
};

/// In order of execution.
std::vector<LinearLayer> findLinearLayers(onnx::Model& model);

/// Whether it is a matmul, a convolution or a recurrent layer, of any domain.
bool multipliesByWeights(const onnx::Node& node);
/// Whether its output has the numbers of its first input.
bool onlyRearranges(const onnx::Node& node);

}  // namespace gradlet::surgery
