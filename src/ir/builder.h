// Adds nodes to a graph, sharing equal ones and folding small constants. ir/ops.h is the vocabulary.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/graph.h"

namespace gradlet::ir {

class Builder;

/// A handle on a node. It is empty by default, which stands for an absent optional value.
class Value {
 public:
  Value() = default;
  Value(Builder* builder, NodeId id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  bool operator==(const Value&) const = default;

  /// Fails for an empty value: an optional input that a lowering took for granted.
  Builder& builder() const;
  NodeId id() const { return id_; }
  const Node& node() const;
  Value input(size_t index) const { return {builder_, node().inputs[index]}; }

  Op op() const { return node().op; }
  DType type() const { return node().type; }
  const Shape& shape() const { return node().shape; }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t size() const { return elementCount(shape()); }
  /// A negative axis counts from the end.
  int64_t size(int64_t axis) const { return shape()[normalizeAxis(axis, rank())]; }

 private:
  Builder* builder_ = nullptr;
  NodeId id_ = -1;
};

using Values = std::vector<Value>;

/// Computes the last node of a graph. It is injected so that folding reuses the real kernels.
using Evaluator = std::function<Tensor(Graph)>;

class Builder {
 public:
  explicit Builder(Evaluator evaluator) : evaluator_(std::move(evaluator)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  /// Inputs take slots 0, 1, 2, ... in the order made.
  Value input(DType type, Shape shape);
  Value constant(Tensor value);
  Value scalar(DType type, double value) { return constant(Tensor::scalar(type, value)); }
  Value add(Node node);
  void assign(Value target, Value value);
  void requireCheck(Value check);

  /// The elements of `value` now, for a lowering that cannot go on without them.
  Tensor demand(Value value);

  /// Stamped on the nodes added from here on.
  int32_t origin() const { return origin_; }
  void setOrigin(int32_t origin) { origin_ = origin; }

  const Graph& graph() const { return graph_; }

 private:
  Value intern(Node node);
  Graph ancestorsOf(NodeId root) const;

  Evaluator evaluator_;
  Graph graph_;
  std::unordered_multimap<uint64_t, NodeId> nodesByHash_;
  std::unordered_map<NodeId, Tensor> demanded_;
  int32_t origin_ = -1;
  int64_t requests_ = 0;
  double work_ = 0;
};

}  // namespace gradlet::ir
