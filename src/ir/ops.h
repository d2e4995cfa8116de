// The vocabulary in which lowerings, gradients, losses and optimizers are written.
//
// These functions check shapes, broadcast, and simplify. They also move every transposition toward the
// outputs: f(transpose(x)) becomes transpose(f(x)). A run of operators between two convolutions therefore
// stays channels-last, and no separate pass chooses layouts.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace gradlet::ir {

// Views (views.cpp).

Value reshape(Value x, Shape shape);
Value transpose(Value x, Ints order);
Value moveAxis(Value x, int64_t from, int64_t to);
Value transposeMatrices(Value x);
/// The order of the transposition that `x` is, or else its axes as they come.
Ints orderOf(Value x);
Value broadcast(Value x, const Shape& shape);
/// Element i of each axis is element starts + i * steps of x. Steps may be negative.
Value slice(Value x, const Ints& starts, const Ints& steps, const Shape& shape);
Value sliceAxis(Value x, int64_t axis, int64_t start, int64_t count);
/// These add or drop an axis of size 1.
Value withAxis(Value x, int64_t axis);
Value withoutAxis(Value x, int64_t axis);
/// One position along `axis`, without that axis.
Value pick(Value x, int64_t axis, int64_t index);
/// [..., parts * n, ...] as [..., parts, n, ...].
Value splitAxis(Value x, int64_t axis, int64_t parts);
Value mergeAxes(Value x, int64_t first, int64_t count = 2);
Value flip(Value x, int64_t axis);
/// [N, S..., C] as [N, positions..., kernel..., C].
Value window(Value x, const Ints& positions, const Ints& kernel, const Ints& strides, const Ints& dilations);
Value stopGradient(Value x);

// Element-wise functions (elementwise.cpp).

Value map(ScalarOp op, Values operands);
Value cast(Value x, DType type);
Value reinterpret(Value x, DType type);
/// A dense row-major copy.
Value contiguous(Value x);
Value filled(Builder& builder, DType type, const Shape& shape, double value);
/// 0, 1, ... along `axis`, with size 1 on the other axes of `rank`.
Value iota(Builder& builder, DType type, int64_t count, int64_t axis = 0, int64_t rank = 1);
/// float32 in [0, 1), shaped as `like`, decided by the int64 scalar `key`.
Value randomUniform(Value key, Value like);
/// The value of every element, if that is known and the same for all.
std::optional<double> uniformValue(Value x);

inline Value scalarLike(Value x, double value) { return x.builder().scalar(x.type(), value); }
/// A 16-bit float as float32, and anything else as it is.
inline Value widened(Value x) { return isShortFloat(x.type()) ? cast(x, DType::Float32) : x; }
inline Value zerosLike(Value x) { return filled(x.builder(), x.type(), x.shape(), 0); }

/// An operand that may be a plain number, which then takes the type of the operand beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  [[gnu::always_inline]] Operand(Value value) : value_(value) {}
  [[gnu::always_inline]] Operand(double number) : number_(number), isNumber_(true) {}
  // NOLINTEND(google-explicit-constructor)

  Value beside(const Operand& other) const { return value_ ? value_ : scalarLike(other.value_, number_); }

 private:
  friend Value map(ScalarOp op, Operand a, Operand b);

  Value value_;
  double number_ = 0;
  bool isNumber_ = false;
};

Value mapPair(ScalarOp op, Value a, Value b);
Value mapPair(ScalarOp op, Value a, double b);
Value mapPair(ScalarOp op, double a, Value b);

/// Inlining this and the operators below leaves one plain call, which keeps the download small.
[[gnu::always_inline]] inline Value map(ScalarOp op, Operand a, Operand b) {
  if (a.isNumber_) return mapPair(op, a.number_, b.value_);
  return b.isNumber_ ? mapPair(op, a.value_, b.number_) : mapPair(op, a.value_, b.value_);
}
Value select(Value condition, Operand ifTrue, Operand ifFalse);

