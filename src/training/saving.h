// Saves a session's state as a checkpoint, and takes it up again.
//
// What ONNX Runtime's format has no place for travels as properties named "gradlet.*".
#pragma once

#include "training/training_state.h"

namespace gradlet {

constexpr std::string_view kOwnPropertyPrefix = "gradlet.";

struct SaveOptions {
  bool optimizerState = true;
  /// Leaves out the parameters that the model's own file still has.
  bool trainableOnly = false;
  /// How far a loop over the data has come, in the host's own words. It becomes the property "gradlet.fit".
  std::string_view fitProgress;
};

/// Returns a vector of uint8.
Tensor saveCheckpoint(const TrainingState& state, SaveOptions options);

/// Takes the learning rate, the schedule and the random state from `saved`, if it has them.
void resumeProgress(TrainingState& state, const Checkpoint& saved);

/// Puts `saved` into a session that is running: all of it, or nothing if it does not fit.
void loadCheckpoint(TrainingState& state, const Checkpoint& saved);

/// Gives the parameters of a plain model the values and the optimizer state of `saved`.
Checkpoint resumeParameters(std::vector<Parameter> parameters, const Checkpoint& saved);

}  // namespace gradlet
