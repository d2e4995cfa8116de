// ONNX Runtime's training checkpoints.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "store/parameter.h"

namespace gradlet {

using Property = std::variant<int64_t, float, std::string>;

/// Everything about a model that training changes.
struct Checkpoint {
  std::vector<Parameter> parameters;
  /// Without it, the file has neither the moments nor the next two numbers.
  bool hasOptimizerState = false;
  int64_t completedSteps = 0;
  float initialLearningRate = 0;
  std::map<std::string, Property, std::less<>> properties;
  /// Names and types only: the shapes come from a graph, and the values from the user.
  bool isNominal = false;
};

/// The property that identifies the model which a checkpoint was trained on.
constexpr std::string_view kBaseProperty = "gradlet.base";

/// Release 0.1.0 and ONNX Runtime record nothing of what a checkpoint belongs to.
inline bool isFromFirstRelease(const Checkpoint& checkpoint) { return !checkpoint.properties.contains(kBaseProperty); }

/// Reads versions 1 and 2, and copies what it keeps. Fails with NoSuchFile if it needs a side file and has none.
Checkpoint readCheckpoint(Bytes file, std::optional<Bytes> sideFile = std::nullopt);

/// Writes version 2, as a vector of uint8.
Tensor writeCheckpoint(const Checkpoint& checkpoint);

}  // namespace gradlet