[[gnu::always_inline]] inline Value operator+(Operand a, Operand b) { return map(ScalarOp::Add, a, b); }
[[gnu::always_inline]] inline Value operator-(Operand a, Operand b) { return map(ScalarOp::Subtract, a, b); }
[[gnu::always_inline]] inline Value operator*(Operand a, Operand b) { return map(ScalarOp::Multiply, a, b); }
[[gnu::always_inline]] inline Value operator/(Operand a, Operand b) { return map(ScalarOp::Divide, a, b); }
inline Value operator-(Value x) { return map(ScalarOp::Negate, {x}); }
[[gnu::always_inline]] inline Value minimum(Operand a, Operand b) { return map(ScalarOp::Min, a, b); }
[[gnu::always_inline]] inline Value maximum(Operand a, Operand b) { return map(ScalarOp::Max, a, b); }
[[gnu::always_inline]] inline Value equal(Operand a, Operand b) { return map(ScalarOp::Equal, a, b); }
[[gnu::always_inline]] inline Value less(Operand a, Operand b) { return map(ScalarOp::Less, a, b); }
[[gnu::always_inline]] inline Value lessOrEqual(Operand a, Operand b) { return map(ScalarOp::LessOrEqual, a, b); }
inline Value keepIfPositive(Value x, Value test) { return map(ScalarOp::KeepIfPositive, x, test); }
inline Value abs(Value x) { return map(ScalarOp::Abs, {x}); }
inline Value floor(Value x) { return map(ScalarOp::Floor, {x}); }
inline Value relu(Value x) { return map(ScalarOp::Relu, {x}); }
inline Value sqrt(Value x) { return map(ScalarOp::Sqrt, {x}); }
inline Value exp(Value x) { return map(ScalarOp::Exp, {x}); }
inline Value expm1(Value x) { return map(ScalarOp::Expm1, {x}); }
inline Value log(Value x) { return map(ScalarOp::Log, {x}); }
inline Value log1p(Value x) { return map(ScalarOp::Log1p, {x}); }
inline Value tanh(Value x) { return map(ScalarOp::Tanh, {x}); }
inline Value sigmoid(Value x) { return map(ScalarOp::Sigmoid, {x}); }
inline Value erf(Value x) { return map(ScalarOp::Erf, {x}); }
inline Value logicalNot(Value x) { return equal(x, 0); }
inline Value both(Value a, Value b) { return minimum(a, b); }
inline Value either(Value a, Value b) { return maximum(a, b); }
inline Value round(Value x) { return map(ScalarOp::Round, {x}); }
/// Unlike `minimum` and `maximum`, this passes the whole gradient at a bound, as PyTorch's clamp does.
inline Value clamp(Value x, Operand low, Operand high) {
  const Value raised = select(less(x, low), low, x);
  return select(less(high, raised), high, raised);
}
inline Value isFinite(Value x) { return equal(x - x, 0); }
Value sign(Value x);
Value power(Value base, Value exponent);
/// log(1 + exp(x)), without overflow.
Value softplus(Value x);

// Reductions and products (contractions.cpp). Reduced axes stay, with size 1.

/// Of Add, Multiply, Min or Max.
double identityOf(ScalarOp op, DType type);
Value reduce(ScalarOp op, Value x, const Ints& axes);
inline Value sum(Value x, const Ints& axes) { return reduce(ScalarOp::Add, x, axes); }
Value mean(Value x, const Ints& axes);
/// The sum of all elements, as a scalar.
Value total(Value x);
/// Undoes a broadcast from `shape` by summing.
Value sumToShape(Value x, const Shape& shape);
/// Running sums or products.
Value accumulate(ScalarOp op, Value x, int64_t axis);
/// The int64 position of the first (or last) minimum or maximum along `axis`.
Value argReduce(ScalarOp op, Value x, int64_t axis, bool last = false);
/// NumPy's matmul.
Value matmul(Value a, Value b);
/// [B..., M, K] by [B..., K, N] as [M, B..., N], the order in which grouped convolutions want it.
Value matmulRowsFirst(Value a, Value b);

// Moving elements (movement.cpp).

struct Piece {
  Value value;
  Region region;
};

/// Lays pieces that do not overlap into a tensor of `filler`. It is the adjoint of `slice`.
Value assemble(const Shape& shape, std::vector<Piece> pieces, Value filler);
Value concat(const Values& parts, int64_t axis);
/// Joins them along a new axis.
Value stack(Values parts, int64_t axis);
/// Negative amounts crop.
Value pad(Value x, const Ints& before, const Ints& after, Operand filler = 0.0);
Value padAxis(Value x, int64_t axis, int64_t before, int64_t after, Operand filler = 0.0);
/// NumPy's take. The indices are int64 and within the axis.
Value gather(Value x, Value indices, int64_t axis);
/// NumPy's take_along_axis: each index replaces one coordinate of its own position.
Value gatherAlong(Value x, Value indices, int64_t axis);
/// Where in a flattened tensor of `shape` those elements lie.
Value flatPositions(const Shape& shape, Value indices, int64_t axis);
/// [outer, count, inner] reduced into [outer, size, inner] at the int64 `indices`. Other rows hold the identity.
Value scatter(ScalarOp op, Value updates, Value indices, int64_t size);
/// The same shapes, but the updates replace rows of `table`. Of several for one row, the last stays.
Value scatterOver(Value table, Value updates, Value indices);
/// The int64 positions along `axis` of the k least (Min) or greatest (Max) elements, in that order.
Value topPositions(ScalarOp op, Value x, int64_t axis, int64_t k);

// Checks that stop a run before it changes any state (checks.cpp). `message` says what was expected.

/// `indices` as int64, once all are in [low, high) or equal to `exempt`.
Value checkedRange(Value indices, int64_t low, int64_t high, int64_t exempt, std::string message);
/// Positions in an axis of `size`, where negative ones count from the end.
Value checkedIndices(Value indices, int64_t size, std::string_view what);
void requireFinite(Value x, std::string message);

}  // namespace gradlet::ir
