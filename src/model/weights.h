// Tells the weights of a plain model from its other initializers. Files do not say, so this goes by how each is
// read and by what it holds.
#pragma once

#include "format/node_order.h"

namespace gradlet {

/// The values from which a gradient could reach `targets`.
onnx::NameSet dataAncestorsOf(const onnx::Model& model, std::span<const std::string> targets);

/// These borrow the model's names.
struct InitializerRoles {
  onnx::NameSet weights;
  onnx::NameSet statistics;  // of batch normalisation
};

/// Only what affects `targets` can be a weight.
InitializerRoles findInitializerRoles(const onnx::Model& model, std::span<const std::string> targets);

}  // namespace gradlet
