// The element-wise operations, shared by graphs and plans.
//
// A new one needs a row here, its meaning in base/scalar_math.cpp, its derivative in grad/scalar_rules.cpp
// and, if it is hot, a vector loop in cpu/simd/elementwise-inl.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numbers>

namespace gradlet {

enum class ScalarOp : uint8_t {
  // One operand.
  Copy,
  Cast,
  Reinterpret,  // the same bits as another type of that width
  Negate,
  Abs,
  Floor,
  Round,  // halves go to the even neighbour
  Relu,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Sigmoid,
  Erf,
  Sin,
  Cos,
  Tan,
  Sinh,
  Cosh,
  Asin,
  Acos,
  Atan,
  Asinh,
  Acosh,
  Atanh,
  Gelu,
  TanhGelu,
  FlushTiny,  // |x| < kTiny ? 0 : x
  Random,     // uniform in [0, 1), from an int64 key and the element's position

  // Two operands.
  Add,
  Subtract,
  Multiply,
  Divide,     // integers round toward zero
  Remainder,  // takes the sign of the dividend
  Power,
  Min,
  Max,
  Equal,
  Less,
  LessOrEqual,
  KeepIfPositive,  // b > 0 ? a : 0
  Saturate,        // min(max(a, 0), b), where b is a constant
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,
  // Only gradient rules and the compiler make the rest, apart from Select, so they have no derivatives.
  GeluGradient,  // a * Gelu'(b)
  TanhGeluGradient,
  SquaredDifference,

  // Three operands.
  Select,            // a ? b : c
  MultiplyAdd,       // a * b + c
  ScaledDifference,  // (a - b) * c
  KeepIfBetween,     // 0 < b < c ? a : 0
  // The optimizers' inner formulas. As single operations they run at the speed of a dedicated kernel.
  // Not a + c * (b - a), which turns an infinite a into NaN. A huge gradient makes one, as it does in PyTorch.
  MovingAverage,  // FlushTiny((1 - c) * a + c * b)
  MovingSquare,   // FlushTiny((1 - c) * a + c * b * b)
  DivideByRoot,   // a / (sqrt(b) + c)
};

constexpr size_t kScalarOpCount = static_cast<size_t>(ScalarOp::DivideByRoot) + 1;

constexpr int arityOf(ScalarOp op) {
  if (op < ScalarOp::Add) return 1;
  return op < ScalarOp::Select ? 2 : 3;
}

constexpr bool isComparison(ScalarOp op) {
  return op == ScalarOp::Equal || op == ScalarOp::Less || op == ScalarOp::LessOrEqual;
}

constexpr bool needsFloats(ScalarOp op) {
  return (op >= ScalarOp::Sqrt && op <= ScalarOp::FlushTiny) || op == ScalarOp::Saturate ||
         (op > ScalarOp::ShiftRight && op != ScalarOp::Select);
}

constexpr bool needsIntegers(ScalarOp op) { return op >= ScalarOp::BitAnd && op <= ScalarOp::ShiftRight; }

/// TanhGelu(x) is x * sigmoid(x * (linear + cubic * x * x)), since (1 + tanh(u)) / 2 is sigmoid(2u).
constexpr double kTanhGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kTanhGeluCubic = kTanhGeluLinear * 0.044715;

/// A moment whose gradient stays zero decays into the denormal range, where arithmetic is tens of times
/// slower, and WebAssembly has no flush-to-zero mode. Moments below this become zero instead.
constexpr float kTiny = 1e-30F;
constexpr float kRootOfTiny = 1e-15F;

}  // namespace gradlet
