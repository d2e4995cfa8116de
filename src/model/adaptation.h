// Makes the graphs that a session trains and exports: with a free batch size, and with any new head and adapters.
#pragma once

#include "model/adaptation_options.h"
#include "model/batch.h"
#include "surgery/lora.h"

namespace gradlet {

/// Its models share the memory of their weights with each other, and with the model that they came from.
struct AdaptedModel {
  std::shared_ptr<const onnx::Model> trained;
  std::shared_ptr<const onnx::Model> exported;
  std::vector<surgery::Merge> merges;
  std::vector<std::string> newWeights;
  /// The source's inputs that nothing in `trained` reads.
  std::vector<onnx::ValueInfo> droppedInputs;
  BatchSize batch;
  Defaults defaults = Defaults::Current;
  /// Whether release 0.1.0 would have made other graphs of these options.
  bool differsFromFirstRelease = false;
  /// The options of the head and the adapters by key, as they take effect.
  std::vector<std::pair<std::string, std::string>> settings;
};

AdaptedModel adaptModel(onnx::Model model, const AdaptationOptions& options, Defaults defaults = Defaults::Current);

/// All that the options' patterns may match: initializers, and the other names of linear layers.
std::vector<std::string> patternNamesOf(onnx::Model model);

}  // namespace gradlet
