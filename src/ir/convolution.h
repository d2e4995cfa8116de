// Convolution and pooling in any number of dimensions.
//
// Arguments and results are channels-first, as in ONNX. Inside, everything is channels-last, and each
// convolution is a matrix product over a strided view of its padded input: no unfolded copy is ever stored.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// x is [N, C, S...] and weights are [F, C / groups, K...].
Value convolution(Value x, Value weights, const Windows& windows);
/// The adjoint of `convolution` in x, whose spatial shape is `spatial`.
Value transposedConvolution(Value y, Value weights, const Windows& windows, const Shape& spatial);
/// The adjoint of `convolution` in the weights.
Value convolutionWeightGradient(Value x, Value y, const Windows& windows);

Value maxPool(Value x, const Windows& windows);
/// Each window's gradient goes to its first maximum.
Value maxPoolGradient(Value gradient, Value x, const Windows& windows);
/// The gradient of the primitive `pooled`, in its channels-last, padded input.
Value maxPoolPrimitiveGradient(Value gradient, Value pooled);
/// Where in its spatial plane each window's first maximum lies, as int64. `planeStrides` number the plane.
Value maxPoolPositions(Value x, const Windows& windows, const Ints& planeStrides);
Value sumPool(Value x, Windows windows);
Value sumPoolGradient(Value gradient, Windows windows, const Shape& spatial);

/// Channels-last x, padded or cropped to just what the windows reach.
Value padForWindows(Value x, const Windows& windows, double filler);

}  // namespace gradlet::ir
