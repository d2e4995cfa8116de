// Operators that move elements by indices that are known only at run time. All of them come down to taking
// rows from a table, or adding rows to it.
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value checkedAgainst(const NodeContext& node, size_t input, Value indices, int64_t size) {
  return checkedIndices(indices, size,
                        text("The indices '", node.node().inputs[input], "' of the ", node.node().describe()));
}

/// Rows of a tensor that is seen as [rowCount, rowShape].
struct Rows {
  Value numbers;
  int64_t rowCount;
  Shape rowShape;
};

Value take(Value x, const Rows& rows) {
  return gather(reshape(x, joined({rows.rowCount}, rows.rowShape)), rows.numbers, 0);
}

/// Each index replaces one coordinate of its own position.
Rows elementsAt(const Shape& shape, Value indices, int64_t axis) {
  const auto rank = std::ssize(shape);
  Value numbers = scalarLike(indices, 0);
  for (int64_t other = 0; other < rank; ++other) {
    require(indices.rank() == rank && (other == axis || indices.size(other) <= shape[other]), "indices of shape ",
            indices.shape(), " do not fit data of shape ", shape);
    const Value coordinate =
        other == axis ? indices : iota(indices.builder(), DType::Int64, indices.size(other), other, rank);
    numbers = numbers + coordinate * static_cast<double>(elementCount(shape, other + 1, rank));
  }
  return {numbers, elementCount(shape), {}};
}

Rows elementRows(const NodeContext& node, Value x, size_t indicesInput) {
  const int64_t axis = normalizeAxis(node.integer("axis", 0), x.rank());
  return elementsAt(x.shape(), checkedAgainst(node, indicesInput, node.input(indicesInput), x.size(axis)), axis);
}

/// The last axis of the indices holds the leading coordinates, after any batch axes.
Rows tupleRows(const NodeContext& node, Value x, size_t indicesInput) {
  const Value indices = node.input(indicesInput);
  const int64_t batchRank = node.integer("batch_dims", 0);
  require(batchRank >= 0 && batchRank < indices.rank() && batchRank + indices.size(-1) <= x.rank() &&
              sublist(x.shape(), 0, batchRank) == sublist(indices.shape(), 0, batchRank),
          "indices of shape ", indices.shape(), " do not fit data of shape ", x.shape());
  const int64_t depth = batchRank + indices.size(-1);
  const Shape shape = sublist(indices.shape(), 0, indices.rank() - 1);
  Value numbers = reshape(iota(node.builder(), DType::Int64, elementCount(shape, 0, batchRank)),
                          joined(sublist(shape, 0, batchRank), Ints(shape.size() - batchRank, 1)));
  for (int64_t axis = batchRank; axis < depth; ++axis) {
    const Value coordinate = reshape(sliceAxis(indices, -1, axis - batchRank, 1), shape);
    numbers =
        numbers * static_cast<double>(x.size(axis)) + checkedAgainst(node, indicesInput, coordinate, x.size(axis));
  }
  return {broadcast(numbers, shape), elementCount(x.shape(), 0, depth), sublist(x.shape(), depth, x.rank())};
}

void scatterInto(const NodeContext& node, const Rows& rows) {
  const Value x = node.input(0);
  const int64_t count = rows.numbers.size();
  const int64_t rowSize = elementCount(rows.rowShape);
  require(node.input(2).shape() == joined(rows.numbers.shape(), rows.rowShape), "its updates do not fit its indices");
  if (count == 0) return node.setOutput(x);
  const Value table = reshape(x, {1, rows.rowCount, rowSize});
  const Value updates = reshape(node.input(2), {1, count, rowSize});
  if (node.choice("reduction", {"none", "add"}) == 1) {
    return node.setOutput(reshape(table + scatter(ScalarOp::Add, updates, rows.numbers, rows.rowCount), x.shape()));
  }
  // For each row, the last update that names it, counted from 1.
  const Value winners =
      scatter(ScalarOp::Max, iota(node.builder(), DType::Int64, count, 1, 3) + 1, rows.numbers, rows.rowCount);
  const Value chosen = gather(updates, reshape(maximum(winners - 1, 0), {rows.rowCount}), 1);
  node.setOutput(reshape(select(equal(winners, 0), table, chosen), x.shape()));
}

