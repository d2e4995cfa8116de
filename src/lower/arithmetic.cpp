// Element-wise arithmetic, comparisons, logic and casts.
#include <cmath>

#include "ir/activations.h"
#include "ir/rewrites.h"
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
  const auto bound = [&](size_t index, const char* name) {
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
  if (node.chooses("round_mode", "down")) return below;
  return select(node.chooses("round_mode", "nearest") ? lessOrEqual(below * 1.5, x) : less(below, x), below * 2, below);
}

Value castFor(const NodeContext& node, DType type) {
  Value x = node.input(0);
  if (isQuantizedFormat(type) && !isFloat(type) && isFloat(x.type())) {
    // The standard leaves open what a float becomes beyond 2 or 4 bits, and its reference gives zero.
    x = select(both(less(lowestOf(type) - 1, x), less(x, highestOf(type) + 1)), x, 0);
  }
  if (!isTinyFloat(type)) return cast(x, type);
  x = cast(x, DType::Float32);
  if (node.flag("saturate", true)) x = clamp(x, lowestOf(type), highestOf(type));
  return storedAs(node, type == DType::Float8E8M0 ? roundToPowerOfTwo(node, x) : x, type);
}

void BitShift(const NodeContext& node) {
  const bool isRight = node.chooses("direction", "RIGHT");
  node.setOutput(map(isRight ? ScalarOp::ShiftRight : ScalarOp::ShiftLeft, node.input(0), node.input(1)));
}

void Where(const NodeContext& node) {
  const Value guarded = guardedSoftmax(node);
  node.setOutput(guarded ? guarded : select(node.input(0), node.input(1), node.input(2)));
}

void Log(const NodeContext& node) {
  // PyTorch's logcumsumexp arrives as the logarithm of a running sum, whose first terms can underflow.
  const onnx::Node* source = node.lowering().producerOf(node.node().input(0));
  if (source != nullptr && source->is("CumSum")) {
    const NodeContext sums(node.lowering(), *source);
    const Value terms = sums.flag("exclusive") || sums.flag("reverse") ? Value() : logOfExponentials(sums.input(0));
    if (terms) return node.setOutput(logCumSumExp(terms, sums.integerInput(1, 0)));
  }
  node.setOutput(stableLog(node.input(0)));
}

void Log1p(const NodeContext& node) {
  const Value exponent = logOfExponentials(node.input(0));
  node.setOutput(exponent ? softplus(exponent) : log1p(node.input(0)));
}

void Identity(const NodeContext& node) {
  if (isDetach(node.node())) return node.setOutput(stopGradient(node.input(0)));
  node.setOutput(0, node.content(0));
}

void Atan(const NodeContext& node) { node.setOutput(stableArctangent(node.input(0))); }
void BitCast(const NodeContext& node) { node.setOutput(reinterpret(node.input(0), dtypeFromOnnx(node.integer("to")))); }
void BitwiseNot(const NodeContext& node) { node.setOutput(-node.input(0) - 1); }
void Cast(const NodeContext& node) { node.setOutput(castFor(node, node.type("to", DType::Undefined))); }
void CastLike(const NodeContext& node) { node.setOutput(castFor(node, node.input(1).type())); }
void Ceil(const NodeContext& node) { node.setOutput(-floor(-node.input(0))); }
void IsNaN(const NodeContext& node) { node.setOutput(logicalNot(equal(node.input(0), node.input(0)))); }
void Not(const NodeContext& node) { node.setOutput(logicalNot(node.input(0))); }
void Reciprocal(const NodeContext& node) { node.setOutput(1.0 / node.input(0)); }
void Sign(const NodeContext& node) { node.setOutput(sign(node.input(0))); }
void Xor(const NodeContext& node) { node.setOutput(logicalNot(equal(node.input(0), node.input(1)))); }

}  // namespace

