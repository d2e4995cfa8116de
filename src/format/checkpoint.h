// Training checkpoints, in ONNX Runtime's format. What it has no place for travels as properties named "gradlet.*".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "format/mismatch.h"
#include "store/output_file.h"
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
  /// Its tensors have their types and shapes, but their elements are still to come from a CheckpointStream.
  bool isOutline = false;
  /// What the user who loads it has chosen to accept.
  Mismatches allowed;
};

constexpr std::string_view kOwnPropertyPrefix = "gradlet.";
/// The property that identifies the model which a checkpoint was trained on.
constexpr std::string_view kBaseProperty = "gradlet.base";
/// Marks the later checkpoints of a run that release 0.1.0 began.
constexpr std::string_view kFirstReleaseProperty = "gradlet.beganInFirstRelease";
/// The rate is kept as the bits of a float64, because the format's floats have only 32.
constexpr std::string_view kLearningRateProperty = "gradlet.learningRateBits";

/// Whether its run began in release 0.1.0 or in ONNX Runtime, which record nothing of what a checkpoint belongs to.
inline bool isFromFirstRelease(const Checkpoint& checkpoint) {
  return !checkpoint.properties.contains(kBaseProperty) || checkpoint.properties.contains(kFirstReleaseProperty);
}

/// Reads versions 1 and 2, and copies what it keeps. Fails with NoSuchFile if it needs a side file and has none.
Checkpoint readCheckpoint(Bytes file, std::optional<Bytes> sideFile = std::nullopt);

/// The file shows the checkpoint's own tensors, which must not change until it has been read. It can be read once.
store::OutputFile layOutCheckpoint(const Checkpoint& checkpoint);
/// Reads such a file into a vector of uint8.
Tensor joinCheckpoint(store::OutputFile file);
inline Tensor writeCheckpoint(const Checkpoint& checkpoint) { return joinCheckpoint(layOutCheckpoint(checkpoint)); }

}  // namespace gradlet
