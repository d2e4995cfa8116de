#include "model/inspection.h"

#include <algorithm>
#include <set>

#include "lower/operator.h"
#include "lower/refusals.h"
#include "model/weights.h"
#include "runtime/inputs.h"
#include "surgery/linear_layers.h"
#include "surgery/own_weights.h"

namespace gradlet {
namespace {

Json describeParameters(const onnx::Model& model, const InitializerRoles& roles) {
  Json list = Json::array();
  for (const auto& [name, value, wasConstant, encoded, partedFrom] : model.initializers) {
    // What is not trained is listed too, but for the small constants of shape arithmetic and the like.
    const bool isWeight = roles.weights.contains(name);
    if (!isWeight && roles.of(name) != Role::RunningStatistic && (wasConstant || value.type() == DType::Int64))
      continue;
    list.add(Json::object({{"name", name},
                           {"type", value.type()},
                           {"dims", Json::array(value.shape())},
                           {"trainable", isWeight},
                           {"reason", reasonFor(roles.of(name))}}));
  }
  return list;
}

Json describeLayers(onnx::Model& model) {
  Json list = Json::array();
  for (const surgery::LinearLayer& layer : surgery::findLinearLayers(model)) {
    list.add(Json::object({{"name", layer.names.back()},
                           {"weight", layer.weight},
                           {"input", layer.input},
                           {"inputSize", layer.inputSize},
                           {"outputSize", layer.outputSize}}));
  }
  return list;
}

void addProblem(Json& list, std::string_view node, std::string_view op, std::string_view reason) {
  list.add(Json::object({{"node", node}, {"operator", op}, {"reason", reason}}));
}

Json describeRefusals(const onnx::Model& model, std::span<const std::string> outputs) {
  Json list = Json::array();
  for (const auto& [node, reason] : lower::findRefusals(model, outputs))
    addProblem(list, node->label(), node->qualifiedType(), reason.empty() ? "the operator is not supported" : reason);
  for (const auto* values : {&model.inputs, &model.outputs}) {
    for (const onnx::ValueInfo& value : *values) {
      const std::string reason = lower::findRefusal(value);
      if (!reason.empty()) addProblem(list, value.name, values == &model.inputs ? "(input)" : "(output)", reason);
    }
  }
  return list;
}

/// The nodes at which a path from a weight ends for the gradient. Those that read only a shape are no loss.
Json describeGradientStops(const onnx::Model& model, onnx::NameSet varying) {
  Json list = Json::array();
  for (const onnx::Node* node : allNodesOf(model)) {
    const lower::Operator* op = lower::findOperator(*node);
    const std::vector<std::string_view> read = node->reads();
    if (std::ranges::none_of(read, [&](std::string_view name) { return varying.contains(name); })) continue;
    const bool castsAway = node->is("Cast") && !isFloat(dtypeFromOnnx(node->intAttribute("to", 0)));
    const bool readsOnlyShape =
        node->is("Shape") || node->is("Size") || (node->opType.ends_with("Like") && !node->is("CastLike"));
    if (op == nullptr || (op->signature.hasGradient() && !castsAway)) {
      varying.insert(node->outputs.begin(), node->outputs.end());
    } else if (!readsOnlyShape) {
      addProblem(list, node->label(), node->qualifiedType(),
                 "its result changes only in steps, so no gradient passes it");
    }
  }
  return list;
}

}  // namespace

Json describeValue(const onnx::ValueInfo& value) {
  Json description = Json::object({{"name", value.name}, {"type", value.type}});
  if (!value.shape) return description;
  Json dims = Json::array();
  for (const onnx::Dimension& dimension : *value.shape)
    dims.add(dimension.size >= 0 ? Json(dimension.size) : Json(dimension.symbol.empty() ? "?" : dimension.symbol));
  return description.add("dims", dims);
}

Json describeValues(std::span<const onnx::ValueInfo> values, bool areInputs) {
  Json list = Json::array();
  for (const onnx::ValueInfo& value : values) {
    Json description = describeValue(value);
    list.add(areInputs && isOptional(value) ? description.add("optional", true) : description);
  }
  return list;
}

std::string inspectModel(onnx::Model model) {
  surgery::separateMoreWeights(model);
  const std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  const InitializerRoles roles = findInitializerRoles(model, outputs);
  std::set<std::string> used;
  for (const onnx::Node* node : allNodesOf(model)) used.insert(node->qualifiedType());
  onnx::NameSet floats = roles.weights;
  for (const onnx::Initializer& initializer : model.initializers) {
    if (isFloat(initializer.value.type()) && !initializer.wasConstant && initializer.value.size() > 1)
      floats.insert(initializer.name);
  }
  return Json::object({{"opset", model.opsetVersion("")},
                       {"inputs", describeValues(model.inputs, true)},
                       {"outputs", describeValues(model.outputs, false)},
                       {"parameters", describeParameters(model, roles)},
                       {"linearLayers", describeLayers(model)},
                       {"operators", Json::array(used)},
                       {"unsupported", describeRefusals(model, outputs)},
                       {"notDifferentiable", describeGradientStops(model, floats)}})
      .text();
}

}  // namespace gradlet
