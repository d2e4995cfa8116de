#include "compile/tasks.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace gradlet::compile {
namespace {

using ir::Node;
using ir::Op;

/// Whether four neighbours along the walk are, as a rule, neighbours in memory.
bool startsWithRun(const Walk& walk) { return !walk.empty() && walk.back().stride == 1 && walk.back().size >= 4; }

/// Work on constants alone, such as expanding quantized weights, waits until something reads it.
bool isDeferred(const Node& node) { return node.isConstant && !node.inputs.empty() && node.op != Op::Check; }

class TaskMaker {
 public:
  TaskMaker(const ir::Graph& graph, const Options& options)
      : graph_(graph),
        options_(options),
        layouts_(graph.nodes.size()),
        madeAt_(graph.nodes.size(), -1),
        rightUses_(graph.nodes.size()) {}

  TaskList run() {
    const std::vector<bool> live = findLiveNodes(graph_);
    for (size_t id = 0; id < live.size(); ++id) {
      if (live[id] && graph_.nodes[id].op == Op::MatMul) ++rightUses_[graph_.nodes[id].inputs[1]];
    }
    for (size_t id = 0; id < live.size(); ++id) {
      const Node& node = graph_.nodes[id];
      if (!live[id] || isDeferred(node)) continue;
      for (const ir::NodeId input : operandsOf(node)) provide(input, node.op == Op::MatMul);
      layouts_[id] = layoutOf(node);
      if (node.op == Op::MatMul) ++productCount_;
    }
    for (const ir::Assignment& assignment : graph_.assignments) {
      provide(assignment.value, false);
      if (assignment.rows >= 0) provide(assignment.rows, false);
    }
    // The targets come first, because copying an input changes its layout to that of the copy.
    for (const ir::Assignment& assignment : graph_.assignments)
      list_.results.push_back({.target = layouts_[assignment.target].task});
    for (size_t i = 0; i < list_.results.size(); ++i) {
      const ir::Assignment& assignment = graph_.assignments[i];
      list_.results[i].value = ownTaskOf(assignment.value);
      list_.results[i].rows = assignment.rows >= 0 ? ownTaskOf(assignment.rows) : list_.results[i].value;
    }
    dropUnreadDecoding();
    return std::move(list_);
  }

 private:
  /// Does the deferred work behind `root`. For a product that comes long after the last one, as a gradient does,
  /// it is done again: otherwise every expanded weight would be in memory at the end of the forward pass.
  void provide(ir::NodeId root, bool isForProduct) {
    constexpr int32_t kRecentProducts = 4;
    constexpr size_t kMostRepeated = 64;
    if (!isDeferred(graph_.nodes[root])) return;
    std::set<ir::NodeId> needed = findDeferred(root, isForProduct ? productCount_ - kRecentProducts : 0);
    if (needed.size() > kMostRepeated) needed = findDeferred(root, 0);
    for (const ir::NodeId id : needed) {
      layouts_[id] = layoutOf(graph_.nodes[id]);
      madeAt_[id] = productCount_;
    }
    madeAt_[root] = productCount_;
  }

  /// The deferred ancestors that have not been made since that many products.
  std::set<ir::NodeId> findDeferred(ir::NodeId root, int32_t since) const {
    std::set<ir::NodeId> found;
    for (std::vector<ir::NodeId> open{root}; !open.empty();) {
      const ir::NodeId id = open.back();
      open.pop_back();
      const Node& node = graph_.nodes[id];
      if (isDeferred(node) && madeAt_[id] < std::max(since, 0) && found.insert(id).second)
        open.insert(open.end(), operandsOf(node).begin(), operandsOf(node).end());
    }
    return found;
  }

