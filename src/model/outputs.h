// Which outputs of a model a training session uses.
#pragma once

#include "format/model.h"

namespace gradlet {

/// The first output that a weight's gradient comes from, or else the first that depends on an input.
std::string defaultOutputOf(const onnx::Model& model);

/// Drops the outputs that the engine cannot compute or a host cannot hold, and the inputs that only those read, unless
/// one is the default or is among `needed`. Scikit-learn's lists of maps become the tensors that they are made of.
void keepRunnableOutputs(onnx::Model& model, std::span<const std::string> needed);

/// The axis of the value `name` that its last layer or softmax works along. It is 1, as in PyTorch, where that cannot
/// be told.
int64_t findClassAxis(const onnx::Model& model, const std::string& name);

}  // namespace gradlet
