// Adds nodes to a graph, sharing equal ones and folding small constants. ir/ops.h is the vocabulary.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "ir/graph.h"

namespace gradlet::ir {

class Builder;

/// A handle on a node. It is empty by default, which stands for an absent optional value.
/// It is one pointer, which WebAssembly passes in a register. Two words would go through memory at every call.
class Value {
 public:
  Value() = default;
  Value(Builder* builder, NodeId id);

  explicit operator bool() const { return place_ != nullptr; }
  bool operator==(const Value&) const = default;

  /// Fails for an empty value: an optional input that a lowering took for granted.
  Builder& builder() const;
  NodeId id() const { return place_ == nullptr ? -1 : place_->id; }
  const Node& node() const;
  Value input(size_t index) const;

  Op op() const { return node().op; }
  DType type() const { return node().type; }
  const Shape& shape() const { return node().shape; }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t size() const { return elementCount(shape()); }
  /// A negative axis counts from the end.
  int64_t size(int64_t axis) const { return shape()[normalizeAxis(axis, rank())]; }

 private:
  friend class Builder;
  struct Place {
    Builder* builder;
    NodeId id;
  };

  const Place* place_ = nullptr;
};

using Values = std::vector<Value>;

/// Computes the last node of a graph. It is injected so that folding reuses the real kernels.
using Evaluator = std::function<Tensor(Graph)>;

/// From which size on work is done in blocks, so that the whole of a large value is never in memory.
struct Blocking {
  /// The queries in a block of attention.
  int64_t queries = 128;
  /// The logits that a cross-entropy takes whole.
  int64_t logits = 1 << 22;
  /// Attention is one kernel where it can be, which goes by blocks itself.
  bool fusesAttention = false;
};

constexpr Blocking kNoBlocking{kMaxElements, kMaxElements};

class Builder {
 public:
  explicit Builder(Evaluator evaluator) : evaluator_(std::move(evaluator)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  /// Inputs take slots 0, 1, 2, ... in the order made.
  Value input(DType type, Shape shape);
  Value constant(Tensor value);
  /// The numbers from 0 to count - 1. They are made once, so that work on them is seen to be the same work.
  const Tensor& counting(DType type, int64_t count);
  Value scalar(DType type, double value) { return constant(Tensor::scalar(type, value)); }
  Value add(Node node);
  void assign(Value target, Value value);
  /// See Assignment::rows. Only the CPU can do it.
  void assignRows(Value target, Value rows, Value value) {
    graph_.assignments.push_back({target.id(), value.id(), rows.id()});
  }
  void requireCheck(Value check);

  /// The elements of `value` now, for a lowering that cannot go on without them.
  Tensor demand(Value value);

  /// Stamped on the nodes added from here on.
  int32_t origin() const { return origin_; }
  void setOrigin(int32_t origin) { origin_ = origin; }

  /// A GPU has far more arithmetic for each byte that it moves, and shares out a long sum by itself.
  bool isForGpu() const { return isForGpu_; }
  void aimAtGpu() { isForGpu_ = blocking_.fusesAttention = true; }

  Blocking& blocking() { return blocking_; }
  /// The nodes that are added between these two calls form a block. What passes between them is not kept for readers
  /// outside it, such as gradients, but computed again. Only the results of reductions are kept.
  NodeId beginBlock() const { return static_cast<NodeId>(graph_.nodes.size()); }
  void endBlock(NodeId first);

  const Graph& graph() const { return graph_; }

 private:
  Value intern(Node node);
  Graph ancestorsOf(NodeId root) const;

  friend class Value;

  Evaluator evaluator_;
  Graph graph_;
  /// By node.
  std::vector<std::unique_ptr<Value::Place>> places_;
  Blocking blocking_;
  bool isForGpu_ = false;
  std::unordered_multimap<uint64_t, NodeId> nodesByHash_;
  std::unordered_map<NodeId, Tensor> demanded_;
  std::vector<Tensor> countings_;
  int32_t origin_ = -1;
  int64_t requests_ = 0;
  double work_ = 0;
};

}  // namespace gradlet::ir
