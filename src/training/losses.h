// The built-in losses: what each is fed, and its terms.
#pragma once

#include "training/loss_options.h"
#include "training/loss_term.h"

namespace gradlet {

/// The feeds that `loss` adds, for a value of the model that is declared as `output`.
std::vector<onnx::ValueInfo> feedsOf(const LossOptions& loss, const onnx::ValueInfo& output);

/// Without its scale. `target` and `weights` are empty if the loss has none.
LossTerm termOf(const LossOptions& loss, ir::Value output, ir::Value target, ir::Value weights, const Scope& scope);

/// How many labels are predicted and how many count, or nothing if the loss has no accuracy.
ir::Values accuracyOf(const LossOptions& loss, ir::Value output, ir::Value target);

}  // namespace gradlet