Operators arithmeticOperators() {
  static constexpr Operator kOperators[] = {
      {"Abs", Unary<ScalarOp::Abs>, "X"},
      {"Acos", Unary<ScalarOp::Acos>, "input"},
      {"Acosh", Unary<ScalarOp::Acosh>, "input"},
      {"Add", Binary<ScalarOp::Add>, "A B"},
      {"And", Binary<ScalarOp::Min>, "(A) (B)"},
      {"Asin", Unary<ScalarOp::Asin>, "input"},
      {"Asinh", Unary<ScalarOp::Asinh>, "input"},
      {"Atan", Atan, "input"},
      {"Atanh", Unary<ScalarOp::Atanh>, "input"},
      {"BitCast", BitCast, "(input)", "to"},
      {"BitShift", BitShift, "(X) (Y)", "direction=LEFT|RIGHT"},
      {"BitwiseAnd", Binary<ScalarOp::BitAnd>, "(A) (B)"},
      {"BitwiseNot", BitwiseNot, "(X)"},
      {"BitwiseOr", Binary<ScalarOp::BitOr>, "(A) (B)"},
      {"BitwiseXor", Binary<ScalarOp::BitXor>, "(A) (B)"},
      {"Cast", Cast, "input", "round_mode=up|down|nearest saturate to"},
      {"CastLike", CastLike, "input (target_type)", "round_mode=up|down|nearest saturate"},
      {"Ceil", Ceil, "(X)"},
      {"Clip", Clip, "input (min) (max)", "max min"},
      {"Cos", Unary<ScalarOp::Cos>, "input"},
      {"Cosh", Unary<ScalarOp::Cosh>, "input"},
      {"Div", Binary<ScalarOp::Divide>, "A B"},
      {"Equal", Binary<ScalarOp::Equal>, "(A) (B)"},
      {"Erf", Unary<ScalarOp::Erf>, "input"},
      {"Exp", Unary<ScalarOp::Exp>, "input"},
      {"Expm1", Unary<ScalarOp::Expm1>, "X"},
      {"Floor", Unary<ScalarOp::Floor>, "(X)"},
      {"Greater", Swapped<ScalarOp::Less>, "(A) (B)"},
      {"GreaterOrEqual", Swapped<ScalarOp::LessOrEqual>, "(A) (B)"},
      {"Identity", Identity, "input"},
      {"IsInf", IsInf, "(X)", "detect_negative detect_positive"},
      {"IsNaN", IsNaN, "(X)"},
      {"Less", Binary<ScalarOp::Less>, "(A) (B)"},
      {"LessOrEqual", Binary<ScalarOp::LessOrEqual>, "(A) (B)"},
      {"Log", Log, "input"},
      {"Log1p", Log1p, "X"},
      {"Max", Variadic<ScalarOp::Max>, "data_0..."},
      {"Mean", Mean, "data_0..."},
      {"Min", Variadic<ScalarOp::Min>, "data_0..."},
      {"Mod", Mod, "A B", "fmod=0|1"},
      {"Mul", Binary<ScalarOp::Multiply>, "A B"},
      {"Neg", Unary<ScalarOp::Negate>, "X"},
      {"Not", Not, "(X)"},
      {"Or", Binary<ScalarOp::Max>, "(A) (B)"},
      {"Pow", Pow, "X Y"},
      {"Reciprocal", Reciprocal, "X"},
      {"Round", Unary<ScalarOp::Round>, "(X)"},
      {"Sign", Sign, "(input)"},
      {"Sin", Unary<ScalarOp::Sin>, "input"},
      {"Sinh", Unary<ScalarOp::Sinh>, "input"},
      {"Sqrt", Unary<ScalarOp::Sqrt>, "X"},
      {"Sub", Binary<ScalarOp::Subtract>, "A B"},
      {"Sum", Variadic<ScalarOp::Add>, "data_0..."},
      {"Tan", Unary<ScalarOp::Tan>, "input"},
      {"Where", Where, "(condition) X Y"},
      {"Xor", Xor, "(A) (B)"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
