// The operator tables, one per file, and the readers of attributes that several families share.
#pragma once

#include "base/function_ref.h"
#include "ir/composites.h"
#include "ir/convolution.h"
#include "lower/operator.h"
#include "train/losses.h"

namespace gradlet::lower {

constexpr std::string_view kMicrosoftDomain = "com.microsoft";

Operators activationOperators();
Operators arithmeticOperators();
Operators constantOperators();
Operators gradientOperators();
Operators gatheringOperators();
Operators layerOperators();
Operators legacyOperators();
Operators lossOperators();
Operators normalizationOperators();
Operators optimizerOperators();
Operators ortForwardOperators();
Operators poolGradientOperators();
Operators recurrentOperators();
Operators recurrentTrainingOperators();
Operators reductionOperators();
Operators resizeOperators();
Operators shapeOperators();
Operators slicingOperators();
Operators sparseLegacyOperators();

// layers.cpp
/// A vector of one value per channel, shaped to broadcast along axis 1 of `x`.
ir::Value perChannel(ir::Value vector, ir::Value x);
/// All axes of `x` but the channels.
Ints axesAroundChannels(ir::Value x);

// windows.cpp
ir::Windows convolutionWindows(const NodeContext& node, ir::Value x, ir::Value weights);
/// Also gives the spatial shape of the result.
ir::Windows transposedConvolutionWindows(const NodeContext& node, ir::Value x, ir::Value weights, Shape& spatial);
ir::Windows poolWindows(const NodeContext& node, ir::Value x);
/// 1 / the number of elements that each window of an AveragePool counts.
ir::Value averagePoolScale(const NodeContext& node, ir::Value x);

// activations.cpp
/// One axis from opset 13 on; before that, every axis from `axis` to the last.
Ints softmaxAxes(const NodeContext& node, bool isSingleAxis);

// shapes.cpp, reductions.cpp
void lowerSplit(const NodeContext& node);
void lowerReduceSum(const NodeContext& node);

// slicing.cpp, gathering.cpp and resize.cpp. Each takes its settings from the node's attributes and from its
// inputs from the given one on, so that a gradient node with the same settings can use it too.
ir::Value sliceOf(const NodeContext& node, ir::Value x, size_t startsInput);
ir::Value gatherSlices(const NodeContext& node, ir::Value x, size_t indicesInput);
ir::Value gatherElements(const NodeContext& node, ir::Value x, size_t indicesInput);
ir::Value gatherByTuples(const NodeContext& node, ir::Value x, size_t indicesInput);
/// `sizes` apply if the node has no scales.
ir::Value resize(const NodeContext& node, ir::Value x, size_t scalesInput, Ints sizes);
void lowerTrilu(const NodeContext& node);

// normalization.cpp
/// From the node's `axis` to the last axis of `x`.
Ints trailingAxes(const NodeContext& node, ir::Value x);
/// Sets outputs 0 to 3 of a batch normalisation in training, and proposes new running statistics.
ir::Normalized normalizeByBatch(const NodeContext& node, bool storesUnbiasedVariance);

// losses.cpp
void lowerSoftmaxCrossEntropyLoss(const NodeContext& node);
train::ClassOptions classOptions(const NodeContext& node, size_t weightsInput);

}  // namespace gradlet::lower
