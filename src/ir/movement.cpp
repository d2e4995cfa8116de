#include <algorithm>

#include "base/error.h"
#include "ir/ops.h"

namespace gradlet::ir {

Value assemble(const Shape& shape, std::vector<Piece> pieces, Value filler) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.value.size() == 0; });
  if (pieces.empty()) return broadcast(filler, shape);
  const Value first = pieces[0].value;
  if (first.shape() == shape && pieces[0].region.steps == Ints(shape.size(), 1)) return first;

  // The result takes the first piece's layout.
  const Ints order = orderOf(first);
  const Ints back = inversePermutation(order);
  Node node{.op = Op::Assemble,
            .type = filler.type(),
            .shape = permuted(shape, back),
            .inputs = {filler.id()},
            .layoutSource = first.node().layoutSource};
  for (const Piece& piece : pieces) {
    require(piece.value.type() == node.type, "cannot join ", piece.value.type(), " with ", node.type);
    node.inputs.push_back(transpose(piece.value, back).id());
    node.pieces.push_back({permuted(piece.region.starts, back), permuted(piece.region.steps, back)});
  }
  return transpose(filler.builder().add(std::move(node)), order);
}

Value concat(const Values& parts, int64_t axis) {
  const int64_t rank = parts[0].rank();
  axis = normalizeAxis(axis, rank);
  Shape shape = parts[0].shape();
  Ints starts(rank);
  std::vector<Piece> pieces;
  for (const Value part : parts) {
    if (part.rank() == rank) shape[axis] = part.size(axis);
    require(part.shape() == shape, "cannot join the shapes ", parts[0].shape(), " and ", part.shape(), " along axis ",
            axis);
    pieces.push_back({part, {starts, Ints(rank, 1)}});
    starts[axis] += part.size(axis);
  }
  shape[axis] = starts[axis];
  return assemble(shape, std::move(pieces), scalarLike(parts[0], 0));
}

Value stack(Values parts, int64_t axis) {
  for (Value& part : parts) part = withAxis(part, axis);
  return concat(parts, axis);
}

Value pad(Value x, const Ints& before, const Ints& after, Operand filler) {
  const Ints ones(x.rank(), 1);
  Shape shape = x.shape();
  Shape kept = x.shape();
  Ints from(x.rank());
  Ints to(x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    require(std::min(before[axis], after[axis]) >= -kMaxElements && std::max(before[axis], after[axis]) <= kMaxElements,
            "the padding ", before, ", ", after, " is too large");
    shape[axis] += before[axis] + after[axis];
    from[axis] = std::max<int64_t>(-before[axis], 0);
    to[axis] = std::max<int64_t>(before[axis], 0);
    kept[axis] = std::max<int64_t>(kept[axis] - from[axis] + std::min<int64_t>(after[axis], 0), 0);
  }
  return assemble(shape, {{slice(x, from, ones, kept), {to, ones}}}, filler.beside(x));
}

Value padAxis(Value x, int64_t axis, int64_t before, int64_t after, Operand filler) {
  Ints allBefore(x.rank());
  Ints allAfter(x.rank());
  allBefore[normalizeAxis(axis, x.rank())] = before;
  allAfter[normalizeAxis(axis, x.rank())] = after;
  return pad(x, allBefore, allAfter, filler);
}

Value gather(Value x, Value indices, int64_t axis) {
  axis = normalizeAxis(axis, x.rank());
  require(x.size(axis) > 0 || indices.size() == 0, "cannot take elements from an empty axis");
  if (x.op() == Op::Transpose && indices.rank() == 1) {
    const Ints& order = x.node().order;
    return transpose(gather(x.input(0), indices, order[axis]), order);
  }
  const Shape shape =
      joined(joined(sublist(x.shape(), 0, axis), indices.shape()), sublist(x.shape(), axis + 1, x.rank()));
  // A tied embedding is often stored transposed. Picking a few of its columns costs less than turning all of it.
  if (x.op() == Op::Transpose && x.rank() == 2 && indices.size() < x.size(axis))
    return reshape(gather(x, reshape(indices, {indices.size()}), axis), shape);
  const int64_t outer = elementCount(x.shape(), 0, axis);
  const int64_t inner = elementCount(x.shape(), axis + 1, x.rank());
  const Value taken = x.builder().add(
      {.op = Op::Gather,
       .type = x.type(),
       .shape = {outer, indices.size(), inner},
       .inputs = {reshape(x, {outer, x.size(axis), inner}).id(), reshape(indices, {indices.size()}).id()}});
  return reshape(taken, shape);
}

Value scatter(ScalarOp op, Value updates, Value indices, int64_t size) {
  require(updates.rank() == 3 && updates.size(1) == indices.size(), "cannot scatter ", updates.shape(), " at ",
          indices.size(), " indices");
  const Shape shape{updates.size(0), size, updates.size(2)};
  const double identity = identityOf(op, updates.type());
  if (updates.size() == 0) return filled(updates.builder(), updates.type(), shape, identity);
  int64_t identityBytes = 0;
  Tensor::scalar(updates.type(), identity).copyTo(&identityBytes);
  return updates.builder().add({.op = Op::Scatter,
                                .scalarOp = op,
                                .type = updates.type(),
                                .shape = shape,
                                .inputs = {updates.id(), reshape(indices, {indices.size()}).id()},
                                .identityBytes = identityBytes});
}

Value scatterOver(Value table, Value updates, Value indices) {
  const int64_t count = indices.size();
  if (count == 0) return table;
  // For each row of the table, the last update that names it.
  const Value winners =
      scatter(ScalarOp::Max, iota(table.builder(), DType::Int64, count, 1, 3), indices, table.size(1));
  return select(less(winners, 0), table, gather(updates, reshape(maximum(winners, 0), {table.size(1)}), 1));
}

Value gatherAlong(Value x, Value indices, int64_t axis) {
  return gather(reshape(x, {x.size()}), flatPositions(x.shape(), indices, axis), 0);
}

Value flatPositions(const Shape& shape, Value indices, int64_t axis) {
  const auto rank = std::ssize(shape);
  axis = normalizeAxis(axis, rank);
  Value numbers = scalarLike(indices, 0);
  for (int64_t other = 0; other < rank; ++other) {
    require(indices.rank() == rank && (other == axis || indices.size(other) <= shape[other]), "indices of shape ",
            indices.shape(), " do not fit data of shape ", shape);
    const Value coordinate =
        other == axis ? indices : iota(indices.builder(), DType::Int64, indices.size(other), other, rank);
    numbers = numbers + coordinate * static_cast<double>(elementCount(shape, other + 1, rank));
  }
  return numbers;
}

Value topPositions(ScalarOp op, Value x, int64_t axis, int64_t k) {
  require(k >= 0 && k <= x.size(axis), "cannot take the top ", k, " of ", x.size(axis));
  require(x.type() != DType::String, "expected numbers, but found strings");
  x = moveAxis(x, axis, -1);
  const Shape leading = sublist(x.shape(), 0, x.rank() - 1);
  const Value rows = reshape(x, {elementCount(leading), x.size(-1)});
  const Value positions = x.builder().add(
      {.op = Op::TopK, .scalarOp = op, .type = DType::Int64, .shape = {rows.size(0), k}, .inputs = {rows.id()}});
  return moveAxis(reshape(positions, joined(leading, {k})), -1, axis);
}

}  // namespace gradlet::ir