void Gather(const NodeContext& node) { node.setOutput(gatherSlices(node, node.input(0), 1)); }
void GatherElements(const NodeContext& node) { node.setOutput(gatherElements(node, node.input(0), 1)); }
void GatherND(const NodeContext& node) { node.setOutput(gatherByTuples(node, node.input(0), 1)); }
void ScatterElements(const NodeContext& node) { scatterInto(node, elementRows(node, node.input(0), 1)); }
void ScatterND(const NodeContext& node) { scatterInto(node, tupleRows(node, node.input(0), 1)); }

void OneHot(const NodeContext& node) {
  const double depth = std::trunc(node.numberInput(1, 0));
  require(depth >= 1 && depth <= kMaxElements, "its depth is ", depth);
  Value indices = cast(node.input(0), DType::Int64);
  Shape shape = indices.shape();
  const int64_t axis = normalizeAxis(node.integer("axis", -1), indices.rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  indices = reshape(select(less(indices, 0), indices + depth, indices), shape);
  const Value classes = iota(node.builder(), DType::Int64, static_cast<int64_t>(depth), axis, indices.rank());
  const Value values = reshape(node.input(2), {2});
  node.setOutput(select(equal(indices, classes), sliceAxis(values, 0, 1, 1), sliceAxis(values, 0, 0, 1)));
}

void TopK(const NodeContext& node) {
  // One pass over the data for each of the k, which suits the small k that models use.
  constexpr int64_t kLargestK = 1024;
  const Value x = stopGradient(node.input(0));
  const int64_t axis = normalizeAxis(node.integer("axis", -1), x.rank());
  const Ints k = node.intsFrom(1, "k");
  require(k.size() == 1 && k[0] >= 0 && k[0] <= x.size(axis), "cannot take the top ", k, " of ", x.size(axis));
  if (k[0] > kLargestK) fail(ErrorCode::NotImplemented, "a k above ", kLargestK, " is not supported");
  const bool wantsLargest = node.flag("largest", true);
  const Value worst = reduce(wantsLargest ? ScalarOp::Min : ScalarOp::Max, select(equal(x, x), x, 0), {axis});
  const Value positions = iota(node.builder(), DType::Int64, x.size(axis), axis, x.rank());

  Values chosen{sliceAxis(broadcast(positions, x.shape()), axis, 0, 0)};
  Value isFree = filled(node.builder(), DType::Bool, x.shape(), 1);
  for (int64_t i = 0; i < k[0]; ++i) {
    const Value best = reduce(wantsLargest ? ScalarOp::Max : ScalarOp::Min, select(isFree, x, worst), {axis});
    const Value wins = minimum(isFree, maximum(equal(x, best), logicalNot(equal(x, x))));
    chosen.push_back(argReduce(ScalarOp::Max, wins, axis));
    isFree = minimum(isFree, logicalNot(equal(positions, chosen.back())));
  }
  const Value indices = concat(chosen, axis);
  node.setOutput(take(node.input(0), elementsAt(x.shape(), indices, axis)));
  node.setOutput(1, indices);
}

}  // namespace

Value gatherSlices(const NodeContext& node, Value x, size_t indicesInput) {
  const int64_t axis = normalizeAxis(node.integer("axis", 0), x.rank());
  const Value indices = checkedAgainst(node, indicesInput, node.input(indicesInput), x.size(axis));
  if (indices.op() != Op::Constant || indices.size() != 1) return gather(x, indices, axis);
  // One known index is a view.
  const Shape shape =
      joined(joined(sublist(x.shape(), 0, axis), indices.shape()), sublist(x.shape(), axis + 1, x.rank()));
  return reshape(sliceAxis(x, axis, indices.node().constant.toInts()[0], 1), shape);
}

Value gatherElements(const NodeContext& node, Value x, size_t indicesInput) {
  return take(x, elementRows(node, x, indicesInput));
}

Value gatherByTuples(const NodeContext& node, Value x, size_t indicesInput) {
  return take(x, tupleRows(node, x, indicesInput));
}

Operators gatheringOperators() {
  static constexpr Operator kOperators[] = {
      {"Gather", Gather, kFirstInput},
      {"GatherElements", GatherElements, kFirstInput},
      {"GatherND", GatherND, kFirstInput},
      {"OneHot", OneHot, kNoInput},
      {"ScatterElements", ScatterElements, 0b101},
      {"ScatterND", ScatterND, 0b101},
      {"TopK", TopK, kFirstInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
