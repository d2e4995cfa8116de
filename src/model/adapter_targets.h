// Chooses the modules that get adapters.
#pragma once

#include "model/adaptation_options.h"
#include "surgery/modules.h"

namespace gradlet {

struct AdapterTargets {
  std::vector<surgery::Module> modules;
  /// The shortest names that make PEFT choose the same modules.
  std::vector<std::string> names;
  /// Their weights are [inputs, outputs] in PyTorch too, as GPT-2's are.
  bool areTransposed = false;
  bool differFromFirstRelease = false;
};

/// By default all do but those with `newWeights`, and a last layer that is tied to an embedding: merging that one would
/// double the largest weight.
AdapterTargets findAdapterTargets(onnx::Model& model, const LoraOptions& lora, std::span<const std::string> newWeights,
                                  Defaults defaults);

/// All that `lora.targets` may match.
std::vector<std::string> targetNamesOf(onnx::Model& model);

/// What follows the last dot.
inline std::string lastNameOf(const std::string& path) { return path.substr(path.rfind('.') + 1); }

}  // namespace gradlet
