#include "ir/builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "ir/decoding.h"
#include "ir/ops.h"

namespace gradlet::ir {
namespace {

/// Shape arithmetic is far below this. Larger constants are cheaper left to fusion than stored per plan.
constexpr int64_t kLargestFolded = 1024;
/// Constants up to this size are equal if their bytes are; larger ones only if they share memory.
constexpr size_t kLargestComparedBytes = 64;

Bytes comparedBytes(const Tensor& constant) {
  return constant.byteSize() <= kLargestComparedBytes ? Bytes(constant.data(), constant.byteSize()) : Bytes();
}

uint64_t hashOf(const Node& node) {
  uint64_t hash = static_cast<uint64_t>(node.op) << 8 | static_cast<uint64_t>(node.scalarOp);
  const auto mix = [&](uint64_t value) { hash = scrambleKey(hash ^ value); };
  for (const int64_t size : node.shape) mix(size);
  for (const NodeId input : node.inputs) mix(input);
  for (const int64_t number : {int64_t{node.slot}, int64_t{node.use}, node.bounds.high}) mix(number);
  const auto mixAll = [&](const Ints& first, const Ints& second) {
    for (const int64_t number : first) mix(number);
    for (const int64_t number : second) mix(number);
  };
  mixAll(node.order, node.axes);
  mixAll(node.region.starts, node.region.steps);
  for (const Region& piece : node.pieces) mixAll(piece.starts, piece.steps);
  if (node.windows) mixAll(node.windows->strides, node.windows->dilations);
  for (const std::byte byte : comparedBytes(node.constant)) mix(static_cast<uint64_t>(byte));
  if (comparedBytes(node.constant).empty()) mix(reinterpret_cast<uintptr_t>(node.constant.id()));
  return hash;
}

bool haveSameSettings(const Node& a, const Node& b) {
  return a.slot == b.slot && a.order == b.order && a.axes == b.axes && a.region == b.region && a.pieces == b.pieces &&
         (a.windows && b.windows ? *a.windows == *b.windows : a.windows == b.windows) &&
         a.isRowsFirst == b.isRowsFirst && a.winogradStep == b.winogradStep && a.use == b.use &&
         a.identityBytes == b.identityBytes && a.bounds == b.bounds && a.encoding == b.encoding;
}

bool computesTheSame(const Node& a, const Node& b) {
  if (a.op != b.op || a.scalarOp != b.scalarOp || a.composite != b.composite || a.type != b.type ||
      a.shape != b.shape || a.inputs != b.inputs || !haveSameSettings(a, b)) {
    return false;
  }
  if (a.constant.byteSize() > kLargestComparedBytes) return a.constant.id() == b.constant.id();
  return std::ranges::equal(comparedBytes(a.constant), comparedBytes(b.constant));
}

/// Roughly. Views cost nothing, so a small file can describe years of work on little memory.
double workOf(const Node& node, const Graph& graph) {
  if (node.op < Op::Map || node.op > Op::Check) return 0;
  const Shape& first = graph.nodes[node.inputs[0]].shape;
  const auto size = static_cast<double>(elementCount(node.shape));
  if (node.op == Op::MatMul) return 2 * size * static_cast<double>(first.back());
  if (node.op == Op::Attention) return 4 * size * static_cast<double>(graph.nodes[node.inputs[3]].shape.back());
  if (node.op == Op::MaxPool) return size * static_cast<double>(elementCount(node.windows->kernel));
  return std::max(size, static_cast<double>(elementCount(first)));
}

}  // namespace

Value::Value(Builder* builder, NodeId id) : place_(builder->places_[id].get()) {}

Value Value::input(size_t index) const { return {&builder(), node().inputs[index]}; }

Builder& Value::builder() const {
  if (place_ == nullptr) fail(ErrorCode::InvalidGraph, "an input that it needs is missing");
  return *place_->builder;
}

const Node& Value::node() const { return builder().graph().nodes[place_->id]; }

Value Builder::input(DType type, Shape shape) {
  elementCount(shape);
  return intern({.op = Op::Input, .type = type, .shape = std::move(shape), .slot = graph_.slotCount++});
}

Value Builder::constant(Tensor value) {
  // A lone narrow element of a file lacks the sign bits that kernels expect in the rest of its byte.
  if (value.size() == 1 && bitsOf(value.type()) < 8)
    value = Tensor::scalar(value.type(), value.number(0)).reshaped(value.shape());
  if (value.isPacked()) return cast(unpack(constant(value.asBytes()), value.type(), value.shape()), value.type());
  Node node{.op = Op::Constant, .type = value.type(), .shape = value.shape(), .isConstant = true};
  node.constant = std::move(value);
  return intern(std::move(node));
}

const Tensor& Builder::counting(DType type, int64_t count) {
  for (const Tensor& numbers : countings_) {
    if (numbers.type() == type && numbers.size() == count) return numbers;
  }
  Tensor numbers(type, {count});
  for (int64_t i = 0; i < count; ++i) numbers.setNumber(i, static_cast<double>(i));
  return countings_.emplace_back(std::move(numbers));
}

Value Builder::add(Node node) {
  const int64_t size = elementCount(node.shape);
  if (size == 0) return constant(Tensor(node.type, std::move(node.shape)));
  // What stands behind a StopGradient may be a variable to differentiate by, so it never folds.
  node.isConstant = node.op != Op::StopGradient &&
                    std::ranges::all_of(node.inputs, [&](NodeId id) { return graph_.nodes[id].isConstant; });
  // Broadcasts stay as they are, so that maps can still see that an operand is uniform.
  const bool folds = node.isConstant && size <= kLargestFolded && node.op != Op::Broadcast;
  const Value value = intern(std::move(node));
  return folds ? constant(demand(value)) : value;
}

void Builder::assign(Value target, Value value) {
  require(target.op() == Op::Input, "only a graph input can be updated in place");
  require(target.type() == value.type() && target.shape() == value.shape(), "cannot store ", value.type(),
          value.shape(), " in ", target.type(), target.shape());
  if (target == value || value.size() == 0) return;
  graph_.assignments.push_back({target.id(), value.id()});
}

void Builder::requireCheck(Value check) { graph_.requiredChecks.push_back(check.id()); }

void Builder::endBlock(NodeId first) {
  for (size_t id = first; id < graph_.nodes.size(); ++id) graph_.nodes[id].block = first;
}

Tensor Builder::demand(Value value) {
  if (value.op() == Op::Constant) return value.node().constant;
  if (!demanded_.contains(value.id())) demanded_.emplace(value.id(), evaluator_(ancestorsOf(value.id())));
  return demanded_[value.id()];
}

Value Builder::intern(Node node) {
  // Shared nodes count too, or a loop that only repeats itself would never end.
  constexpr int64_t kRequestsPerNode = 8;
  require(++requests_ <= kRequestsPerNode * limits().operations && std::ssize(graph_.nodes) < limits().operations,
          "the graph unrolls to more than ", limits().operations, " operations");
  const uint64_t hash = hashOf(node);
  for (auto [entry, end] = nodesByHash_.equal_range(hash); entry != end; ++entry) {
    if (computesTheSame(graph_.nodes[entry->second], node)) return {this, entry->second};
  }
  const auto id = static_cast<NodeId>(graph_.nodes.size());
  work_ += workOf(node, graph_);
  require(work_ <= limits().work, "one run would take more than ", limits().work, " arithmetic operations");
  node.origin = origin_;
  if (node.layoutSource < 0) node.layoutSource = id;
  places_.push_back(std::make_unique<Value::Place>(Value::Place{this, id}));
  graph_.nodes.push_back(std::move(node));
  nodesByHash_.emplace(hash, id);
  return {this, id};
}

Graph Builder::ancestorsOf(NodeId root) const {
  // Visits only the ancestors, so that folding stays linear in the size of the whole graph.
  std::unordered_map<NodeId, NodeId> renumbered{{root, 0}};
  std::vector<NodeId> members{root};
  for (size_t i = 0; i < members.size(); ++i) {
    if (demanded_.contains(members[i])) continue;
    for (const NodeId input : operandsOf(graph_.nodes[members[i]])) {
      if (renumbered.emplace(input, 0).second) members.push_back(input);
    }
  }
  std::ranges::sort(members);

  Graph part{.slotCount = graph_.slotCount};
  for (const NodeId id : members) {
    renumbered[id] = static_cast<NodeId>(part.nodes.size());
    Node& node = part.nodes.emplace_back(graph_.nodes[id]);
    if (const auto known = demanded_.find(id); known != demanded_.end())
      node = {.type = node.type, .shape = node.shape, .constant = known->second, .isConstant = true};
    node.inputs.resize(operandsOf(node).size());
    for (NodeId& input : node.inputs) input = renumbered[input];
  }
  return part;
}

}  // namespace gradlet::ir
