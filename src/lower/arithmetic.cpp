// Element-wise arithmetic, comparisons, logic and casts.
#include <cmath>

#include "ir/activations.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

template <ScalarOp kOp>
void Unary(const NodeContext& node) {
  node.setOutput(map(kOp, {node.input(0)}));
}

template <ScalarOp kOp>
void Binary(const NodeContext& node) {
  Value a = node.input(0);
  Value b = node.input(1);
  // In training, a product of quantized matrices is float32 where the graph has int32.
  if (node.lowering().settings().precision != Precision::AsDeclared) {
    if (a.type() == DType::Float32 && b.type() == DType::Int32) b = cast(b, a.type());
    if (b.type() == DType::Float32 && a.type() == DType::Int32) a = cast(a, b.type());
  }
  node.setOutput(map(kOp, a, b));
}

template <ScalarOp kOp>
void Swapped(const NodeContext& node) {
  node.setOutput(map(kOp, node.input(1), node.input(0)));
}

Value combineAll(const NodeContext& node, ScalarOp op) {
  Value result;
  for (const Value input : node.inputs()) result = result ? map(op, result, input) : input;
  return result;
}

template <ScalarOp kOp>
void Variadic(const NodeContext& node) {
  node.setOutput(combineAll(node, kOp));
}

void Mean(const NodeContext& node) {
  node.setOutput(combineAll(node, ScalarOp::Add) / static_cast<double>(node.inputs().size()));
}

void Pow(const NodeContext& node) {
  const Value base = node.input(0);
  const Value exponent = node.input(1);
  const DType type = !isFloat(base.type()) && isFloat(exponent.type()) ? DType::Float64 : base.type();
  node.setOutput(cast(power(cast(base, type), cast(exponent, type)), base.type()));
}

void Mod(const NodeContext& node) {
  const Value divisor = node.input(1);
  const Value remainder = map(ScalarOp::Remainder, node.input(0), divisor);
  if (node.flag("fmod")) return node.setOutput(remainder);
  const Value keepsSign = maximum(equal(remainder, 0), equal(less(remainder, 0), less(divisor, 0)));
  node.setOutput(select(keepsSign, remainder, remainder + divisor));
}

void Clip(const NodeContext& node) {
  Value x = node.input(0);
  const auto bound = [&](size_t index, std::string_view name) {
    return node.has(name) ? scalarLike(x, node.number(name, 0)) : node.optionalInput(index);
  };
  const Value low = bound(1, "min");
  const Value high = bound(2, "max");
  const bool isRelu6 = isFloat(x.type()) && low && high && uniformValue(low) == 0 && uniformValue(high) == 6;
  if (isRelu6) return node.setOutput(saturate(x, 6));
  // Unlike `maximum`, this passes the whole gradient at a bound, as PyTorch's clamp does.
  if (low) x = select(less(x, low), low, x);
  if (high) x = select(less(high, x), high, x);
  node.setOutput(x);
}

void IsInf(const NodeContext& node) {
  const Value x = node.input(0);
  // Nothing equals NaN.
  node.setOutput(maximum(equal(x, node.flag("detect_positive", true) ? INFINITY : NAN),
                         equal(x, node.flag("detect_negative", true) ? -INFINITY : NAN)));
}

/// Float8E8M0 holds only powers of two, and by itself rounds down.
Value roundToPowerOfTwo(const NodeContext& node, Value x) {
  const Value below = cast(cast(x, DType::Float8E8M0), x.type());
  const size_t mode = node.choice("round_mode", {"up", "down", "nearest"});
  if (mode == 1) return below;
  return select(mode == 0 ? less(below, x) : lessOrEqual(below * 1.5, x), below * 2, below);
}

Value castFor(const NodeContext& node, DType type) {
  Value x = node.input(0);
  if (!isTinyFloat(type)) return cast(x, type);
  x = cast(x, DType::Float32);
  if (node.flag("saturate", true)) x = clamp(x, lowestOf(type), highestOf(type));
  return storedAs(node, type == DType::Float8E8M0 ? roundToPowerOfTwo(node, x) : x, type);
}

void BitShift(const NodeContext& node) {
  const bool isLeft = node.choice("direction", {"LEFT", "RIGHT"}) == 0;
  node.setOutput(map(isLeft ? ScalarOp::ShiftLeft : ScalarOp::ShiftRight, node.input(0), node.input(1)));
}

void Where(const NodeContext& node) {
  const Value guarded = guardedSoftmax(node);
  node.setOutput(guarded ? guarded : select(node.input(0), node.input(1), node.input(2)));
}

