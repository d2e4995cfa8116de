#include "base/scalar_math.h"

#include <algorithm>
#include <cmath>

namespace gradlet {
namespace {

double flushTiny(double x) { return std::abs(x) < kTiny ? 0 : x; }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normalShareBelow(double x) { return (1 + std::erf(x / std::numbers::sqrt2)) / 2; }
double tanhGeluGate(double x) { return sigmoid(x * (kTanhGeluLinear + kTanhGeluCubic * x * x)); }

double geluSlope(double x) {
  return normalShareBelow(x) + x * std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

double tanhGeluSlope(double x) {
  const double gate = tanhGeluGate(x);
  return gate * (1 + (1 - gate) * x * (kTanhGeluLinear + 3 * kTanhGeluCubic * x * x));
}

double applyReal(ScalarOp op, double a, double b, double c) {
  switch (op) {
    case ScalarOp::Negate: return -a;
    case ScalarOp::Abs: return std::abs(a);
    case ScalarOp::Floor: return std::floor(a);
    case ScalarOp::Round: return std::nearbyint(a);
    case ScalarOp::Relu: return a < 0 ? 0 : a;
    case ScalarOp::Sqrt: return std::sqrt(a);
    case ScalarOp::Exp: return std::exp(a);
    case ScalarOp::Expm1: return std::expm1(a);
    case ScalarOp::Log: return std::log(a);
    case ScalarOp::Log1p: return std::log1p(a);
    case ScalarOp::Tanh: return std::tanh(a);
    case ScalarOp::Sigmoid: return sigmoid(a);
    case ScalarOp::Erf: return std::erf(a);
    case ScalarOp::Sin: return std::sin(a);
    case ScalarOp::Cos: return std::cos(a);
    case ScalarOp::Tan: return std::tan(a);
    case ScalarOp::Sinh: return std::sinh(a);
    case ScalarOp::Cosh: return std::cosh(a);
    case ScalarOp::Asin: return std::asin(a);
    case ScalarOp::Acos: return std::acos(a);
    case ScalarOp::Atan: return std::atan(a);
    case ScalarOp::Asinh: return std::asinh(a);
    case ScalarOp::Acosh: return std::acosh(a);
    case ScalarOp::Atanh: return std::atanh(a);
    case ScalarOp::Gelu: return a * normalShareBelow(a);
    case ScalarOp::TanhGelu: return a * tanhGeluGate(a);
    case ScalarOp::FlushTiny: return flushTiny(a);
    case ScalarOp::Add: return a + b;
    case ScalarOp::Subtract: return a - b;
    case ScalarOp::Multiply: return a * b;
    case ScalarOp::Divide: return a / b;
    case ScalarOp::Remainder: return std::fmod(a, b);
    case ScalarOp::Power: return std::pow(a, b);
    case ScalarOp::Min: return b < a || std::isnan(b) ? b : a;
    case ScalarOp::Max: return b > a || std::isnan(b) ? b : a;
    case ScalarOp::KeepIfPositive: return b > 0 ? a : 0;
    case ScalarOp::Saturate: return a < 0 ? 0 : std::min(a, b);
    case ScalarOp::GeluGradient: return a * geluSlope(b);
    case ScalarOp::TanhGeluGradient: return a * tanhGeluSlope(b);
    case ScalarOp::SquaredDifference: return (a - b) * (a - b);
    case ScalarOp::MultiplyAdd: return a * b + c;
    case ScalarOp::ScaledDifference: return (a - b) * c;
    case ScalarOp::KeepIfBetween: return b > 0 && b < c ? a : 0;
    case ScalarOp::MovingAverage: return flushTiny((1 - c) * a + c * b);
    case ScalarOp::MovingSquare: return flushTiny((1 - c) * a + c * b * b);
    case ScalarOp::DivideByRoot: return a / (std::sqrt(b) + c);
    default: return a;
  }
}

bool isLess(DType type, Scalar a, Scalar b) {
  if (isFloat(type)) return a.real < b.real;
  return type == DType::Uint64 ? static_cast<uint64_t>(a.integer) < static_cast<uint64_t>(b.integer)
                               : a.integer < b.integer;
}

bool isEqual(DType type, Scalar a, Scalar b) { return isFloat(type) ? a.real == b.real : a.integer == b.integer; }

uint64_t integerPower(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

/// Works on unsigned words, which wrap where signed ones would be undefined. Division by zero gives zero.
uint64_t applyInteger(ScalarOp op, DType type, Scalar first, Scalar second) {
  const auto a = static_cast<uint64_t>(first.integer);
  const auto b = static_cast<uint64_t>(second.integer);
  const bool aIsNegative = isSignedInteger(type) && first.integer < 0;
  const bool bIsNegative = isSignedInteger(type) && second.integer < 0;
  const uint64_t aSize = aIsNegative ? -a : a;
  const uint64_t bSize = bIsNegative ? -b : b;
  const auto withSign = [](uint64_t size, bool isNegative) { return isNegative ? -size : size; };
  switch (op) {
    case ScalarOp::Negate: return -a;
    case ScalarOp::Abs: return aSize;
    case ScalarOp::Relu: return aIsNegative ? 0 : a;
    case ScalarOp::Add: return a + b;
    case ScalarOp::Subtract: return a - b;
    case ScalarOp::Multiply: return a * b;
    case ScalarOp::Divide: return b == 0 ? 0 : withSign(aSize / bSize, aIsNegative != bIsNegative);
    case ScalarOp::Remainder: return b == 0 ? 0 : withSign(aSize % bSize, aIsNegative);
    case ScalarOp::Power: return bIsNegative && aSize != 1 ? 0 : integerPower(a, bSize);
    case ScalarOp::Min: return isLess(type, second, first) ? b : a;
    case ScalarOp::Max: return isLess(type, first, second) ? b : a;
    case ScalarOp::KeepIfPositive: return b == 0 || bIsNegative ? 0 : a;
    case ScalarOp::BitAnd: return a & b;
    case ScalarOp::BitOr: return a | b;
    case ScalarOp::BitXor: return a ^ b;
    case ScalarOp::ShiftLeft: return b < 64 ? a << b : 0;
    case ScalarOp::ShiftRight: return aIsNegative ? ~(~a >> std::min<uint64_t>(b, 63)) : (b < 64 ? a >> b : 0);
    default: return a;
  }
}

}  // namespace

Scalar applyScalar(ScalarOp op, DType type, Scalar a, Scalar b, Scalar c) {
  switch (op) {
    case ScalarOp::Select: return a.integer != 0 ? b : c;
    case ScalarOp::Equal: return {.integer = isEqual(type, a, b) ? 1 : 0};
    case ScalarOp::Less: return {.integer = isLess(type, a, b) ? 1 : 0};
    case ScalarOp::LessOrEqual: return {.integer = isLess(type, a, b) || isEqual(type, a, b) ? 1 : 0};
    default:
      if (isFloat(type)) return {.real = applyReal(op, a.real, b.real, c.real)};
      return {.integer = static_cast<int64_t>(applyInteger(op, type, a, b))};
  }
}

}  // namespace gradlet
