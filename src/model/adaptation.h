// Applies the options that change a model's graph: a new head, and low-rank adapters.
#pragma once

#include "model/adaptation_options.h"
#include "surgery/lora.h"

namespace gradlet {

/// Its models share the memory of their weights with each other, and with the model that they came from.
struct AdaptedModel {
  std::shared_ptr<const onnx::Model> trained;
  std::shared_ptr<const onnx::Model> exported;
  std::vector<surgery::Merge> merges;
  std::vector<std::string> newWeights;
  /// The source's inputs that nothing before a new head reads.
  std::vector<onnx::ValueInfo> droppedInputs;
};

AdaptedModel adaptModel(onnx::Model model, const AdaptationOptions& options);

/// All that the options' patterns may match: initializers, and the other names of linear layers.
std::vector<std::string> patternNamesOf(onnx::Model model);

}  // namespace gradlet
