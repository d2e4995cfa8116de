// The memory that a train step would take.
#pragma once

#include "base/json.h"
#include "training/training_session.h"

namespace gradlet {

/// {weights, gradients, optimizer, working, total}, in bytes. `knownShapes` are by input, and the rest follow from
/// them.
Json estimateMemory(TrainingSession& session, std::vector<std::optional<Shape>> knownShapes);

}  // namespace gradlet
