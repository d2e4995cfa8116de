#include <cmath>

#include "base/error.h"
#include "ir/ops.h"

namespace gradlet::ir {
namespace {

/// The operands have equal batch axes.
Value multiplyMatrices(Value a, Value b, bool rowsFirst) {
  const Shape batch = sublist(a.shape(), 0, a.rank() - 2);
  const int64_t rows = a.size(-2);
  const int64_t depth = a.size(-1);
  const int64_t columns = b.size(-1);
  if (isShortFloat(a.type())) {
    return cast(multiplyMatrices(cast(a, DType::Float32), cast(b, DType::Float32), rowsFirst), a.type());
  }
  if (a.type() != DType::Float32 || depth == 0) {
    // Fusion keeps the products out of memory, so this is slow but not large.
    const Value products = reshape(a, joined(batch, {rows, depth, 1})) * reshape(b, joined(batch, {1, depth, columns}));
    const Value result = reshape(sum(products, {-2}), joined(batch, {rows, columns}));
    return rowsFirst ? moveAxis(result, -2, 0) : result;
  }
  return a.builder().add(
      {.op = Op::MatMul,
       .type = a.type(),
       .shape = rowsFirst ? joined(joined({rows}, batch), {columns}) : joined(batch, {rows, columns}),
       .inputs = {a.id(), b.id()},
       .isRowsFirst = rowsFirst});
}

}  // namespace

double identityOf(ScalarOp op, DType type) {
  if (op == ScalarOp::Add) return 0;
  if (op == ScalarOp::Multiply) return 1;
  if (op == ScalarOp::Max) return isFloat(type) ? -INFINITY : lowestOf(type);
  return isFloat(type) ? INFINITY : highestOf(type);
}

Value reduce(ScalarOp op, Value x, const Ints& axes) {
  require(x.type() != DType::Bool || op == ScalarOp::Min || op == ScalarOp::Max, "expected numbers, but found bool");
  require(x.type() != DType::String, "expected numbers, but found strings");
  Ints reduced = normalizeAxes(axes, x.rank());
  std::erase_if(reduced, [&](int64_t axis) { return x.size(axis) == 1; });
  if (reduced.empty()) return x;
  if (isShortFloat(x.type())) return cast(reduce(op, cast(x, DType::Float32), axes), x.type());
  if (x.op() == Op::Transpose) {
    const Ints& order = x.node().order;
    return transpose(reduce(op, x.input(0), permuted(order, reduced)), order);
  }
  Shape shape = x.shape();
  for (const int64_t axis : reduced) shape[axis] = 1;
  if (x.size() == 0) return filled(x.builder(), x.type(), shape, identityOf(op, x.type()));
  return x.builder().add({.op = Op::Reduce,
                          .scalarOp = op,
                          .type = x.type(),
                          .shape = std::move(shape),
                          .inputs = {x.id()},
                          .axes = std::move(reduced)});
}

Value mean(Value x, const Ints& axes) {
  const int64_t count = elementCount(permuted(x.shape(), normalizeAxes(axes, x.rank())));
  return cast(sum(widened(x), axes) / static_cast<double>(count), x.type());
}

Value total(Value x) { return reshape(sum(x, range(0, x.rank())), {}); }

Value sumToShape(Value x, const Shape& shape) {
  require(broadcastShapes(shape, x.shape()) == x.shape(), "cannot sum ", x.shape(), " down to ", shape);
  const Shape padded = joined(Ints(x.rank() - shape.size(), 1), shape);
  Ints axes = range(0, x.rank());
  std::erase_if(axes, [&](int64_t axis) { return padded[axis] != 1; });
  return reshape(sum(x, axes), shape);
}

Value accumulate(ScalarOp op, Value x, int64_t axis) {
  if (isShortFloat(x.type())) return cast(accumulate(op, cast(x, DType::Float32), axis), x.type());
  // Each round doubles how far back every element has looked.
  for (int64_t reach = 1; reach < x.size(axis); reach *= 2)
    x = map(op, x, padAxis(x, axis, reach, -reach, identityOf(op, x.type())));
  return x;
}

Value argReduce(ScalarOp op, Value x, int64_t axis, bool last) {
  const int64_t count = x.size(axis);
  require(count > 0, "an empty axis has no minimum or maximum");
  // float32 has vector loops and counts exactly up to here.
  const DType indexType = count <= (1 << 24) ? DType::Float32 : DType::Int64;
  const Value positions = iota(x.builder(), indexType, count, axis, x.rank());
  const Value wins = maximum(equal(x, reduce(op, x, {axis})), logicalNot(equal(x, x)));
  const Value candidates = select(wins, positions, last ? 0 : static_cast<double>(count - 1));
  return cast(reduce(last ? ScalarOp::Max : ScalarOp::Min, candidates, {axis}), DType::Int64);
}

Value matmul(Value a, Value b) {
  require(a.type() == b.type(), "cannot multiply a matrix of ", a.type(), " by one of ", b.type());
  require(a.rank() > 0 && b.rank() > 0 && a.size(-1) == b.size(b.rank() == 1 ? 0 : -2),
          "cannot multiply matrices of shapes ", a.shape(), " and ", b.shape());
  const int64_t depth = a.size(-1);
  if (b.rank() <= 2) {
    // One tall product beats many short ones, and its weight gradient needs no sum over the batch.
    const Shape leading = sublist(a.shape(), 0, a.rank() - 1);
    const Shape trailing = sublist(b.shape(), 1, b.rank());
    const Value product = multiplyMatrices(reshape(a, {elementCount(leading), depth}),
                                           reshape(b, {depth, elementCount(trailing)}), false);
    return reshape(product, joined(leading, trailing));
  }
  if (a.rank() == 1) {
    return reshape(matmul(reshape(a, {1, depth}), b), joined(sublist(b.shape(), 0, b.rank() - 2), {b.size(-1)}));
  }
  const Shape batch = broadcastShapes(sublist(a.shape(), 0, a.rank() - 2), sublist(b.shape(), 0, b.rank() - 2));
  return multiplyMatrices(broadcast(a, joined(batch, {a.size(-2), depth})),
                          broadcast(b, joined(batch, {depth, b.size(-1)})), false);
}

Value matmulRowsFirst(Value a, Value b) {
  require(a.type() == b.type() && a.rank() >= 2 &&
              sublist(a.shape(), 0, a.rank() - 2) == sublist(b.shape(), 0, b.rank() - 2) && a.size(-1) == b.size(-2),
          "cannot multiply ", a.type(), a.shape(), " by ", b.type(), b.shape());
  return multiplyMatrices(a, b, true);
}

}  // namespace gradlet::ir
