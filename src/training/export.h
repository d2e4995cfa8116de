// Makes an inference model from the graph that a session evaluates and its trained weights.
#pragma once

#include "training/recipe.h"

namespace gradlet {

/// The parts of an .onnx file, as onnx::writeModel gives them.
std::vector<Tensor> exportModel(const Recipe& recipe, Runtime& runtime, const std::vector<std::string>& outputs);

}  // namespace gradlet