void BitCast(const NodeContext& node) { node.setOutput(reinterpret(node.input(0), dtypeFromOnnx(node.integer("to")))); }
void BitwiseNot(const NodeContext& node) { node.setOutput(-node.input(0) - 1); }
void Cast(const NodeContext& node) { node.setOutput(castFor(node, node.type("to", DType::Undefined))); }
void CastLike(const NodeContext& node) { node.setOutput(castFor(node, node.input(1).type())); }
void Ceil(const NodeContext& node) { node.setOutput(-floor(-node.input(0))); }
void Identity(const NodeContext& node) { node.setOutput(0, node.content(0)); }
void IsNaN(const NodeContext& node) { node.setOutput(logicalNot(equal(node.input(0), node.input(0)))); }
void Not(const NodeContext& node) { node.setOutput(logicalNot(node.input(0))); }
void Reciprocal(const NodeContext& node) { node.setOutput(1.0 / node.input(0)); }
void Sign(const NodeContext& node) { node.setOutput(sign(node.input(0))); }
void Xor(const NodeContext& node) { node.setOutput(logicalNot(equal(node.input(0), node.input(1)))); }

}  // namespace

Operators arithmeticOperators() {
  static constexpr Operator kOperators[] = {
      {"Abs", Unary<ScalarOp::Abs>},
      {"Acos", Unary<ScalarOp::Acos>},
      {"Acosh", Unary<ScalarOp::Acosh>},
      {"Add", Binary<ScalarOp::Add>},
      {"And", Binary<ScalarOp::Min>, kNoInput},
      {"Asin", Unary<ScalarOp::Asin>},
      {"Asinh", Unary<ScalarOp::Asinh>},
      {"Atan", Unary<ScalarOp::Atan>},
      {"Atanh", Unary<ScalarOp::Atanh>},
      {"BitCast", BitCast, kNoInput},
      {"BitShift", BitShift, kNoInput},
      {"BitwiseAnd", Binary<ScalarOp::BitAnd>, kNoInput},
      {"BitwiseNot", BitwiseNot, kNoInput},
      {"BitwiseOr", Binary<ScalarOp::BitOr>, kNoInput},
      {"BitwiseXor", Binary<ScalarOp::BitXor>, kNoInput},
      {"Cast", Cast},
      {"CastLike", CastLike, kFirstInput},
      {"Ceil", Ceil, kNoInput},
      {"Clip", Clip, kFirstInput},
      {"Cos", Unary<ScalarOp::Cos>},
      {"Cosh", Unary<ScalarOp::Cosh>},
      {"Div", Binary<ScalarOp::Divide>},
      {"Equal", Binary<ScalarOp::Equal>, kNoInput},
      {"Erf", Unary<ScalarOp::Erf>},
      {"Exp", Unary<ScalarOp::Exp>},
      {"Floor", Unary<ScalarOp::Floor>, kNoInput},
      {"Greater", Swapped<ScalarOp::Less>, kNoInput},
      {"GreaterOrEqual", Swapped<ScalarOp::LessOrEqual>, kNoInput},
      {"Identity", Identity},
      {"IsInf", IsInf, kNoInput},
      {"IsNaN", IsNaN, kNoInput},
      {"Less", Binary<ScalarOp::Less>, kNoInput},
      {"LessOrEqual", Binary<ScalarOp::LessOrEqual>, kNoInput},
      {"Log", Unary<ScalarOp::Log>},
      {"Max", Variadic<ScalarOp::Max>},
      {"Mean", Mean},
      {"Min", Variadic<ScalarOp::Min>},
      {"Mod", Mod},
      {"Mul", Binary<ScalarOp::Multiply>},
      {"Neg", Unary<ScalarOp::Negate>},
      {"Not", Not, kNoInput},
      {"Or", Binary<ScalarOp::Max>, kNoInput},
      {"Pow", Pow},
      {"Reciprocal", Reciprocal},
      {"Round", Unary<ScalarOp::Round>, kNoInput},
      {"Sign", Sign, kNoInput},
      {"Sin", Unary<ScalarOp::Sin>},
      {"Sinh", Unary<ScalarOp::Sinh>},
      {"Sqrt", Unary<ScalarOp::Sqrt>},
      {"Sub", Binary<ScalarOp::Subtract>},
      {"Sum", Variadic<ScalarOp::Add>},
      {"Tan", Unary<ScalarOp::Tan>},
      {"Where", Where, 0b110},
      {"Xor", Xor, kNoInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
