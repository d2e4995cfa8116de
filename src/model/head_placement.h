// Decides what a new head reads, and which of that value's axes are which.
#pragma once

#include "model/adaptation_options.h"

namespace gradlet {

/// The option 'head.from', or else what the model's classifier reads, or else the output of a model that has none.
/// Fails with the candidates where that cannot be told.
std::string findHeadInput(onnx::Model& model, const HeadOptions& options, Defaults defaults);

/// Fails if the value cannot have that head, or if an option would have no effect on it.
surgery::Head describeHead(const onnx::Model& model, const std::string& from, const HeadOptions& options,
                           Defaults defaults);

}  // namespace gradlet
