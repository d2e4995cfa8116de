#include <cmath>

#include "base/error.h"
#include "ir/activations.h"

namespace gradlet::ir {
namespace {

Value addMap(ScalarOp op, DType type, const Shape& shape, const Values& operands, NodeId layoutSource = -1) {
  Node node{.op = Op::Map, .scalarOp = op, .type = type, .shape = shape, .layoutSource = layoutSource};
  for (const Value operand : operands) node.inputs.push_back(broadcast(operand, shape).id());
  const Value result = operands[0].builder().add(std::move(node));
  return op == ScalarOp::Multiply ? recognizeGelu(result) : result;
}

/// Where operands disagree about layout the oldest wins, so gradients follow the forward values they meet.
Value findLayoutLeader(const Values& operands, const Shape& shape) {
  Value leader;
  for (const Value operand : operands) {
    if (operand.shape() != shape || operand.node().isConstant) continue;
    if (!leader || operand.node().layoutSource < leader.node().layoutSource) leader = operand;
  }
  return leader;
}

/// Computes on the smallest shape and in the operands' own layout, then views the result as asked.
Value mapAs(ScalarOp op, DType type, Values operands) {
  Shape fullShape;
  Shape shape;
  for (Value& operand : operands) {
    fullShape = broadcastShapes(fullShape, operand.shape());
    if (operand.op() == Op::Broadcast) operand = operand.input(0);
    shape = broadcastShapes(shape, operand.shape());
  }
  const Value leader = findLayoutLeader(operands, shape);
  const NodeId layoutSource = leader ? leader.node().layoutSource : -1;
  if (!leader || leader.op() != Op::Transpose) {
    return broadcast(addMap(op, type, shape, operands, layoutSource), fullShape);
  }
  const Ints& order = leader.node().order;
  for (Value& operand : operands) operand = transpose(broadcast(operand, shape), inversePermutation(order));
  return broadcast(transpose(addMap(op, type, leader.input(0).shape(), operands, layoutSource), order), fullShape);
}

/// The operand that is already the result, as x is for x * 1.
Value findShortcut(ScalarOp op, const Values& operands) {
  const auto is = [&](size_t index, double value) { return uniformValue(operands[index]) == value; };
  switch (op) {
    case ScalarOp::Add:
    case ScalarOp::Multiply: {
      const double identity = op == ScalarOp::Add ? 0 : 1;
      if (is(0, identity)) return operands[1];
      return is(1, identity) ? operands[0] : Value();
    }
    case ScalarOp::Subtract: return is(1, 0) ? operands[0] : Value();
    case ScalarOp::Divide: return is(1, 1) ? operands[0] : Value();
    case ScalarOp::Select:
      if (is(0, 1)) return operands[1];
      return is(0, 0) ? operands[2] : Value();
    default: return {};
  }
}

}  // namespace

Value map(ScalarOp op, Values operands) {
  const DType type = operands.back().type();
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType expected = op == ScalarOp::Select && i == 0 ? DType::Bool : type;
    require(operands[i].type() == expected, "expected an operand of type ", expected, ", but found ",
            operands[i].type());
  }
  require(isFloat(type) || !needsFloats(op), "expected floating-point operands, but found ", type);
  require(!isFloat(type) || !needsIntegers(op), "expected integers, but found ", type);
  const bool isLogical = isComparison(op) || op == ScalarOp::Min || op == ScalarOp::Max || op == ScalarOp::Select;
  require(type != DType::Bool || isLogical, "expected numbers, but found bool");

  require(type != DType::String || op == ScalarOp::Equal || op == ScalarOp::Select,
          "expected numbers, but found strings");

  if (const Value shortcut = findShortcut(op, operands)) {
    Shape shape;
    for (const Value operand : operands) shape = broadcastShapes(shape, operand.shape());
    return broadcast(shortcut, shape);
  }
  return mapAs(op, isComparison(op) ? DType::Bool : type, std::move(operands));
}

Value mapPair(ScalarOp op, Value a, Value b) { return map(op, {Operand(a).beside(b), Operand(b).beside(a)}); }
Value mapPair(ScalarOp op, Value a, double b) { return map(op, {a, scalarLike(a, b)}); }
Value mapPair(ScalarOp op, double a, Value b) { return map(op, {scalarLike(b, a), b}); }

Value select(Value condition, Operand ifTrue, Operand ifFalse) {
  return map(ScalarOp::Select, {condition, ifTrue.beside(ifFalse), ifFalse.beside(ifTrue)});
}

Value cast(Value x, DType type) {
  if (x.type() == type) return x;
  if (type == DType::String || x.type() == DType::String)
    fail(ErrorCode::NotImplemented, "casts to and from strings are not supported");
  return mapAs(ScalarOp::Cast, type, {x});
}

Value reinterpret(Value x, DType type) {
  require(bitsOf(x.type()) == bitsOf(type) && x.type() != DType::String && type != DType::String,
          "cannot read the bits of ", x.type(), " as ", type);
  return x.type() == type ? x : mapAs(ScalarOp::Reinterpret, type, {x});
}

Value contiguous(Value x) {
  const Op op = (x.op() == Op::Reshape ? x.input(0) : x).op();
  const bool isStrided = op >= Op::Transpose && op <= Op::Window;
  return isStrided ? addMap(ScalarOp::Copy, x.type(), x.shape(), {x}) : x;
}

Value filled(Builder& builder, DType type, const Shape& shape, double value) {
  return broadcast(builder.scalar(type, value), shape);
}

Value iota(Builder& builder, DType type, int64_t count, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalizeAxis(axis, rank)] = count;
  return builder.constant(builder.counting(type, count).reshaped(std::move(shape)));
}

Value randomUniform(Value key, Value like) {
  if (like.op() == Op::Transpose) return transpose(randomUniform(key, like.input(0)), like.node().order);
  return addMap(ScalarOp::Random, DType::Float32, like.shape(), {key});
}

std::optional<double> uniformValue(Value x) {
  if (x.op() == Op::Broadcast) x = x.input(0);
  if (x.op() != Op::Constant || x.size() != 1) return std::nullopt;
  return x.node().constant.number(0);
}

Value sign(Value x) { return cast(less(0.0, x), x.type()) - cast(less(x, 0), x.type()); }

Value power(Value base, Value exponent) {
  // Exporters spell squares and roots as powers, and a general power is many times slower.
  const Shape shape = broadcastShapes(base.shape(), exponent.shape());
  const std::optional<double> known = uniformValue(exponent);
  if (known == 1) return broadcast(base, shape);
  if (known == 2) return broadcast(base * base, shape);
  if (known == 3) return broadcast(base * base * base, shape);
  if (known == 0.5 && isFloat(base.type())) return broadcast(sqrt(base), shape);
  return map(ScalarOp::Power, base, exponent);
}

Value softplus(Value x) {
  // `maximum` shares its gradient at a tie and `abs` has none there, which gives the right 1/2 at zero.
  return maximum(x, 0) + log1p(exp(-abs(x)));
}

}  // namespace gradlet::ir
