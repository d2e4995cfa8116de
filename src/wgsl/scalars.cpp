#include "wgsl/scalars.h"

#include <array>

#include "base/small_float.h"
#include "base/text.h"

namespace gradlet::wgsl {
namespace {

using enum ScalarOp;

std::string_view patternForFloats(ScalarOp op) {
  switch (op) {
    case Negate: return "(-$0)";
    case Abs: return "abs($0)";
    case Floor: return "floor($0)";
    case Round: return "round($0)";
    case Relu: return "select($0, 0.0, isBelow($0, 0.0))";
    case Sqrt: return "sqrtOf($0)";
    case Exp: return "expOf($0)";
    case Expm1: return "expm1Of($0)";
    case Log: return "logOf($0)";
    case Log1p: return "log1pOf($0)";
    case Tanh: return "tanhOf($0)";
    case Sigmoid: return "sigmoidOf($0)";
    case Erf: return "erfOf($0)";
    case Sin: return "sineOf($0, 0.0)";
    case Cos: return "sineOf($0, 1.0)";
    case Tan: return "(sineOf($0, 0.0) / sineOf($0, 1.0))";
    case Sinh: return "(0.5 * (expm1Of($0) - expm1Of(-$0)))";
    case Cosh: return "(0.5 * (expOf($0) + expOf(-$0)))";
    case Asin: return "angleOf($0, sqrtOf((1.0 - $0) * (1.0 + $0)))";
    case Acos: return "angleOf(sqrtOf((1.0 - $0) * (1.0 + $0)), $0)";
    case Atan: return "angleOf($0, 1.0)";
    case Asinh: return "asinhOf($0)";
    case Acosh: return "acoshOf($0)";
    case Atanh: return "(0.5 * (log1pOf($0) - log1pOf(-$0)))";
    case Gelu: return "geluOf($0)";
    case TanhGelu: return "tanhGeluOf($0)";
    case FlushTiny: return "flushTiny($0)";
    case Add: return "($0 + $1)";
    case Subtract: return "($0 - $1)";
    case Multiply: return "($0 * $1)";
    case Divide: return "($0 / $1)";
    case Remainder: return "floatRemainder($0, $1)";
    case Power: return "floatPower($0, $1)";
    case Min: return "select($0, $1, isBelow($1, $0) | isNan($1))";
    case Max: return "select($0, $1, isBelow($0, $1) | isNan($1))";
    case Equal: return "flagOf(($0 == $1) & !isNan($0) & !isNan($1))";
    case Less: return "flagOf(isBelow($0, $1))";
    case LessOrEqual: return "flagOf(($0 <= $1) & !isNan($0) & !isNan($1))";
    case KeepIfPositive: return "select(0.0, $0, isBelow(0.0, $1))";
    case Saturate: return "within($0, 0.0, $1)";
    case GeluGradient: return "($0 * geluSlope($1))";
    case TanhGeluGradient: return "($0 * tanhGeluSlope($1))";
    case SquaredDifference: return "(($0 - $1) * ($0 - $1))";
    case MultiplyAdd: return "($0 * $1 + $2)";
    case ScaledDifference: return "(($0 - $1) * $2)";
    case KeepIfBetween: return "select(0.0, $0, isBelow(0.0, $1) & ($1 < $2))";
    case MovingAverage: return "flushTiny((1.0 - $2) * $0 + $2 * $1)";
    case MovingSquare: return "flushTiny((1.0 - $2) * $0 + $2 * $1 * $1)";
    case DivideByRoot: return "($0 / (sqrt($1) + $2))";
    default: return "$0";
  }
}

/// $3 tells whether they are signed.
std::string_view patternForIntegers(ScalarOp op) {
  switch (op) {
    case Negate: return "negated($0)";
    case Abs: return "magnitudeOf($0, $3)";
    case Relu: return "select($0, vec2u(), isNegative($0, $3))";
    case Add: return "sumOf($0, $1)";
    case Subtract: return "sumOf($0, negated($1))";
    case Multiply: return "productOf($0, $1)";
    case Divide: return "divided($0, $1, $3).xy";
    case Remainder: return "divided($0, $1, $3).zw";
    case Power: return "integerPower($0, $1, $3)";
    case Min: return "select($0, $1, isLess($1, $0, $3))";
    case Max: return "select($0, $1, isLess($0, $1, $3))";
    case Equal: return "flagOf(all($0 == $1))";
    case Less: return "flagOf(isLess($0, $1, $3))";
    case LessOrEqual: return "flagOf(!isLess($1, $0, $3))";
    case KeepIfPositive: return "select(vec2u(), $0, isLess(vec2u(), $1, $3))";
    case BitAnd: return "($0 & $1)";
    case BitOr: return "($0 | $1)";
    case BitXor: return "($0 ^ $1)";
    case ShiftLeft: return "shiftedLeft($0, $1)";
    case ShiftRight: return "shiftedRight($0, $1, $3)";
    default: return "$0";
  }
}

std::string_view signOf(DType type) { return isSignedInteger(type) ? "true" : "false"; }

std::string formatOf(DType type) {
  const SmallFloat& format = SmallFloat::of(type);
  return text("vec4u(", format.bits, ", ", format.fractionBits, ", ", format.bias, ", ",
              static_cast<int>(format.specials), ")");
}

/// Rounds or wraps to the nearest thing that `type` can hold.
std::string narrowed(DType type, const std::string& value) {
  if (type == DType::Float32 || sizeOf(type) == 8) return value;
  if (type == DType::Bool) return text("flagOf(any(", value, " != vec2u()))");
  if (isFloat(type)) return fromBits(type, toBits(type, value));
  return text("widened(", value, ".x, ", bitsOf(type), "u, ", signOf(type), ")");
}

std::string converted(DType from, DType to, const std::string& value) {
  if (isFloat(from) == isFloat(to)) return value;
  if (to == DType::Bool) return text("flagOf(sizeBits(", value, ") != 0u)");
  if (isFloat(from)) return text("truncated(", value, ", ", to == DType::Uint64 ? "false" : "true", ")");
  if (sizeOf(from) < 4) return text("f32(i32(", value, ".x))");
  return text("roundedToFloat(", value, ", ", signOf(from), ")");
}

std::string exactly(ScalarOp op, DType type, std::span<const std::string> operands) {
  std::array<std::string, 4> parts{{{}, {}, {}, std::string(signOf(type))}};
  for (size_t i = 0; i < operands.size(); ++i) parts[i] = operands[i];
  return filledIn(isFloat(type) ? patternForFloats(op) : patternForIntegers(op), parts);
}

}  // namespace

std::string filledIn(std::string_view pattern, std::span<const std::string> parts) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '$') {
      result += parts[pattern[++i] - '0'];
    } else {
      result += pattern[i];
    }
  }
  return result;
}

