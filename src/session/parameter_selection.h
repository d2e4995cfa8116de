// Decides which initializers of a plain model are parameters, and which of those are trained.
#pragma once

#include "format/checkpoint.h"
#include "format/node_order.h"
#include "session/training_options.h"

namespace gradlet {

/// Exporters store equal tensors once, so a fresh layer's running variance may be an Identity of its scale.
/// This gives every running statistic memory of its own; the other tensors stay shared with `model`.
onnx::Model withOwnStatistics(onnx::Model model);

/// The weights and running statistics, in the model's order and sharing its memory. The other initializers
/// stay constants. `lossInputs` are the model's values that the loss reads.
std::vector<Parameter> selectParameters(const onnx::Model& model, const TrainingOptions& options,
                                        std::span<const std::string> lossInputs);

/// Those of `names` that `pattern` matches. Fails with the nearest names if there are none; `option` and
/// `kind` (such as "initializer") word that error.
std::vector<std::string> requireMatches(const NamePattern& pattern, std::span<const std::string> names,
                                        std::string_view option, std::string_view kind);

}  // namespace gradlet
