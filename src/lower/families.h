// The operator tables, one per file, and the readers of attributes that several families share.
#pragma once

#include "base/function_ref.h"
#include "ir/composites.h"
#include "ir/convolution.h"
#include "lower/operator.h"
#include "train/losses.h"

namespace gradlet::lower {

// The attributes of operators that have relatives in other files, such as their gradients.
inline constexpr char kAveragePoolAttributes[] =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode count_include_pad dilations kernel_shape pads strides";
inline constexpr char kMaxPoolAttributes[] =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads storage_order strides";
inline constexpr char kConvolutionAttributes[] =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";
inline constexpr char kTransposedConvolutionAttributes[] =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape output_padding output_shape pads strides";
inline constexpr char kBatchNormalizationAttributes[] = "epsilon momentum spatial training_mode";
inline constexpr char kLayerNormalizationAttributes[] = "axis epsilon stash_type";
inline constexpr char kLossAttributes[] = "ignore_index reduction=mean|sum|none";
/// The only output_type here is float32.
inline constexpr char kInternalLossAttributes[] = "ignore_index output_type=1 reduction=mean|sum|none";
inline constexpr char kReductionAttributes[] = "axes keepdims noop_with_empty_axes";
inline constexpr char kResizeAttributes[] =
    "antialias axes coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
    "asymmetric|tf_crop_and_resize|tf_half_pixel_for_nn cubic_coeff_a exclude_outside extrapolation_value "
    "keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|cubic "
    "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil";

Operators activationOperators();
Operators algebraOperators();
Operators arithmeticOperators();
Operators attentionOperators();
Operators constantOperators();
Operators controlOperators();
Operators gatheringOperators();
Operators gradientOperators();
Operators layerOperators();
Operators legacyOperators();
Operators lossOperators();
Operators normalizationOperators();
Operators optimizerOperators();
Operators ortAttentionOperators();
Operators ortForwardOperators();
Operators ortFusedOperators();
Operators ortQuantizationOperators();
Operators packingOperators();
Operators poolGradientOperators();
Operators quantizationOperators();
Operators randomOperators();
Operators recurrentOperators();
Operators recurrentTrainingOperators();
Operators reductionOperators();
Operators resizeOperators();
Operators samplingOperators();
Operators selectionOperators();
Operators sequenceOperators();
Operators shapeOperators();
Operators signalOperators();
Operators slicingOperators();
Operators sparseLegacyOperators();
Operators tabularOperators();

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
/// The spatial shape that a pool with the node's attributes makes `pooled` from.
Shape unpooledSize(const NodeContext& node, ir::Value pooled);
/// 1 / the number of elements that each window of an AveragePool counts.
ir::Value averagePoolScale(const NodeContext& node, ir::Value x);

// activations.cpp
/// One axis from opset 13 on; before that, every axis from `axis` to the last.
Ints softmaxAxes(const NodeContext& node, bool isSingleAxis);

/// PyTorch's attention zeroes fully masked rows with Where(IsNaN(y), 0, y) after a Softmax, whose gradient would
/// still be NaN there. For such a Where this gives the same numbers with a sound gradient; otherwise nothing.
ir::Value guardedSoftmax(const NodeContext& where);

// shapes.cpp, reductions.cpp
void lowerSplit(const NodeContext& node);
void lowerReduceSum(const NodeContext& node);
/// `sums` to the power 1 / p, with the gradient 0 at zero.
ir::Value rootOfSums(ir::Value sums, int64_t p);
ir::Value sizeToPower(ir::Value x, int64_t p);

// gathering.cpp
/// Positions in an axis of `size`, from the node's input; negative ones count from the end.
ir::Value checkedAgainst(const NodeContext& node, size_t input, ir::Value indices, int64_t size);

// quantization.cpp
/// float32 `x`, rounded to what the narrow `type` holds. In training it stays float32, and the gradient passes.
ir::Value storedAs(const NodeContext& node, ir::Value x, DType type);
/// Each of `blocks` along `axis` repeated `blockSize` times, cut to `size`.
ir::Value spreadBlocks(ir::Value blocks, int64_t axis, int64_t blockSize, int64_t size);
struct Quantized {
  ir::Value levels;
  ir::Value scale;
  ir::Value zeroPoint;
};
/// To uint8, over the range that `x` has.
Quantized quantizeDynamically(const NodeContext& node, ir::Value x);
/// The product of two matrices of levels, less their optional zero points: int32, or float32 in training.
ir::Value multiplyLevels(const NodeContext& node, ir::Value a, ir::Value aZero, ir::Value b, ir::Value bZero);
void lowerQuantizeLinear(const NodeContext& node);
void lowerDequantizeLinear(const NodeContext& node);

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

/// x divided by its root mean square, and the factor that does that.
std::pair<ir::Value, ir::Value> normalizeByRootMeanSquare(ir::Value x, const Ints& axes, double epsilon);

// losses.cpp
void lowerSoftmaxCrossEntropyLoss(const NodeContext& node);
train::ClassOptions classOptions(const NodeContext& node, size_t weightsInput);

}  // namespace gradlet::lower
