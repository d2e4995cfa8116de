#include "training/row_gradients.h"

#include <algorithm>
#include <bit>

#include "ir/ops.h"

namespace gradlet {
namespace {

/// Sorting a row's index costs about as much as a pass over this many rows.
constexpr int64_t kLeastRowsForEach = 8;

/// Adds the lookups whose gradients sum to `gradient`. It returns false if anything else does.
bool findLookups(ir::Value gradient, int64_t tableRows, ir::Values& indices, ir::Values& rows) {
  for (ir::Values open{gradient}; !open.empty();) {
    const ir::Value term = open.back();
    open.pop_back();
    const bool isSum = term.node().scalarOp == ScalarOp::Add;
    if (term.op() == ir::Op::Reshape) {
      open.push_back(term.input(0));
    } else if (term.op() == ir::Op::Map && isSum) {
      open.insert(open.end(), {term.input(0), term.input(1)});
    } else if (term.op() == ir::Op::Scatter && isSum && term.size(0) == 1 && term.size(1) == tableRows) {
      rows.push_back(term.input(0));
      indices.push_back(term.input(1));
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

bool RowGradients::store(Scope& scope, ir::Value gradient) {
  ir::Values indexParts;
  ir::Values rowParts;
  if (gradient.rank() == 0 || !findLookups(gradient, gradient.size(0), indexParts, rowParts)) return false;
  const ir::Value indices = concat(indexParts, 0);
  const int64_t count = indices.size();
  const auto capacity = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
  // The places are counted in float32.
  if (capacity * kLeastRowsForEach > gradient.size(0) || capacity > (1 << 24)) return false;

  const ir::Value order = topPositions(ScalarOp::Min, indices, 0, count);
  const ir::Value sorted = gather(indices, order, 0);
  const ir::Value isRepeat = equal(sorted, padAxis(sorted, 0, 1, -1, -1));
  const ir::Value places = cast(accumulate(ScalarOp::Add, 1 - cast(isRepeat, DType::Float32), 0) - 1, DType::Int64);
  const ir::Value distinct = maximum(scatter(ScalarOp::Max, reshape(sorted, {1, count, 1}), places, capacity), 0);
  const ir::Value sums = scatter(ScalarOp::Add, gather(concat(rowParts, 1), order, 1), places, capacity);
  if (!byCapacity_.contains(capacity))
    byCapacity_.emplace(capacity, Rows{Tensor(DType::Int64, {capacity}), Tensor::deferred(sums.type(), sums.shape())});
  const Rows& kept = byCapacity_.at(capacity);
  scope.builder().assign(scope.state(kept.indices), reshape(distinct, {capacity}));
  scope.builder().assign(scope.state(kept.values), sums);
  return true;
}

void RowGradients::noteRun(const Computation& train) {
  capacity_ = 0;
  for (const auto& [capacity, rows] : byCapacity_) {
    if (train.latestPlanUses(rows.indices)) capacity_ = capacity;
  }
}

ir::Value RowGradients::whole(Scope& scope, const Shape& shape) const {
  return reshape(scatter(ScalarOp::Add, scope.state(latest().values), scope.state(latest().indices), shape[0]), shape);
}

onnx::NameSet lookupTablesOf(const onnx::Model& model) {
  const auto looksUp = [](const onnx::Node& node) { return node.is("Gather") && node.intAttribute("axis", 0) == 0; };
  onnx::NameSet tables;
  for (const onnx::Node& node : model.nodes) {
    if (looksUp(node)) tables.insert(node.input(0));
  }
  for (const onnx::Node& node : model.nodes) {
    if (looksUp(node) || node.is("Shape")) continue;
    for (const std::string_view name : node.reads()) tables.erase(name);
  }
  return tables;
}

}  // namespace gradlet
