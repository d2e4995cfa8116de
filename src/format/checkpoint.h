// ONNX Runtime's training checkpoints.
#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"

namespace gradlet {

struct Parameter {
  std::string name;
  Tensor value;
  bool trainable = false;
  /// The optimizer's state: first and second moment for Adam, velocity for SGD. Empty before the first step.
  std::vector<Tensor> moments;
};

/// Everything about a model that training changes.
struct Checkpoint {
  std::vector<Parameter> parameters;
  int64_t completedSteps = 0;
  /// Names and types only: the shapes come from a graph, and the values from the user.
  bool isNominal = false;
};

/// Copies what it keeps.
Checkpoint readCheckpoint(Bytes file);

}  // namespace gradlet
