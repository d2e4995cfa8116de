// What a file itself says about which of its tensors are parameters. Each exporter has its own way, if any.
#pragma once

#include "format/node_order.h"

namespace gradlet {

/// It borrows from the model.
struct Records {
  explicit Records(const onnx::Model& model);

  /// Listed in the model's metadata under "gradlet.parameters" and "gradlet.constants". These are beyond doubt.
  onnx::NameSet listedParameters;
  onnx::NameSet listedConstants;
  /// What PyTorch's dynamo exporter calls a parameter, and what TensorFlow called a variable. These may have been
  /// frozen in their framework, which is not recorded.
  onnx::NameSet parameters;
  /// Computed by the dynamo exporter from a parameter.
  onnx::NameSet folded;
  /// Its buffers, and what it computed from no parameter.
  onnx::NameSet buffers;
  /// Those of the steps of a scikit-learn pipeline before its estimator.
  onnx::NameSet transformers;
  /// Initializers that are named after the constant node that they once were.
  onnx::NameSet literals;
  /// Initializers that are named as an attribute of a module is, and so are parameters or buffers.
  onnx::NameSet attributes;
  /// PyTorch's older exporter keeps all but parameters and buffers in Constant nodes.
  bool isTorchScript = false;
};

/// Puts the two lists into the model's metadata, in place of any that it has.
void listInMetadata(onnx::Model& model, std::span<const std::string> parameters,
                    std::span<const std::string> constants);

}  // namespace gradlet
