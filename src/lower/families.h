// The operator tables, one per file, and the readers of attributes that several families share.
#pragma once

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
Operators indexingOperators();
Operators layerOperators();
Operators lossOperators();
Operators normalizationOperators();
Operators optimizerOperators();
Operators poolGradientOperators();
Operators reductionOperators();
Operators shapeOperators();

// layers.cpp
ir::Value gemm(const NodeContext& node);
ir::Value biasedConvolution(const NodeContext& node);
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

// indexing.cpp
struct Region {
  Ints starts;
  Ints steps;
  Shape shape;
};
/// What a Slice takes from a tensor of `shape`. Its starts, ends, axes and steps begin at `startsInput`.
Region sliceRegion(const NodeContext& node, const Shape& shape, size_t startsInput);
/// An input as checked, non-negative int64 positions in an axis of `size`.
ir::Value indicesInput(const NodeContext& node, size_t index, int64_t size);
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
