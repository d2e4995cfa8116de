// Gives a model a new last layer.
#pragma once

#include "format/model.h"

namespace gradlet::surgery {

enum class Pool : uint8_t { None, Mean, First };

struct Head {
  /// The value that the layer reads, with its type and a shape that it can have.
  std::string from;
  DType type;
  Shape shape;
  Pool pool;
  int64_t outputs;
};

/// What the last linear layer before the model's first output reads.
std::string findLastLayerInput(onnx::Model& model);

/// The model's one output becomes "logits". It keeps only what that and `alsoKept` need.
/// Returns the names of the new weights.
std::vector<std::string> addHead(onnx::Model& model, Head head, std::vector<std::string> alsoKept, uint64_t seed);

}  // namespace gradlet::surgery
