// Activation functions that several operators share.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

inline Value gelu(Value x) { return map(ScalarOp::Gelu, {x}); }
inline Value tanhGelu(Value x) { return map(ScalarOp::TanhGelu, {x}); }
/// If the product `y` is one of the two, spelled out in any of the ways that exporters have, this is it as one
/// operation. Otherwise it is `y`.
Value recognizeGelu(Value y);

/// Between 0 and `limit`. As in PyTorch's ReLU6 and hard sigmoid, no gradient passes at either.
inline Value saturate(Value x, double limit) { return map(ScalarOp::Saturate, x, limit); }

inline Value swish(Value x, double alpha) { return x * sigmoid(x * alpha); }

inline Value leakyRelu(Value x, Operand slope) { return select(less(0.0, x), x, x * slope); }

/// The exponential sees no positive input, whose overflow would put NaN into the gradient.
inline Value exponentialLinear(Value x, double alpha, double inputScale) {
  const Value isPositive = less(0.0, x);
  return select(isPositive, x, (exp(select(isPositive, 0, x) * inputScale) - 1) * alpha);
}

inline Value hardSigmoid(Value x, double alpha, double beta) { return saturate(x * alpha + beta, 1); }

}  // namespace gradlet::ir
