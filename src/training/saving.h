// Saves a session's state as a checkpoint.
#pragma once

#include "training/training_state.h"

namespace gradlet {

struct SaveOptions {
  bool optimizerState = true;
  /// Leaves out the parameters that the model's own file still has.
  bool trainableOnly = false;
  /// How far a loop over the data has come. It becomes the property "gradlet.fit".
  std::string_view fitProgress;
};

/// The result shares the session's tensors.
Checkpoint checkpointOf(const TrainingState& state, SaveOptions options);

/// Takes the learning rate, the schedule and the random state from `saved`, if it has them.
void resumeProgress(TrainingState& state, const Checkpoint& saved);

/// Leaves only the weights, and the properties that are not of the optimizer.
void dropOptimizerState(Checkpoint& checkpoint);

}  // namespace gradlet
