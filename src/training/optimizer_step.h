// The optimizer's step for a plain model.
#pragma once

#include "training/objective.h"
#include "training/optimizer_options.h"

namespace gradlet {

/// For Recipe::optimize. It also tells `state` which gradients may be kept as rows.
std::unique_ptr<Computation> makeOptimizer(TrainingState& state, const OptimizerOptions& options,
                                           const Objective& objective, bool isOnGpu);

}  // namespace gradlet
