// Makes an inference model from the graph that a session evaluates and its trained weights.
#pragma once

#include "session/recipe.h"

namespace gradlet {

/// An .onnx file, as a vector of uint8.
Tensor exportModel(const Recipe& recipe, Runtime& runtime, const std::vector<std::string>& outputs);

}  // namespace gradlet
