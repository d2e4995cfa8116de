// The copy of the weights that early stopping keeps. It covers all that training changes.
#pragma once

#include "training/training_session.h"

namespace gradlet {

void keepBestWeights(TrainingSession& session);
/// Exchanges the copy and the live weights.
void swapBestWeights(TrainingSession& session);
void dropBestWeights(TrainingSession& session);

}  // namespace gradlet