  Layout layoutOf(const Node& node) {
    if (node.inputs.empty()) return addTask(node, {});
    const ir::NodeId first = node.inputs[0];
    switch (node.op) {
      case Op::StopGradient:
      case Op::Composite: return layouts_[first];
      case Op::Transpose: return layouts_[first].transposed(node.order);
      case Op::Broadcast: return layouts_[first].broadcast(node.shape);
      case Op::Slice: return plain(first).sliced(node.region.starts, node.region.steps, node.shape);
      case Op::Window: return plain(first).windowed(node.windows->strides, node.windows->dilations, node.shape);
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
      case Op::Decode: return addDecode(node);
      case Op::Gather: {
        Layout rows = addTask(node, {dense(first), dense(node.inputs[1])});
        readEncoded(0);
        return rows;
      }
      default: {
        if (node.isConstant && widens(node.op, node.scalarOp, node.type, layouts_[first]) &&
            isPermutation(layouts_[first])) {
          // It is converted in the order stored, so that a product can still read it there.
          Layout view = layouts_[first];
          view.task = addTask(node, {Layout::dense(view.task, node.shape)}).task;
          return view;
        }
        const bool takesStrides = node.op == Op::Map || node.op == Op::Assemble || node.op == Op::Attention;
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

  Layout addCopy(const Node& node, Layout from) {
    Layout copy = addTask(node, {std::move(from)});
    list_.tasks.back().op = Op::Map;
    list_.tasks.back().scalarOp = ScalarOp::Copy;
    return copy;
  }

  /// Later readers of the node use the copy too.
  Layout copyOf(ir::NodeId id) { return layouts_[id] = addCopy(graph_.nodes[id], layouts_[id]); }

  TaskId ownTaskOf(ir::NodeId id) {
    const bool needsCopy = !list_.isWhole(layouts_[id]) || list_.tasks[layouts_[id].task].isSource();
    return needsCopy ? copyOf(id).task : layouts_[id].task;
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
    const int64_t parts = isWorthSplitting ? largestDivisor(length, std::min(options_.sumParts, length / 8)) : 1;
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

  /// The right operand of many products, as a recurrent layer's weights are, is packed once for all of them.
  const Layout* sharedPanels(const Node& product) {
    constexpr int32_t kManyUses = 8;
    constexpr int64_t kMostElements = 1 << 22;
    const ir::NodeId id = product.inputs[1];
    const Node& node = graph_.nodes[id];
    const int64_t width = options_.panelColumns;
    // Compact weights are no source here, and stay compact.
    if (rightUses_[id] < kManyUses || width == 0 || !list_.tasks[layouts_[id].task].isSource() ||
        node.shape.size() != 2 || node.shape[1] % width != 0 || elementCount(node.shape) > kMostElements ||
        product.shape[0] <= plan::kFewRows) {
      return nullptr;
    }
    if (!panels_.contains(id)) {
      const std::optional<Layout> split = layouts_[id].reshaped({node.shape[0], node.shape[1] / width, width});
      if (!split) return nullptr;
      const Layout panels = Layout::dense(addCopy(node, split->transposed({1, 0, 2})).task,
                                          {node.shape[1] / width, node.shape[0], width});
      panels_[id] = {.task = panels.task, .axes = {panels.axes[1], panels.transposed({0, 2}).walk()}};
    }
    return &panels_[id];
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
    if (const Layout* panels = sharedPanels(node)) operands[1] = *panels;
    const auto hasRuns = [&](size_t side) {
      const size_t rank = operands[side].axes.size();
      return plan::isRun(operands[side].walk(rank - 2, rank - 1)) || plan::isRun(operands[side].walk(rank - 1, rank));
    };
    Layout result = addTask(node, operands);
    const size_t larger = list_.tasks[operands[0].task].count > list_.tasks[operands[1].task].count ? 0 : 1;
    for (const size_t side : {larger, 1 - larger}) {
      if (hasRuns(side) && readEncoded(side)) break;
    }
    return result;
  }

  /// Whether it is a cast to float32 of a weight or a feed that kernels can decode.
  bool widens(Op op, ScalarOp scalarOp, DType type, const Layout& operand) const {
    const Task& source = list_.tasks[operand.task];
    const bool isCompact = isShortFloat(source.type) || (bitsOf(source.type) == 8 && source.type != DType::Bool);
    return op == Op::Map && scalarOp == ScalarOp::Cast && type == DType::Float32 && source.isSource() && isCompact;
  }

  /// Whether it visits as many elements as its task has, in another order.
  bool isPermutation(const Layout& layout) const {
    return !layout.isDense() && plan::lengthOf(layout.walk()) == list_.tasks[layout.task].count;
  }

  Layout addDecode(const Node& node) {
    std::vector<Layout> operands;
    operands.reserve(node.inputs.size());
    for (const ir::NodeId input : node.inputs)
      operands.push_back(layouts_[input].offset == 0 ? dense(input) : copyOf(input));
    Layout result = addTask(node, std::move(operands));
    list_.tasks.back().encodedOperand = 0;
    list_.tasks.back().encoding = node.encoding;
    return result;
  }

  /// If an operand of the latest task is a weight that was expanded to float32, makes it read the weight itself.
  bool readEncoded(size_t index) {
    Task& reader = list_.tasks.back();
    const Task& expansion = list_.tasks[reader.operands[index].task];
    if (expansion.operands.empty()) return false;
    const Layout& codes = expansion.operands[0];
    const bool isCast = widens(expansion.op, expansion.scalarOp, expansion.type, codes) && codes.isDense();
    if (!isCast && expansion.op != Op::Decode) return false;
    reader.encodedOperand = static_cast<int32_t>(index);
    reader.encoding = isCast ? Encoding{.codeType = list_.tasks[codes.task].type} : expansion.encoding;
    reader.operands[index].task = codes.task;
    reader.operands[index].offset += codes.offset;
    reader.operands.insert(reader.operands.end(), expansion.operands.begin() + 1, expansion.operands.end());
    return true;
  }

  /// Drops the expansions whose readers all read the weight itself.
  void dropUnreadDecoding() {
    std::vector<bool> isRead(list_.tasks.size());
    for (const Result& result : list_.results) isRead[result.value] = isRead[result.rows] = true;
    for (size_t id = list_.tasks.size(); id-- > 0;) {
      Task& task = list_.tasks[id];
      task.isAbsorbed = !isRead[id] && (task.op == Op::Decode || task.scalarOp == ScalarOp::Cast);
      if (task.isAbsorbed) task.operands.clear();
      for (const Layout& operand : task.operands) isRead[operand.task] = true;
    }
  }

  const ir::Graph& graph_;
  const Options& options_;
  std::vector<Layout> layouts_;
  std::vector<int32_t> madeAt_;     // for deferred nodes: the count of products at that time
  std::vector<int32_t> rightUses_;  // how many products have it as their right operand
  std::map<ir::NodeId, Layout> panels_;
  int32_t productCount_ = 0;
  TaskList list_;
};

}  // namespace

std::vector<bool> findLiveNodes(const ir::Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const ir::Assignment& assignment : graph.assignments) {
    live[assignment.target] = live[assignment.value] = true;
    if (assignment.rows >= 0) live[assignment.rows] = true;
  }
  for (const ir::NodeId check : graph.requiredChecks) live[check] = true;
  for (size_t id = live.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const ir::NodeId input : operandsOf(graph.nodes[id])) live[input] = true;
  }
  return live;
}

TaskList makeTasks(const ir::Graph& graph, const Options& options) { return TaskMaker(graph, options).run(); }

}  // namespace gradlet::compile
