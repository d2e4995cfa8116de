// Makes an inference model from the graph that a session evaluates and its trained weights.
#pragma once

#include "training/recipe.h"

namespace gradlet {

/// Its weights are the session's own, and those that must be merged or converted are computed as they are read.
onnx::Model exportModel(const Recipe& recipe, std::vector<std::string> outputs);

}  // namespace gradlet
