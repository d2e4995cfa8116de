#include "session/inspection.h"

#include <algorithm>
#include <set>

#include "lower/operator.h"
#include "lower/refusals.h"
#include "session/inputs.h"
#include "session/json.h"
#include "session/weights.h"
#include "surgery/linear_layers.h"

namespace gradlet {
namespace {

std::string describeParameters(const onnx::Model& model, const InitializerRoles& roles) {
  JsonList list;
  for (const auto& [name, value, wasConstant] : model.initializers) {
    // What is not trained is listed too, but for the small constants of shape arithmetic and the like.
    const bool isWeight = roles.weights.contains(name);
    if (!isWeight && !roles.statistics.contains(name) && (wasConstant || value.type() == DType::Int64)) continue;
    list.add(openTensor(name, value.type()), ",\"dims\":", value.shape(),
             ",\"trainable\":", isWeight ? "true}" : "false}");
  }
  return list.json();
}

std::string describeLayers(onnx::Model& model) {
  JsonList list;
  for (const surgery::LinearLayer& layer : surgery::findLinearLayers(model)) {
    list.add("{\"name\":", jsonString(layer.names.back()), ",\"weight\":", jsonString(layer.weight),
             ",\"input\":", jsonString(layer.input), ",\"inputSize\":", layer.inputSize,
             ",\"outputSize\":", layer.outputSize, "}");
  }
  return list.json();
}

void addProblem(JsonList& list, std::string_view node, std::string_view op, std::string_view reason) {
  list.add("{\"node\":", jsonString(node), ",\"operator\":", jsonString(op), ",\"reason\":", jsonString(reason), "}");
}

std::string describeRefusals(const onnx::Model& model, std::span<const std::string> outputs) {
  JsonList list;
  for (const auto& [node, reason] : lower::findRefusals(model, outputs))
    addProblem(list, node->label(), node->qualifiedType(), reason.empty() ? "the operator is not supported" : reason);
  for (const auto* values : {&model.inputs, &model.outputs}) {
    for (const onnx::ValueInfo& value : *values) {
      const std::string reason = lower::findRefusal(value);
      if (!reason.empty()) addProblem(list, value.name, values == &model.inputs ? "(input)" : "(output)", reason);
    }
  }
  return list.json();
}

/// The nodes at which a path from a weight ends for the gradient. Those that read only a shape are no loss.
std::string describeGradientStops(const onnx::Model& model, onnx::NameSet varying) {
  JsonList list;
  for (const onnx::Node* node : allNodesOf(model)) {
    const lower::Operator* op = lower::findOperator(*node);
    const std::vector<std::string_view> read = node->reads();
    if (std::ranges::none_of(read, [&](std::string_view name) { return varying.contains(name); })) continue;
    const bool castsAway = node->is("Cast") && !isFloat(dtypeFromOnnx(node->intAttribute("to", 0)));
    const bool readsOnlyShape =
        node->is("Shape") || node->is("Size") || (node->opType.ends_with("Like") && !node->is("CastLike"));
    if (op == nullptr || (op->dataInputs != lower::kNoInput && !castsAway)) {
      varying.insert(node->outputs.begin(), node->outputs.end());
    } else if (!readsOnlyShape) {
      addProblem(list, node->label(), node->qualifiedType(),
                 "its result changes only in steps, so no gradient passes it");
    }
  }
  return list.json();
}

}  // namespace

std::string describeValues(std::span<const onnx::ValueInfo> values, bool areInputs) {
  JsonList list;
  for (const onnx::ValueInfo& value : values) {
    JsonList dims;
    for (const onnx::Dimension& dimension : value.shape.value_or(std::vector<onnx::Dimension>()))
      dims.add(dimension.size >= 0 ? text(dimension.size)
                                   : jsonString(dimension.symbol.empty() ? "?" : dimension.symbol));
    list.add(openTensor(value.name, value.type), value.shape ? ",\"dims\":" + dims.json() : "",
             areInputs && isOptional(value) ? ",\"optional\":true}" : "}");
  }
  return list.json();
}

std::string inspectModel(onnx::Model model) {
  const std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  const InitializerRoles roles = findInitializerRoles(model, outputs);
  std::set<std::string> used;
  for (const onnx::Node* node : allNodesOf(model)) used.insert(node->qualifiedType());
  JsonList operators;
  for (const std::string& name : used) operators.add(jsonString(name));
  onnx::NameSet floats = roles.weights;
  for (const onnx::Initializer& initializer : model.initializers) {
    if (isFloat(initializer.value.type()) && !initializer.wasConstant && initializer.value.size() > 1)
      floats.insert(initializer.name);
  }
  return text("{\"opset\":", model.opsetVersion(""), ",\"inputs\":", describeValues(model.inputs, true),
              ",\"outputs\":", describeValues(model.outputs, false),
              ",\"parameters\":", describeParameters(model, roles), ",\"linearLayers\":", describeLayers(model),
              ",\"operators\":", operators.json(), ",\"unsupported\":", describeRefusals(model, outputs),
              ",\"notDifferentiable\":", describeGradientStops(model, floats), "}");
}

}  // namespace gradlet
