// Gives a model its feeds. A decoder's past keys and values may be left out, and are then empty. Positions that are
// left out follow from the mask. A model that takes only one row runs once for each.
#pragma once

#include "lower/lowering.h"

namespace gradlet {

constexpr std::string_view kMaskInput = "attention_mask";
constexpr std::string_view kPositionsInput = "position_ids";

/// Whether it holds a decoder's past keys or values.
bool isPast(const onnx::ValueInfo& input);
/// The axis of such an input that counts the tokens.
size_t lengthAxisOf(const onnx::ValueInfo& past);

/// Which of them holds the tokens, as ids or embedded. It is past the end if none does.
size_t tokensIndexIn(std::span<const onnx::ValueInfo> inputs);
/// Whether it holds the positions of tokens, which the mask or the ids among `inputs` can give.
bool fillsItself(const onnx::ValueInfo& input, std::span<const onnx::ValueInfo> inputs);

/// Whether it is part of the past, or the flag that says whether there is a past.
bool isOptional(const onnx::ValueInfo& input);

/// Moves the optional inputs to the end, and counts them.
size_t putOptionalLast(std::vector<onnx::ValueInfo>& inputs);

/// A feed of no type stands for an optional input that was left out.
void defineInputs(lower::Lowering& lowering, std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds);

/// As the size of an input's axis: any number of rows may be fed, and the model sees one at a time.
constexpr int64_t kRowsInTurn = INT64_MIN;

/// Defines the inputs, and returns the values of `targets`, which must outlive `lowering`.
ir::Values lowerOnFeeds(lower::Lowering& lowering, std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds,
                        std::span<const std::string> targets);

}  // namespace gradlet
