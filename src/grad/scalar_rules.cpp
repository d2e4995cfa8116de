// Derivatives of the element-wise operations. At kinks and ties they follow PyTorch.
#include <numbers>

#include "base/error.h"
#include "grad/rules.h"
#include "ir/rewrites.h"

namespace gradlet::grad {
namespace {

using namespace ir;

/// The slope of a root is infinite at zero, but that of a norm is zero there.
Value rootGradient(Value x, Value y, Value slope) { return isSumOfSquares(x) ? select(equal(y, 0), 0, slope) : slope; }

Value unaryGradient(ScalarOp op, Value x, Value y, Value g) {
  switch (op) {
    case ScalarOp::Copy:
    case ScalarOp::FlushTiny: return g;
    case ScalarOp::Cast: return cast(g, x.type());
    case ScalarOp::Negate: return -g;
    case ScalarOp::Abs: return g * sign(x);
    // Rules use y where they can: the next layer keeps it anyway, and x then never reaches memory.
    case ScalarOp::Relu: return keepIfPositive(g, y);
    case ScalarOp::Sqrt: return rootGradient(x, y, g / (y + y));
    case ScalarOp::Exp: return g * y;
    case ScalarOp::Expm1: return g * (y + 1);
    case ScalarOp::Log: return g / x;
    case ScalarOp::Log1p: return g / (x + 1);
    case ScalarOp::Tanh: return g * (1 - y * y);
    case ScalarOp::Sigmoid: return g * (y * (1 - y));
    case ScalarOp::Erf: return g * (exp(-x * x) * (2 * std::numbers::inv_sqrtpi));
    case ScalarOp::Sin: return g * map(ScalarOp::Cos, {x});
    case ScalarOp::Cos: return -g * map(ScalarOp::Sin, {x});
    case ScalarOp::Tan: return g * (y * y + 1);
    case ScalarOp::Sinh: return g * map(ScalarOp::Cosh, {x});
    case ScalarOp::Cosh: return g * map(ScalarOp::Sinh, {x});
    case ScalarOp::Asin: return g / sqrt((1 - x) * (1 + x));
    case ScalarOp::Acos: return -g / sqrt((1 - x) * (1 + x));
    case ScalarOp::Atan: return g / (x * x + 1);
    case ScalarOp::Asinh: return g / sqrt(x * x + 1);
    case ScalarOp::Acosh: return g / sqrt((x - 1) * (x + 1));
    case ScalarOp::Atanh: return g / ((1 - x) * (1 + x));
    case ScalarOp::Gelu: return map(ScalarOp::GeluGradient, g, x);
    case ScalarOp::TanhGelu: return map(ScalarOp::TanhGeluGradient, g, x);
    default: return {};  // constant between steps
  }
}

Value binaryGradient(ScalarOp op, Value a, Value b, Value y, Value g, bool ofFirst) {
  switch (op) {
    case ScalarOp::Add: return g;
    case ScalarOp::Subtract: return ofFirst ? g : -g;
    case ScalarOp::Multiply: return g * (ofFirst ? b : a);
    case ScalarOp::Divide: return ofFirst ? g / b : -(g / b) * y;
    case ScalarOp::Remainder: return ofFirst ? g : g * map(ScalarOp::Round, {(y - a) / b});
    case ScalarOp::Power: {
      if (!ofFirst) return select(equal(a, 0), 0, g * y * log(a));
      const Value slope = select(equal(b, 0), 0, g * b * power(a, b - 1));
      return uniformValue(b).value_or(1) < 1 ? rootGradient(a, y, slope) : slope;
    }
    case ScalarOp::Min:
    case ScalarOp::Max: {
      const Value wins = ofFirst == (op == ScalarOp::Min) ? less(a, b) : less(b, a);
      return select(wins, g, select(equal(a, b), g * 0.5, 0));
    }
    case ScalarOp::KeepIfPositive: return ofFirst ? keepIfPositive(g, b) : Value();
    case ScalarOp::Saturate: return map(ScalarOp::KeepIfBetween, {g, y, b});
    default: return {};  // comparisons
  }
}

Value plainGradient(Value output, Value gradient, size_t index) {
  const ScalarOp op = output.node().scalarOp;
  const Value a = output.input(0);
  if (arityOf(op) == 1) return unaryGradient(op, a, output, gradient);
  if (op <= ScalarOp::ShiftRight) return binaryGradient(op, a, output.input(1), output, gradient, index == 0);
  if (op == ScalarOp::Select) return index == 1 ? select(a, gradient, 0) : select(a, 0, gradient);
  fail(ErrorCode::NotImplemented, "a gradient or an optimizer's update cannot be differentiated");
}

/// Whether `x` is a logarithm or a quotient, or has one among its nearest factors.
bool mayHavePole(Value x, int depth) {
  if (x.op() != Op::Map) return false;
  const ScalarOp op = x.node().scalarOp;
  if (op == ScalarOp::Log || (op == ScalarOp::Divide && !uniformValue(x.input(1)))) return true;
  return op == ScalarOp::Multiply && depth > 0 &&
         (mayHavePole(x.input(0), depth - 1) || mayHavePole(x.input(1), depth - 1));
}

}  // namespace

Value mapInputGradient(Value output, Value gradient, size_t index) {
  const Value term = plainGradient(output, gradient, index);
  // Exporters spell xlogy, sinc and their like as a choice that avoids a pole. The branch that was not chosen gets
  // the gradient zero, which must not become NaN there.
  const bool isChosen = gradient.op() == Op::Map && gradient.node().scalarOp == ScalarOp::Select;
  return term && isChosen && mayHavePole(output, 2) ? select(equal(gradient, 0), 0, term) : term;
}

}  // namespace gradlet::grad
