// The inputs of a decoder that hold its past keys and values. In training they may be left out, and are then empty.
#pragma once

#include "lower/lowering.h"

namespace gradlet {

/// Whether it is part of the past, or the flag that says whether there is a past.
bool isOptional(const onnx::ValueInfo& input);

/// Moves the optional inputs to the end, and counts them.
size_t putOptionalLast(std::vector<onnx::ValueInfo>& inputs);

/// A feed of no type stands for an optional input that was left out.
void defineInputs(lower::Lowering& lowering, std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds);

}  // namespace gradlet
