// The first pass: drops unused nodes and turns views into layouts, leaving only the work.
#pragma once

#include "compile/layout.h"
#include "compile/options.h"
#include "ir/graph.h"

namespace gradlet::compile {

/// A source, or a kernel that yields one dense buffer.
struct Task {
  ir::Op op;
  ScalarOp scalarOp = ScalarOp::Copy;
  DType type;
  Index count;
  std::vector<Layout> operands;
  /// For the shape and the attributes. Copies and partial reductions borrow the node that they serve.
  const ir::Node* node;
  /// A Reduce sees its operand as [count / inner, length, inner].
  Index length = 1;
  Index inner = 1;
  /// A Decode, MatMul or Gather reads this operand through `encoding`, and has any scales and zero points as its last
  /// operands. That operand's task holds the codes, and its layout counts elements.
  int32_t encodedOperand = -1;
  Encoding encoding;
  /// Its work has become part of another task.
  bool isAbsorbed = false;

  bool isSource() const { return op == ir::Op::Input || op == ir::Op::Constant; }
  uint64_t byteSize() const { return static_cast<uint64_t>(count) * sizeOf(type); }
};

/// The whole of `value`, never a source, must end up in an input slot.
struct Result {
  TaskId value;
  TaskId target;
  /// See ir::Assignment::rows. For a whole result it is `value`, so that passes need not tell the two apart.
  TaskId rows;
};

struct TaskList {
  std::vector<Task> tasks;  // operands first
  std::vector<Result> results;

  /// Whether `layout` visits every element of its task once, in order.
  bool isWhole(const Layout& layout) const {
    return layout.isDense() && plan::lengthOf(layout.walk()) == tasks[layout.task].count;
  }
};

/// By node: whether an assignment or a required check needs it.
std::vector<bool> findLiveNodes(const ir::Graph& graph);

TaskList makeTasks(const ir::Graph& graph, const Options& options);

}  // namespace gradlet::compile
