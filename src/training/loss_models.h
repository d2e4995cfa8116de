// Losses that are graphs of their own. Each is joined to the model that trains, and not to the one that is exported.
#pragma once

#include "model/adaptation.h"
#include "training/training_options.h"

namespace gradlet {

/// Afterwards each such loss has the type Output. Returns the names that their tensors now have.
std::vector<std::string> joinLossModels(AdaptedModel& adapted, TrainingOptions& options);

/// The names of the tensors that a head, adapters and losses add to `model`, which patterns may match too.
std::vector<std::string> addedTensorNames(const onnx::Model& model, const OptionTree& tree);

/// Fails if a value that the loss reads is not as the loss declares it. Those that are not lowered yet pass.
void requireDeclaredInputs(const onnx::Model& loss, lower::Lowering& lowering);

}  // namespace gradlet
