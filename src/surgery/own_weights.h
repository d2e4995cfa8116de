// Gives every weight of a model an initializer of its own, so that it can be trained by itself.
#pragma once

#include <unordered_map>

#include "format/model.h"

namespace gradlet::surgery {

/// Float tensors in Constant nodes become initializers. Tensors that an exporter stored once only because they
/// were equal, as the scales and running variances of fresh layers are, are parted again. Tied weights stay tied.
void separateWeights(onnx::Model& model);

/// Parts what `separateWeights` leaves and release 0.1.0 trained as one: the fresh biases and scales that tf2onnx
/// stored once, and the equal parameters that PyTorch's exporters did. Returns whether there were any.
bool separateMoreWeights(onnx::Model& model);

using TensorsByName = std::unordered_map<std::string, Tensor>;

TensorsByName floatInitializersOf(const onnx::Model& model);

/// Whether all its elements are the same.
bool isUniform(const Tensor& tensor);

}  // namespace gradlet::surgery
