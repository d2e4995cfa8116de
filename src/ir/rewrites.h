// Functions that exporters spell out in a way that overflows or divides by zero, where the original does not.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// If `x` is made of exponentials, sigmoids and softmaxes, its logarithm without ever forming them. Otherwise empty.
/// That covers log-sigmoid, log-softmax, softplus, logaddexp and logsumexp.
Value logOfExponentials(Value x);
/// log(x), by the above where it applies.
Value stableLog(Value x);
/// atan(x). That of a quotient is PyTorch's atan2, whose gradient is finite where the divisor is zero.
Value stableArctangent(Value x);
/// The running logsumexp along `axis`.
Value logCumSumExp(Value x, int64_t axis);

/// Whether the root of `x` is a norm, a distance or a deviation: `x` sums squares or sizes, or was clamped at zero.
/// PyTorch gives those the gradient zero at zero.
bool isSumOfSquares(Value x);

}  // namespace gradlet::ir
