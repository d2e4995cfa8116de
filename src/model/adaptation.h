// Makes the graphs that a session trains and exports: with a free batch size, and with any new head and adapters.
#pragma once

#include "model/adaptation_options.h"
#include "model/batch.h"
#include "surgery/lora.h"

namespace gradlet {

/// What a session knows of its adapters. `list` is empty if it has none.
struct AdapterSet {
  std::vector<surgery::Adapter> list;
  LoraOptions options;
  /// That of the options, until an adapter with another is loaded.
  double alpha = 0;
  /// alpha / rank, and its name in the graphs. Plans read it, so that a new alpha compiles nothing.
  Tensor scale;
  std::string scaleName;
  // What PEFT's configuration says of them.
  std::vector<std::string> targetNames;
  bool areTransposed = false;
  bool isForLanguageModel = false;
};

/// Its models share the memory of their weights with each other, and with the model that they came from.
struct AdaptedModel {
  std::shared_ptr<const onnx::Model> trained;
  std::shared_ptr<const onnx::Model> exported;
  std::vector<surgery::Merge> merges;
  AdapterSet adapters;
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
