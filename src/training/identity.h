// What a session's checkpoints belong to, and the check that a checkpoint belongs to a session.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "format/checkpoint.h"
#include "format/model.h"
#include "surgery/lora.h"

namespace gradlet {

struct Identity {
  struct Weight {
    std::string name;
    uint32_t fingerprint;
    /// The session computes with it, so a checkpoint that lacks it is good only on a base that has the same.
    bool isUsed;
  };

  /// The base model's tensors, as they were before any training.
  std::vector<Weight> base;
  /// Such as {"lora.alpha", "16"}, with defaults worked out.
  std::vector<std::pair<std::string, std::string>> settings;
  /// The adapters' parameters, each with a name after its module, which every export of the model has alike.
  std::vector<std::pair<std::string, std::string>> moduleNames;
  /// Such as "adamw". It is empty for artifacts without an optimizer model.
  std::string optimizer;
  /// It resumed a run of release 0.1.0, and so has that release's defaults.
  bool followsFirstRelease = false;

  /// Takes `base` from a model as its file has it, before a session changes or moves its weights. `adapted` is what is
  /// left of it under any new head.
  void noteBase(const onnx::Model& source, const onnx::Model& adapted, std::span<const Parameter> parameters);
  /// Takes `base` from the checkpoint that artifacts start from.
  void noteBase(const Checkpoint& start);

  void noteModules(std::span<const surgery::Adapter> adapters);
  /// `saved`, with its adapters named as those of the same modules are here.
  Checkpoint withOwnNames(Checkpoint saved) const;

  /// Adds the properties that `saved` needs, given what it holds.
  void recordIn(Checkpoint& saved) const;

  /// These fail with the difference, unless `saved.allowed` has it.
  void requireSameSettings(const Checkpoint& saved) const;
  void requireSameBase(const Checkpoint& saved, std::span<const Parameter> live) const;
  /// Returns false if the optimizer differs and that is allowed.
  bool takesOptimizerState(const Checkpoint& saved, std::span<const Parameter> live) const;
};

}  // namespace gradlet
