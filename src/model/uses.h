// How the nodes of a model read its values.
#pragma once

#include "format/node_order.h"
#include "model/defaults.h"

namespace gradlet {

/// It borrows the model's names.
struct Uses {
  /// The running means and variances of batch normalisation.
  onnx::NameSet statistics;
  /// Read by an operator that is a layer, or added to a layer's result as its bias.
  onnx::NameSet ofLayers;
  /// Read by a Gather as its table.
  onnx::NameSet tables;
  /// The scales of quantized weights, and the ones and zeros with which exporters spell group normalisation.
  onnx::NameSet settings;
  onnx::NameSet initialStates;
  /// Multiplied with the result of a softmax.
  onnx::NameSet besideProbabilities;
  /// Read by more than an Identity that ends in an output.
  onnx::NameSet computedWith;
  /// Read by a node that PyTorch traced with a parameter.
  onnx::NameSet besideParameters;
  /// Read by a Sin or a Cos.
  std::vector<std::string> angles;
};

Uses findUses(const onnx::Model& model, Defaults defaults);

}  // namespace gradlet