std::string fromBits(DType type, std::string_view bits) {
  switch (type) {
    case DType::Float32: return text("floatOf(", bits, ")");
    case DType::Float64: return text("decodeDouble(", bits, ")");
    case DType::Bfloat16: return text("floatOf(", bits, " << 16u)");
    case DType::Float8E8M0: return text("decodeExponent(", bits, ")");
    case DType::Bool: return text("flagOf(", bits, " != 0u)");
    default:
      if (isFloat(type)) return text("decodeSmall(", bits, ", ", formatOf(type), ")");
      return sizeOf(type) == 8 ? text(bits) : text("widened(", bits, ", ", 8 * sizeOf(type), "u, ", signOf(type), ")");
  }
}

std::string toBits(DType type, std::string_view value) {
  switch (type) {
    case DType::Float32: return text("bitcast<u32>(", value, ")");
    case DType::Float64: return text("encodeDouble(", value, ")");
    case DType::Float8E8M0: return text("encodeExponent(", value, ")");
    default:
      if (isFloat(type)) return text("encodeSmall(", value, ", ", formatOf(type), ")");
      return sizeOf(type) == 8 ? text(value) : text("extractBits(", value, ".x, 0u, ", 8 * sizeOf(type), "u)");
  }
}

std::string apply(ScalarOp op, DType type, DType resultType, std::span<const std::string> operands,
                  std::string_view position) {
  switch (op) {
    case Copy: return operands[0];
    case Cast: return narrowed(resultType, converted(type, resultType, operands[0]));
    case Reinterpret: return narrowed(resultType, fromBits(resultType, toBits(type, operands[0])));
    case Random: return text("randomAt(", operands[0], ", ", position, ")");
    case Select: return filledIn("select($2, $1, $0.x != 0u)", operands);
    default: return isComparison(op) ? exactly(op, type, operands) : narrowed(resultType, exactly(op, type, operands));
  }
}

std::string combine(ScalarOp op, DType type, const std::string& a, const std::string& b) {
  return exactly(op, type, std::array{a, b});
}

std::string identityOf(ScalarOp op, DType type) {
  if (op == Add || op == Multiply) return text(heldAs(type), op == Add ? "(0" : "(1", isFloat(type) ? ")" : ", 0)");
  if (isFloat(type)) return op == Min ? "infinity()" : "(-infinity())";
  return text(op == Min ? "(~" : "(", "vec2u(0u, ", isSignedInteger(type) ? "0x80000000u" : "0u", "))");
}

}  // namespace gradlet::wgsl
