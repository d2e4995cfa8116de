#include "runtime/axes.h"

#include <algorithm>

namespace gradlet {
namespace {

using ir::Op;

constexpr LogicalAxis kMixed{.size = 1};

int64_t strideOf(const Shape& shape, int64_t axis) { return elementCount(shape, axis + 1, std::ssize(shape)); }

LogicalAxis wholeAxis(const Shape& shape, int64_t axis) { return {shape[axis], strideOf(shape, axis)}; }

bool isConvolution(const ir::Node& node) {
  return node.composite == ir::Composite::Convolution || node.composite == ir::Composite::TransposedConvolution;
}

/// The axis of the node's result that `axis` of its input number `input` becomes, or -1.
int64_t axisInResult(const ir::Node& node, size_t input, int64_t axis) {
  const int64_t last = std::ssize(node.shape) - 1;
  const auto sameIf = [&](bool condition) { return condition ? axis : -1; };
  switch (node.op) {
    case Op::Transpose: return std::ranges::find(node.order, axis) - node.order.begin();
    case Op::Slice: return sameIf(node.region.steps[axis] == 1);
    case Op::Broadcast:
    case Op::Reduce:
    case Op::Assemble: return axis;
    case Op::Gather: return input == 1 ? 1 : sameIf(axis != 1);
    case Op::Scatter: return sameIf(input == 0 && axis != 1);
    case Op::MatMul: return sameIf(!node.isRowsFirst && axis != last - static_cast<int64_t>(input));
    case Op::TopK: return sameIf(axis == 0);
    case Op::MaxPool: return sameIf(axis == 0 || axis == last);
    case Op::Window: return axis == last / 2 + 1 ? last : sameIf(axis == 0);
    case Op::Composite: return sameIf(input == 1 && axis == 0);
    default: return -1;
  }
}

/// `mayResize` lets the axis be cut, or joined with others of its kind, as channels are.
LogicalAxis follow(const ir::Node& node, size_t input, const Shape& shape, LogicalAxis tracked, bool mayResize) {
  const bool keepsPositions = node.op == Op::Reshape || node.op == Op::Map || node.op >= Op::Check;
  if (tracked.isMixed() || (keepsPositions && !isConvolution(node))) return tracked;
  const int64_t from = tracked.axisIn(shape);
  const int64_t to = from < 0 ? -1 : axisInResult(node, input, from);
  if (to < 0) return kMixed;
  if (node.shape[to] == shape[from])
    return {tracked.size, tracked.stride / strideOf(shape, from) * strideOf(node.shape, to)};
  return mayResize && (node.op == Op::Slice || node.op == Op::Assemble) ? wholeAxis(node.shape, to) : kMixed;
}

/// The axis of the features that the node makes, or -1 if it is no layer.
int64_t newFeatureAxis(const ir::Graph& graph, const ir::Node& node) {
  const auto isWeight = [&](size_t input) { return graph.nodes[node.inputs[input]].isConstant; };
  if (isConvolution(node)) return node.order[1];
  if (node.op == Op::Gather && isWeight(0) && node.shape[2] > 1) return 2;
  if (node.op != Op::MatMul || node.isRowsFirst || !(isWeight(0) || isWeight(1))) return -1;
  return std::ssize(node.shape) - (isWeight(1) ? 1 : 2);
}

}  // namespace

bool LogicalAxis::liesIn(const Shape& shape, int64_t axis) const {
  const int64_t inner = strideOf(shape, axis);
  return stride > 0 && inner > 0 && stride % inner == 0 && inner * shape[axis] % (stride * size) == 0;
}

int64_t LogicalAxis::axisIn(const Shape& shape) const {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (liesIn(shape, axis)) return axis;
  }
  return -1;
}

void AxisTracker::mark(ir::Value input, int64_t axis) {
  of(input);
  byNode_[input.id()] = wholeAxis(input.shape(), axis);
}

LogicalAxis AxisTracker::of(ir::Value value) {
  const ir::Graph& graph = value.builder().graph();
  while (std::ssize(byNode_) <= value.id()) byNode_.push_back(derive(graph, graph.nodes[byNode_.size()]));
  return byNode_[value.id()];
}

LogicalAxis AxisTracker::derive(const ir::Graph& graph, const ir::Node& node) const {
  if (node.isConstant) return {};
  const bool isBatch = kind_ == Kind::Batch;
  if (const int64_t axis = isBatch ? -1 : newFeatureAxis(graph, node); axis >= 0) return wholeAxis(node.shape, axis);
  if (kind_ == Kind::Classes && node.composite == ir::Composite::Softmax && node.axes.size() == 1)
    return wholeAxis(node.shape, node.order[node.axes[0]]);
  LogicalAxis result;
  // A convolution's arguments say more than the primitives that compute it.
  const size_t count = isConvolution(node) ? node.inputs.size() : operandsOf(node).size();
  for (size_t i = isConvolution(node) ? 1 : 0; i < count; ++i) {
    const ir::NodeId input = node.inputs[i];
    if (!byNode_[input].exists()) continue;
    const LogicalAxis followed = follow(node, i, graph.nodes[input].shape, byNode_[input], !isBatch);
    if (isBatch && result.exists() && result != followed) return kMixed;
    if (result.stride == 0) result = followed;
  }
  return result;
}

}  // namespace gradlet
