#include "lower/lowering.h"

#include "base/error.h"
#include "format/node_order.h"
#include "lower/operator.h"

namespace gradlet::lower {

void requireSupported(const onnx::Model& model, std::span<const std::string> targets, std::string_view role) {
  std::map<std::string, std::vector<std::string>> unsupported;
  bool usesDefaultDomain = false;
  for (const onnx::Node* node : onnx::ancestryOf(model, targets).nodes) {
    usesDefaultDomain = usesDefaultDomain || node->domain.empty();
    if (findOperator(*node) != nullptr) continue;
    const std::string name = node->domain.empty() ? node->opType : text(node->domain, ".", node->opType);
    unsupported[name].push_back(node->name.empty() ? node->outputs[0] : node->name);
  }
  if (!unsupported.empty()) {
    std::string list;
    for (const auto& [name, nodes] : unsupported) list += text("\n  ", name, " (at ", quotedList(nodes, 5), ")");
    fail(ErrorCode::NotImplemented, "The ", role, " uses operators that are not supported:", list);
  }
  const int64_t opset = model.opsetVersion("");
  if (usesDefaultDomain && (opset < kOldestOpset || opset > kNewestOpset)) {
    fail(ErrorCode::NotImplemented, "The ", role, " uses ONNX opset ", opset, ", and opsets ", kOldestOpset, " to ",
         kNewestOpset, " are supported. Export it again with one of those.");
  }
}

Lowering::Lowering(const onnx::Model& model, ir::Builder& builder, Settings settings)
    : model_(model), builder_(builder), settings_(settings) {
  for (const onnx::Initializer& initializer : model.initializers) initializers_[initializer.name] = &initializer.value;
}

void Lowering::defineSequence(std::string_view name, ir::Values values) { values_[name] = std::move(values); }

ir::Values Lowering::run(std::span<const std::string> targets) {
  for (const onnx::Node* node : onnx::ancestryOf(model_, targets).nodes) {
    builder_.setOrigin(static_cast<int32_t>(node - model_.nodes.data()));
    NodeContext context(*this, *node);
    try {
      const Operator* found = findOperator(*node);
      if (found == nullptr) fail(ErrorCode::NotImplemented, "its operator is not supported");
      found->lower(context);
    } catch (const Error& error) {
      fail(error.code(), "Cannot run the ", node->describe(), " (opset ", context.opset(), ", inputs ",
           context.describeInputs(), "): ", error.what());
    }
    for (const std::string& output : node->outputs) producers_[output] = node;
  }
  builder_.setOrigin(-1);

  ir::Values results;
  for (const std::string& target : targets) results.push_back(value(target));
  return results;
}

ir::Value Lowering::value(const std::string& name) {
  const ir::Values& values = sequence(name);
  require(values.size() == 1, "'", name, "' is a sequence, where a tensor is needed");
  return values[0];
}

const ir::Values& Lowering::sequence(const std::string& name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  const auto initializer = initializers_.find(name);
  if (initializer == initializers_.end()) fail(ErrorCode::InvalidGraph, "the value '", name, "' is not available");
  return values_[initializer->first] = {builder_.constant(*initializer->second)};
}

ir::Value Lowering::latestStatistic(ir::Value statistic) const {
  const auto found = statistics_.find(statistic.id());
  return found == statistics_.end() ? statistic : found->second;
}

ir::Values Lowering::storeStatistics(ir::Value loss) const {
  ir::Values stored;
  for (const auto& [id, updated] : statistics_) {
    const ir::Value statistic(&builder_, id);
    if (statistic.op() != ir::Op::Input) continue;  // a constant of the graph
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
