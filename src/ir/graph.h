// The graph of primitives that every model is lowered to. All shapes in it are concrete.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/scalar_op.h"
#include "base/tensor.h"

namespace gradlet::ir {

using NodeId = int32_t;

enum class Op : uint8_t {
  // Sources.
  Input,     // attributes: {slot}
  Constant,  // see Node::constant

  // Views, which the compiler turns into strides.
  Reshape,
  Transpose,  // attributes: order
  Broadcast,  // the input has the same rank
  Slice,      // attributes: starts, steps
  Window,     // [N, S..., C] to [N, O..., K..., C]; attributes: strides, dilations

  // Kernels.
  Map,          // Node::scalarOp, on inputs of one shape
  Reduce,       // Node::scalarOp is Add, Multiply, Min or Max; keeps the axes; attributes: axes
  Assemble,     // inputs: a scalar filler, then pieces; attributes: starts and steps of each piece
  Gather,       // [outer, size, inner] and int64 [count] to [outer, count, inner]
  Scatter,      // Gather's reverse: reduces rows by Node::scalarOp; attributes: {bytes of the op's identity}
  TopK,         // [rows, size] to the int64 positions [rows, k] of each row's Min or Max elements, best first
  MatMul,       // float32 [B..., M, K] by [B..., K, N]; attributes: {1} for [M, B..., N], else {0}
  Winograd,     // only inside a convolution; attributes: {a WinogradStep, a number that tells uses apart}
  MaxPool,      // float32 [N, S..., C]; attributes: kernel, strides, dilations
  MaxPoolGrad,  // inputs: those of MaxPool, its result and the result's gradient

  // Markers, which yield their first input.
  Check,  // stops the run at a bad value; attributes: {low, high, exempt} for integers
  StopGradient,
  Composite,  // the other inputs are the arguments of Node::composite
};

/// A function that is computed from primitives but has a gradient rule of its own.
enum class Composite : uint8_t { None, Softmax, Normalize, Convolution, TransposedConvolution };

struct Node {
  Op op = Op::Constant;
  ScalarOp scalarOp = ScalarOp::Copy;
  Composite composite = Composite::None;
  DType type = DType::Undefined;
  Shape shape;
  std::vector<NodeId> inputs;
  std::vector<Ints> attributes;
  Tensor constant;
  /// What a Check expects. Two checks that differ only in this are the same check.
  std::string message;

  /// Which node of the source model this came from, for profiles; -1 for none.
  int32_t origin = -1;
  /// No Input is among its ancestors.
  bool isConstant = false;
  /// The ancestor that decided in which order the elements lie in memory.
  NodeId layoutSource = -1;
};

/// After a run, the memory bound to an Input holds `value`. Results and state both leave a graph this way.
struct Assignment {
  NodeId target;
  NodeId value;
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
