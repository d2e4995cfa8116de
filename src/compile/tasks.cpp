#include "compile/tasks.h"

#include <algorithm>
#include <utility>

namespace gradlet::compile {
namespace {

using ir::Node;
using ir::Op;

std::vector<bool> findLiveNodes(const ir::Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const ir::Assignment& assignment : graph.assignments) live[assignment.target] = live[assignment.value] = true;
  for (const ir::NodeId check : graph.requiredChecks) live[check] = true;
  for (size_t id = live.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const ir::NodeId input : operandsOf(graph.nodes[id])) live[input] = true;
  }
  return live;
}

/// Whether four neighbours along the walk are, as a rule, neighbours in memory.
bool startsWithRun(const Walk& walk) { return !walk.empty() && walk.back().stride == 1 && walk.back().size >= 4; }

class TaskMaker {
 public:
  explicit TaskMaker(const ir::Graph& graph) : graph_(graph), layouts_(graph.nodes.size()) {}

  TaskList run() {
    const std::vector<bool> live = findLiveNodes(graph_);
    for (size_t id = 0; id < live.size(); ++id) {
      if (live[id]) layouts_[id] = layoutOf(graph_.nodes[id]);
    }
    // The targets come first, because copying an input changes its layout to that of the copy.
    for (const ir::Assignment& assignment : graph_.assignments)
      list_.results.push_back({.target = layouts_[assignment.target].task});
    for (size_t i = 0; i < list_.results.size(); ++i) {
      const ir::NodeId id = graph_.assignments[i].value;
      const bool needsCopy = !list_.isWhole(layouts_[id]) || list_.tasks[layouts_[id].task].isSource();
      list_.results[i].value = needsCopy ? copyOf(id).task : layouts_[id].task;
    }
    return std::move(list_);
  }

 private:
  Layout layoutOf(const Node& node) {
    if (node.inputs.empty()) return addTask(node, {});
    const ir::NodeId first = node.inputs[0];
    switch (node.op) {
      case Op::StopGradient:
      case Op::Composite: return layouts_[first];
      case Op::Transpose: return layouts_[first].transposed(node.attributes[0]);
      case Op::Broadcast: return layouts_[first].broadcast(node.shape);
      case Op::Slice: return plain(first).sliced(node.attributes[0], node.attributes[1], node.shape);
      case Op::Window: return plain(first).windowed(node.attributes[0], node.attributes[1], node.shape);
      case Op::Reshape: {
        const std::optional<Layout> reshaped = layouts_[first].reshaped(node.shape);
        return reshaped ? *reshaped : Layout::dense(copyOf(first).task, node.shape);
      }
      case Op::Check: {
        Layout checked = dense(first);
        addTask(node, {checked});
        list_.tasks.back().count = 0;
        return checked;
      }
      case Op::Reduce: return addReduction(node);
      case Op::MatMul: return addProduct(node);
      default: {
        const bool takesStrides = node.op == Op::Map || node.op == Op::Assemble;
        std::vector<Layout> operands;
        operands.reserve(node.inputs.size());
        for (const ir::NodeId input : node.inputs) operands.push_back(takesStrides ? layouts_[input] : dense(input));
        return addTask(node, std::move(operands));
      }
    }
  }

  Layout addTask(const Node& node, std::vector<Layout> operands) {
    list_.tasks.push_back({.op = node.op,
                           .scalarOp = node.scalarOp,
                           .type = node.type,
                           .count = static_cast<Index>(elementCount(node.shape)),
                           .operands = std::move(operands),
                           .node = &node});
    return Layout::dense(static_cast<TaskId>(list_.tasks.size()) - 1, node.shape);
  }

  /// Later readers of the node use the copy too.
  Layout copyOf(ir::NodeId id) {
    layouts_[id] = addTask(graph_.nodes[id], {layouts_[id]});
    list_.tasks.back().op = Op::Map;
    list_.tasks.back().scalarOp = ScalarOp::Copy;
    return layouts_[id];
  }

  Layout dense(ir::NodeId id) { return layouts_[id].isDense() ? layouts_[id] : copyOf(id); }
  Layout plain(ir::NodeId id) { return layouts_[id].isPlain() ? layouts_[id] : copyOf(id); }

  /// The kernel reduces one run of neighbouring axes, so the runs go one after another, innermost first.
  Layout addReduction(const Node& node) {
    Layout operand = layouts_[node.inputs[0]];
    Shape shape = graph_.nodes[node.inputs[0]].shape;
    for (int64_t axis = std::ssize(shape); shape != node.shape;) {
      while (shape[axis - 1] == node.shape[axis - 1]) --axis;
      const int64_t inner = elementCount(shape, axis, std::ssize(shape));
      int64_t length = 1;
      while (axis > 0 && node.shape[axis - 1] == 1) length *= std::exchange(shape[--axis], 1);
      operand = addReductionRun(node, operand, elementCount(shape, 0, axis), length, inner);
    }
    return Layout::dense(operand.task, node.shape);
  }

  /// A few long sums go in two stages: threads can share the first, and rounding errors stay small.
  /// The split depends on the shape alone, so results do not depend on the number of threads.
  Layout addReductionRun(const Node& node, Layout operand, int64_t outer, int64_t length, int64_t inner) {
    const bool isWorthSplitting = outer < 8 && length >= 256 && length * inner >= 32768;
    const int64_t parts = isWorthSplitting ? largestDivisor(length, 32) : 1;
    const auto addStage = [&](int64_t stageOuter, int64_t stageLength) {
      const TaskId id = addTask(node, {operand}).task;
      list_.tasks[id].count = static_cast<Index>(stageOuter * inner);
      list_.tasks[id].length = static_cast<Index>(stageLength);
      list_.tasks[id].inner = static_cast<Index>(inner);
      operand = Layout::dense(id, {stageOuter * inner});
    };
    addStage(outer * parts, length / parts);
    if (parts > 1) addStage(outer, parts);
    return operand;
  }

  Layout addProduct(const Node& node) {
    std::vector<Layout> operands;
    for (size_t side = 0; side < 2; ++side) {
      const Layout& layout = layouts_[node.inputs[side]];
      const Shape& other = graph_.nodes[node.inputs[1 - side]].shape;
      const size_t rank = other.size();
      // An operand is packed again for every few hundred lines of the other one. If it is scattered and small,
      // as convolution filters are, one copy makes all that packing fast.
      const bool isScattered = !startsWithRun(layout.walk(rank - 2, rank - 1)) &&
                               !startsWithRun(layout.walk(rank - 1, rank)) && !startsWithRun(layout.walk(0, rank - 2));
      const bool isRepacked = other[side == 0 ? rank - 1 : rank - 2] > 512 &&
                              plan::lengthOf(layout.walk()) <= list_.tasks[layout.task].count;
      operands.push_back(isScattered && isRepacked ? dense(node.inputs[side]) : layout);
    }
    return addTask(node, std::move(operands));
  }

  const ir::Graph& graph_;
  std::vector<Layout> layouts_;
  TaskList list_;
};

}  // namespace

TaskList makeTasks(const ir::Graph& graph) { return TaskMaker(graph).run(); }

}  // namespace gradlet::compile
