#include "lower/lowering.h"

#include <bit>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "format/node_order.h"
#include "lower/operator.h"

namespace gradlet::lower {

DType computedType(Precision precision, DType declared) {
  const bool changes = isShortFloat(declared) || (declared == DType::Float64 && precision == Precision::Float32);
  return changes && precision != Precision::AsDeclared ? DType::Float32 : declared;
}

ir::Value Content::asTensor() const {
  require(kind == Kind::Tensor, "expected a tensor, but found ", kind == Kind::Sequence ? "a sequence" : "no value");
  return items[0];
}

const ir::Values& Content::asSequence() const {
  require(kind == Kind::Sequence, "expected a sequence, but found ", kind == Kind::Tensor ? "a tensor" : "no value");
  return items;
}

Lowering::Lowering(const onnx::Model& model, ir::Builder& builder, Settings settings)
    : model_(model), builder_(builder), settings_(settings) {
  for (const onnx::Initializer& initializer : model.initializers) initializers_[initializer.name] = &initializer.value;
}

void Lowering::define(std::string_view name, Content content) {
  // A sequence is copied from node to node, so a loop that keeps adding to one takes quadratic time.
  const int64_t mostItems = 32 * limits().operations;
  definedItemCount_ += std::ssize(content.items);
  require(definedItemCount_ <= mostItems, "the model's nodes pass on more than ", mostItems, " tensors in sequences");
  for (ir::Value& value : content.items) {
    requireRank(value.shape().size());
    value = cast(value, computedType(settings_.precision, value.type()));
  }
  values_[name] = std::move(content);
}

ir::Values Lowering::run(std::span<const std::string> targets, int64_t turn) {
  for (const onnx::Node* node : onnx::ancestryOf(model_, targets).nodes) {
    builder_.setOrigin(static_cast<int32_t>(node - model_.nodes.data()));
    drawsOfNode_ = turn << 12;
    lowerNode(*node);
  }
  builder_.setOrigin(-1);

  ir::Values results;
  for (const std::string& target : targets) results.push_back(value(target));
  return results;
}

void Lowering::requireRoomForCalls(const onnx::Graph& graph, int64_t count) const {
  require(count <= (limits().nodes - innerNodeCount_) / (std::ssize(graph.nodes) + 1),
          "the model's loops unroll to more than ", limits().nodes, " nodes");
}

Contents Lowering::call(const onnx::Graph& graph, const Contents& arguments) {
  requireRoomForCalls(graph, 1);
  innerNodeCount_ += std::ssize(graph.nodes) + 1;
  require(arguments.size() == graph.inputs.size(), "its graph has ", graph.inputs.size(), " inputs, but is given ",
          arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) define(graph.inputs[i].name, arguments[i]);
  const std::vector<std::string> targets = onnx::namesOf(graph.outputs);
  for (const onnx::Node* node : onnx::ancestryOf(graph, targets).nodes) lowerNode(*node);
  Contents results;
  for (const std::string& target : targets) results.push_back(content(target));
  return results;
}

void Lowering::lowerNode(const onnx::Node& node) {
  const NodeContext context(*this, node);
  try {
    if (context.row() == nullptr) fail(ErrorCode::NotImplemented, "its operator is not supported");
    context.row()->lower(context);
  } catch (const Error& error) {
    fail(error.code(), "Cannot run the ", node.describe(), " (opset ", context.opset(), ", inputs ",
         context.describeInputs(), "): ", error.what());
  }
  for (const std::string& output : node.outputs) producers_[output] = &node;
}

ir::Value Lowering::value(const std::string& name) {
  const Content& found = content(name);
  require(found.kind == Content::Kind::Tensor, "'", name, "' is not a tensor");
  return found.items[0];
}

const Content& Lowering::content(const std::string& name) {
  if (!values_.contains(name)) {
    const auto initializer = initializers_.find(name);
    if (initializer == initializers_.end()) fail(ErrorCode::InvalidGraph, "the value '", name, "' is not available");
    define(initializer->first, builder_.constant(*initializer->second));
  }
  return values_.at(name);
}

ir::Value Lowering::nextRandomKey(std::optional<double> seed) {
  const auto draw = static_cast<uint64_t>(drawsOfNode_++) << 32;
  const uint64_t offset = seed ? scrambleKey(std::bit_cast<uint64_t>(*seed)) + draw : builder_.origin() + draw;
  return (seed ? settings_.random.runCount : settings_.random.key) +
         builder_.constant(Tensor::fromInts({static_cast<int64_t>(offset)}).reshaped({}));
}

ir::Value Lowering::latestStatistic(ir::Value statistic) const {
  const auto found = statistics_.find(statistic.id());
  return found == statistics_.end() ? statistic : found->second;
}

ir::Values Lowering::storeStatistics(ir::Value loss, size_t feedCount) const {
  ir::Values stored;
  for (const auto& [id, updated] : statistics_) {
    const ir::Value statistic(&builder_, id);
    if (statistic.op() != ir::Op::Input || std::cmp_less(statistic.node().slot, feedCount)) continue;
    builder_.assign(statistic, select(isFinite(total(loss)), updated, statistic));
    stored.push_back(statistic);
  }
  return stored;
}

const onnx::Node* Lowering::producerOf(std::string_view name) const {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

}  // namespace gradlet::lower
