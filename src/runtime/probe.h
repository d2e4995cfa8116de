// Learns the type and the shape of a value, which files seldom declare, by lowering the graph at made-up feeds.
#pragma once

#include "format/model.h"

namespace gradlet {

struct Probed {
  DType type;
  Shape shape;
};

/// `knownInputs` are shapes that some inputs have really had. Fails if no feeds that it tries fit the model.
Probed probeValue(const onnx::Model& model, const std::string& name,
                  std::span<const std::optional<Shape>> knownInputs = {});

}  // namespace gradlet
