// Activation functions that several operators share.
#pragma once

#include <numbers>

#include "ir/ops.h"

namespace gradlet::ir {

inline Value gelu(Value x) { return x * (erf(x * (1 / std::numbers::sqrt2)) * 0.5 + 0.5); }

inline Value tanhGelu(Value x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper.
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (x * x * (kScale * 0.044715) + kScale));
}

inline Value swish(Value x, double alpha) { return x * sigmoid(x * alpha); }

inline Value leakyRelu(Value x, Operand slope) { return select(less(0.0, x), x, x * slope); }

/// The exponential sees no positive input, whose overflow would put NaN into the gradient.
inline Value exponentialLinear(Value x, double alpha, double inputScale) {
  const Value isPositive = less(0.0, x);
  return select(isPositive, x, (exp(select(isPositive, 0, x) * inputScale) - 1) * alpha);
}

inline Value hardSigmoid(Value x, double alpha, double beta) {
  const Value line = x * alpha + beta;
  return select(lessOrEqual(1.0, line), 1, relu(line));
}

}  // namespace gradlet::ir
