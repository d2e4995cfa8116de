#include "wgsl/scalars.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/small_float.h"
#include "base/text.h"

namespace gradlet::wgsl {
namespace {

using enum ScalarOp;

std::string_view patternForFloats(ScalarOp op) {
  switch (op) {
    case Negate: return "(-$x)";
    case Abs: return "abs($x)";
    case Floor: return "floor($x)";
    case Round: return "round($x)";
    case Relu: return "select($x, 0.0, isBelow($x, 0.0))";
    case Sqrt: return "sqrtOf($x)";
    case Exp: return "expOf($x)";
    case Expm1: return "expm1Of($x)";
    case Log: return "logOf($x)";
    case Log1p: return "log1pOf($x)";
    case Tanh: return "tanhOf($x)";
    case Sigmoid: return "sigmoidOf($x)";
    case Erf: return "erfOf($x)";
    case Sin: return "sineOf($x, 0.0)";
    case Cos: return "sineOf($x, 1.0)";
    case Tan: return "(sineOf($x, 0.0) / sineOf($x, 1.0))";
    case Sinh: return "(0.5 * (expm1Of($x) - expm1Of(-$x)))";
    case Cosh: return "(0.5 * (expOf($x) + expOf(-$x)))";
    case Asin: return "angleOf($x, sqrtOf((1.0 - $x) * (1.0 + $x)))";
    case Acos: return "angleOf(sqrtOf((1.0 - $x) * (1.0 + $x)), $x)";
    case Atan: return "angleOf($x, 1.0)";
    case Asinh: return "asinhOf($x)";
    case Acosh: return "acoshOf($x)";
    case Atanh: return "(0.5 * (log1pOf($x) - log1pOf(-$x)))";
    case Gelu: return "geluOf($x)";
    case TanhGelu: return "tanhGeluOf($x)";
    case FlushTiny: return "flushTiny($x)";
    case Add: return "($x + $y)";
    case Subtract: return "($x - $y)";
    case Multiply: return "($x * $y)";
    case Divide: return "($x / $y)";
    case Remainder: return "floatRemainder($x, $y)";
    case Power: return "floatPower($x, $y)";
    case Min: return "select($x, $y, isBelow($y, $x) | isNan($y))";
    case Max: return "select($x, $y, isBelow($x, $y) | isNan($y))";
    case Equal: return "flagOf(($x == $y) & !isNan($x) & !isNan($y))";
    case Less: return "flagOf(isBelow($x, $y))";
    case LessOrEqual: return "flagOf(($x <= $y) & !isNan($x) & !isNan($y))";
    case KeepIfPositive: return "select(0.0, $x, isBelow(0.0, $y))";
    case Saturate: return "within($x, 0.0, $y)";
    case GeluGradient: return "($x * geluSlope($y))";
    case TanhGeluGradient: return "($x * tanhGeluSlope($y))";
    case SquaredDifference: return "(($x - $y) * ($x - $y))";
    case MultiplyAdd: return "($x * $y + $z)";
    case ScaledDifference: return "(($x - $y) * $z)";
    case KeepIfBetween: return "select(0.0, $x, isBelow(0.0, $y) & ($y < $z))";
    case MovingAverage: return "flushTiny((1.0 - $z) * $x + $z * $y)";
    case MovingSquare: return "flushTiny((1.0 - $z) * $x + $z * $y * $y)";
    case DivideByRoot: return "($x / (sqrt($y) + $z))";
    default: return "$x";
  }
}

std::string_view patternForIntegers(ScalarOp op) {
  switch (op) {
    case Negate: return "negated($x)";
    case Abs: return "magnitudeOf($x, $isSigned)";
    case Relu: return "select($x, vec2u(), isNegative($x, $isSigned))";
    case Add: return "sumOf($x, $y)";
    case Subtract: return "sumOf($x, negated($y))";
    case Multiply: return "productOf($x, $y)";
    case Divide: return "divided($x, $y, $isSigned).xy";
    case Remainder: return "divided($x, $y, $isSigned).zw";
    case Power: return "integerPower($x, $y, $isSigned)";
    case Min: return "select($x, $y, isLess($y, $x, $isSigned))";
    case Max: return "select($x, $y, isLess($x, $y, $isSigned))";
    case Equal: return "flagOf(all($x == $y))";
    case Less: return "flagOf(isLess($x, $y, $isSigned))";
    case LessOrEqual: return "flagOf(!isLess($y, $x, $isSigned))";
    case KeepIfPositive: return "select(vec2u(), $x, isLess(vec2u(), $y, $isSigned))";
    case BitAnd: return "($x & $y)";
    case BitOr: return "($x | $y)";
    case BitXor: return "($x ^ $y)";
    case ShiftLeft: return "shiftedLeft($x, $y)";
    case ShiftRight: return "shiftedRight($x, $y, $isSigned)";
    default: return "$x";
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
  const auto operand = [&](size_t i) { return i < operands.size() ? operands[i] : std::string_view(); };
  return filledIn(isFloat(type) ? patternForFloats(op) : patternForIntegers(op),
                  {{"x", operand(0)}, {"y", operand(1)}, {"z", operand(2)}, {"isSigned", signOf(type)}});
}

}  // namespace

std::string filledIn(std::string_view pattern, std::initializer_list<Filling> fillings) {
  std::string result;
  for (size_t mark = pattern.find('$'); mark != std::string_view::npos; mark = pattern.find('$')) {
    result += pattern.substr(0, mark);
    pattern.remove_prefix(mark + 1);
    const auto* filling =
        std::ranges::find_if(fillings, [&](const Filling& each) { return pattern.starts_with(each.name); });
    require(filling != fillings.end(), "a shader has a placeholder with no text: ", pattern);
    result += filling->text;
    pattern.remove_prefix(filling->name.size());
  }
  return result += pattern;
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
    case Select: return text("select(", operands[2], ", ", operands[1], ", ", operands[0], ".x != 0u)");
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
