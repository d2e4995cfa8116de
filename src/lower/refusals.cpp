#include "lower/refusals.h"

#include <algorithm>

#include "format/node_order.h"
#include "lower/operator.h"

namespace gradlet::lower {
namespace {

/// Throws the reason.
void checkNode(const NodeSettings& node, const onnx::NameSet& unreadable) {
  const std::string_view domain = node.node().domain;
  refuseIf(domain.empty() && (node.opset() < kOldestOpset || node.opset() > kNewestOpset), "the model uses ONNX opset ",
           node.opset(), ", and opsets ", kOldestOpset, " to ", kNewestOpset,
           " are supported. Export it again with one of those");
  for (const std::string& input : node.node().inputs)
    refuseIf(unreadable.contains(input), "the element type of '", input, "' is not supported");
  for (const onnx::Attribute& attribute : node.node().attributes) {
    const std::string_view name = attribute.name;
    refuseIf(name.starts_with("value_string") || !std::ranges::all_of(attribute.tensors, &Tensor::operator bool),
             "the element type of its constant is not supported");
    const bool namesType = name == "to" || name == "dtype" || name == "output_dtype" || name == "output_datatype";
    const int64_t code = namesType ? node.integer(attribute.name.c_str()) : 0;
    if (code == 0) continue;
    const DType type = dtypeFromOnnx(code);
    refuseIf(type == DType::Undefined || type == DType::String, "the element type ", code, " is not supported");
  }
  node.requireKnownParts();
  if (node.row()->check != nullptr) node.row()->check(node);
}

std::string listRefusals(const onnx::Model& model, std::span<const std::string> targets) {
  // Nodes by reason and operator. An opset that is out of range is a reason for every operator at once.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> nodes;
  for (const auto& [node, reason] : findRefusals(model, targets))
    nodes[reason][node->qualifiedType()].push_back(node->label());
  std::string list;
  for (const auto& [reason, byOperator] : nodes) {
    for (const auto& [op, names] : byOperator) list += text("\n  ", op, " (at ", quotedList(names), ")");
    if (!reason.empty()) list += text(": ", reason, ".");
  }
  return list;
}

}  // namespace

std::vector<Refusal> findRefusals(const onnx::Model& model, std::span<const std::string> targets) {
  onnx::NameSet unreadable;
  for (const onnx::Initializer& initializer : model.initializers) {
    if (!initializer.value) unreadable.insert(initializer.name);
  }
  std::vector<const onnx::Node*> nodes;
  for (const onnx::Node* node : onnx::ancestryOf(model, targets).nodes) appendWithInnerNodes(*node, nodes);

  std::vector<Refusal> refusals;
  for (const onnx::Node* node : nodes) {
    const NodeSettings settings(model, *node);
    if (settings.row() == nullptr) {
      refusals.push_back({node, ""});
      continue;
    }
    try {
      checkNode(settings, unreadable);
    } catch (const Error& error) {
      refusals.push_back({node, error.what()});
    }
  }
  return refusals;
}

std::string findRefusal(const onnx::ValueInfo& value) {
  if (isQuantizedFormat(value.type)) return text("tensors of ", value.type, " exist only inside a model");
  if (value.isSequence) return "sequences exist only inside a model";
  return value.otherType.empty() || value.type != DType::Undefined ? "" : "its type is not supported";
}

void requireSupported(const onnx::Model& model, std::span<const std::string> targets, std::string_view role) {
  const std::string list = listRefusals(model, targets);
  refuseIf(!list.empty(), "The ", role, " uses operators that are not supported:", list);
}

void requireRunnable(const onnx::Model& model, std::span<const std::string> targets) {
  const std::string nodes = listRefusals(model, targets);
  std::string values;
  const auto check = [&](std::string_view kind, const onnx::ValueInfo& value) {
    if (const std::string reason = findRefusal(value); !reason.empty())
      values += text("\n  the ", kind, " '", value.name, "': ", reason, ".");
  };
  for (const onnx::ValueInfo& input : model.inputs) check("input", input);
  for (const onnx::ValueInfo& output : model.outputs) {
    if (std::ranges::count(targets, output.name) > 0) check("output", output);
  }
  refuseIf(!nodes.empty() || !values.empty(), "The model uses ", nodes.empty() ? "types" : "operators",
           " that are not supported:", nodes, values);
}

}  // namespace gradlet::lower
