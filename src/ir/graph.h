// The graph of primitives that every model is lowered to. All shapes in it are concrete.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/attention.h"
#include "base/encoding.h"
#include "base/scalar_op.h"
#include "base/tensor.h"
#include "base/winograd.h"
#include "ir/windows.h"

namespace gradlet::ir {

using NodeId = int32_t;

/// Node says which of its fields each of these sets.
enum class Op : uint8_t {
  // Sources.
  Input,
  Constant,

  // Views, which the compiler turns into strides.
  Reshape,
  Transpose,
  Broadcast,  // the input has the same rank
  Slice,
  Window,  // [N, S..., C] to [N, O..., K..., C]

  // Kernels.
  Map,          // Node::scalarOp, on inputs of one shape
  Reduce,       // Node::scalarOp is Add, Multiply, Min or Max; keeps the axes
  Assemble,     // inputs: a scalar filler, then pieces
  Decode,       // to float32; inputs: the memory of the codes, then of any scales and zero points
  Gather,       // [outer, size, inner] and int64 [count] to [outer, count, inner]
  Scatter,      // Gather's reverse: reduces rows by Node::scalarOp
  TopK,         // [rows, size] to the int64 positions [rows, k] of each row's Min or Max elements, best first
  MatMul,       // float32 [B..., M, K] by [B..., K, N]
  Winograd,     // only inside a convolution
  Attention,    // only inside its composite; Node::use is an AttentionRole
  MaxPool,      // float32 [N, S..., C]
  MaxPoolGrad,  // inputs: those of MaxPool, its result and the result's gradient

  // Markers, which yield their first input.
  Check,  // stops the run at a bad value
  StopGradient,
  Composite,  // the other inputs are the arguments of Node::composite
};

/// A function that is computed from primitives but has a gradient rule of its own.
enum class Composite : uint8_t {
  None,
  Softmax,
  Normalize,
  Arctangent,
  Convolution,
  TransposedConvolution,
  Attention,
  /// One number for each row. The arguments are that result, then pairs of rows and the result's derivative in them.
  Linearized,
};

/// Where a part lies in a whole: element i of each axis is element starts + i * steps of the whole.
struct Region {
  Ints starts;
  Ints steps;

  bool operator==(const Region&) const = default;
};

/// The integers from `low` up to but not including `high`, and `exempt`.
struct Bounds {
  int64_t low = 0;
  int64_t high = 0;
  int64_t exempt = 0;

  bool operator==(const Bounds&) const = default;
};

struct Node {
  Op op = Op::Constant;
  ScalarOp scalarOp = ScalarOp::Copy;
  Composite composite = Composite::None;
  DType type = DType::Undefined;
  Shape shape;
  std::vector<NodeId> inputs;

  /// Input: which of a run's bindings it stands for.
  int32_t slot = 0;
  /// Constant: its elements.
  Tensor constant;
  /// Transpose: the input's axis for each of the result's. Composite: the transposition that was left outside of it.
  Ints order;
  /// Reduce, and the Softmax and Normalize composites.
  Ints axes;
  /// Slice: where the result lies in the input.
  Region region;
  /// Assemble: where each input after the filler lies in the result.
  std::vector<Region> pieces;
  /// Window, MaxPool, MaxPoolGrad and the convolution composites. It is held apart to keep the other nodes small.
  std::shared_ptr<const Windows> windows;
  /// MatMul: the result is [M, B..., N].
  bool isRowsFirst = false;
  WinogradStep winogradStep = WinogradStep::Input;
  /// Winograd, Attention and StopGradient: tells apart nodes that would otherwise be shared.
  int32_t use = 0;
  /// Scatter: the bytes of the element that `scalarOp` starts from.
  int64_t identityBytes = 0;
  /// Decode: what its inputs hold.
  Encoding encoding;
  /// Check: what integers may be. Floats must be finite.
  Bounds bounds;
  /// What a Check expects. Two checks that differ only in this are the same check.
  std::string message;

  /// Which node of the source model this came from, for profiles; -1 for none.
  int32_t origin = -1;
  /// The same number for the nodes of one block, and 0 outside any. See Builder::endBlock.
  NodeId block = 0;
  /// No Input is among its ancestors.
  bool isConstant = false;
  /// The ancestor that decided in which order the elements lie in memory.
  NodeId layoutSource = -1;
};

/// After a run, the memory bound to an Input holds `value`. Results and state both leave a graph this way.
struct Assignment {
  NodeId target;
  NodeId value;
  /// If there are these int64, `value` is [1, count, width] and replaces only those rows. Of equal ones the first
  /// counts.
  NodeId rows = -1;
};

struct Graph {
  /// A node's inputs come before it. A deque, so that references survive while nodes are added.
  std::deque<Node> nodes;
  std::vector<Assignment> assignments;
  /// Checks that run even if no assignment needs them.
  std::vector<NodeId> requiredChecks;
  int32_t slotCount = 0;
};

/// The inputs that computing `node` reads: a Composite's arguments serve only its gradient.
inline std::span<const NodeId> operandsOf(const Node& node) {
  return std::span(node.inputs).first(node.op == Op::Composite ? 1 : node.inputs.size());
}

}  // namespace gradlet::ir
