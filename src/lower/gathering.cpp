// Operators that move elements by indices that are known only at run time. All of them come down to taking
// rows from a table, or adding rows to it.
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// Rows of a tensor that is seen as [rowCount, rowShape].
struct Rows {
  Value numbers;
  int64_t rowCount;
  Shape rowShape;
};

Value take(Value x, const Rows& rows) {
  return gather(reshape(x, joined({rows.rowCount}, rows.rowShape)), rows.numbers, 0);
}

Rows elementRows(const NodeContext& node, Value x, size_t indicesInput) {
  const int64_t axis = normalizeAxis(node.integer("axis", 0), x.rank());
  const Value indices = checkedAgainst(node, indicesInput, node.input(indicesInput), x.size(axis));
  return {flatPositions(x.shape(), indices, axis), x.size(), {}};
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

/// The mean of each row of `table` and its updates. Integers round down.
Value scatterMean(Value table, Value updates, Value indices) {
  const DType type = isFloat(table.type()) ? widened(table).type() : DType::Int64;
  const auto sums = [&](Value terms) { return scatter(ScalarOp::Add, cast(terms, type), indices, table.size(1)); };
  const Value totals = cast(table, type) + sums(updates);
  const Value counts = sums(filled(table.builder(), type, {1, indices.size(), 1}, 1)) + 1;
  const Value means = totals / counts;
  return cast(isFloat(type) ? means : means - cast(less(totals, means * counts), type), table.type());
}

void scatterInto(const NodeContext& node, const Rows& rows) {
  const Value x = node.input(0);
  const int64_t count = rows.numbers.size();
  const int64_t rowSize = elementCount(rows.rowShape);
  require(node.input(2).shape() == joined(rows.numbers.shape(), rows.rowShape), "its updates do not fit its indices");
  if (count == 0) return node.setOutput(x);
  const Value table = reshape(x, {1, rows.rowCount, rowSize});
  const Value updates = reshape(node.input(2), {1, count, rowSize});
  if (node.choice("reduction") == 0)
    return node.setOutput(reshape(scatterOver(table, updates, rows.numbers), x.shape()));
  const ScalarOp op = node.chooses("reduction", "mul")   ? ScalarOp::Multiply
                      : node.chooses("reduction", "min") ? ScalarOp::Min
                      : node.chooses("reduction", "max") ? ScalarOp::Max
                                                         : ScalarOp::Add;
  const Value combined = node.chooses("reduction", "mean")
                             ? scatterMean(table, updates, rows.numbers)
                             : map(op, table, scatter(op, updates, rows.numbers, rows.rowCount));
  node.setOutput(reshape(combined, x.shape()));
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
  const int64_t axis = node.integer("axis", -1);
  const Ints k = node.intsFrom(1, "k");
  require(k.size() == 1, "its k must be a single number");
  const ScalarOp op = node.flag("largest", true) ? ScalarOp::Max : ScalarOp::Min;
  const Value positions = topPositions(op, node.input(0), axis, k[0]);
  node.setOutput(gatherAlong(node.input(0), positions, axis));
  node.setOutput(1, positions);
}

void ReverseSequence(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t timeAxis = node.integer("time_axis", 0);
  require(timeAxis + node.integer("batch_axis", 1) == 1 && (timeAxis == 0 || timeAxis == 1) && x.rank() >= 2,
          "its time and batch axes must be the first two");
  const int64_t length = x.size(timeAxis);
  const Value given =
      checkedRange(node.input(1), 0, length + 1, 0, text("Sequence lengths must be from 0 to ", length));
  const Value lengths = withAxis(reshape(given, {x.size(1 - timeAxis)}), timeAxis);
  const Value time = iota(node.builder(), DType::Int64, length, timeAxis, 2);
  const Value sources = select(less(time, lengths), lengths - 1 - time, time);
  node.setOutput(gather(mergeAxes(x, 0), flatPositions(sublist(x.shape(), 0, 2), sources, timeAxis), 0));
}

void TensorScatter(const NodeContext& node) {
  const int64_t axis = node.integer("axis", -2);
  const Value cache = moveAxis(node.input(0), axis, 1);
  const Value updates = moveAxis(node.input(1), axis, 1);
  const int64_t batch = cache.size(0);
  const int64_t length = cache.size(1);
  require(updates.size(0) == batch && withoutAxes(updates.shape(), {1}) == withoutAxes(cache.shape(), {1}),
          "its update does not fit its cache");
  Value positions = broadcast(iota(node.builder(), DType::Int64, updates.size(1)), {batch, updates.size(1)});
  if (node.hasInput(2)) positions = positions + reshape(node.input(2), {batch, 1});
  if (node.chooses("mode", "circular")) positions = map(ScalarOp::Remainder, positions, static_cast<double>(length));
  positions = checkedRange(positions, 0, length, 0, text("A cache must be written at positions below ", length));
  const int64_t inner = elementCount(cache.shape(), 2, cache.rank());
  const Value written =
      scatterOver(reshape(cache, {1, batch * length, inner}), reshape(updates, {1, positions.size(), inner}),
                  flatPositions({batch, length}, positions, 1));
  node.setOutput(moveAxis(reshape(written, cache.shape()), 1, axis));
}

}  // namespace

Value checkedAgainst(const NodeContext& node, size_t input, Value indices, int64_t size) {
  return checkedIndices(indices, size,
                        text("The indices '", node.node().input(input), "' of the ", node.node().describe()));
}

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
      {"Gather", Gather, "data (indices)", "axis"},
      {"GatherElements", GatherElements, "data (indices)", "axis"},
      {"GatherND", GatherND, "data (indices)", "batch_dims"},
      {"OneHot", OneHot, "(indices) (depth) (values)", "axis"},
      {"ReverseSequence", ReverseSequence, "input (sequence_lens)", "batch_axis time_axis"},
      {"Scatter", ScatterElements, "data (indices) updates", "axis"},
      {"ScatterElements", ScatterElements, "data (indices) updates", "axis reduction=none|add|mul|min|max|mean"},
      {"ScatterND", ScatterND, "data (indices) updates", "reduction=none|add|mul|min|max|mean"},
      {"TensorScatter", TensorScatter, "past_cache update (write_indices)", "axis mode=linear|circular"},
      {"TopK", TopK, "X (K) -> Values Indices", "axis k largest sorted"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
