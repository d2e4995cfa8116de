#include "session/export.h"

#include <algorithm>

#include "format/model_file.h"
#include "format/node_order.h"

namespace gradlet {
namespace {

/// No dropout, and running statistics.
onnx::Node forInference(onnx::Node node) {
  if (node.opType == "Dropout" && node.inputs.size() > 2) node.inputs.resize(2);
  if (node.opType == "BatchNormalization") {
    node.outputs.resize(1);
    std::erase_if(node.attributes, [](const onnx::Attribute& attribute) { return attribute.name == "training_mode"; });
  }
  return node;
}

std::optional<onnx::ValueInfo> findDeclaration(const onnx::Model& model, const std::string& name) {
  for (const auto* list : {&model.outputs, &model.inputs, &model.hints}) {
    const auto found = std::ranges::find(*list, name, &onnx::ValueInfo::name);
    if (found != list->end() && found->shape && found->type != DType::Undefined) return *found;
  }
  return std::nullopt;
}

/// Feeds of zeros: of the shapes last trained on, or else with 1 for every symbolic size.
std::vector<Tensor> sampleFeeds(const Recipe& recipe, const onnx::Model& model) {
  std::vector<Tensor> feeds;
  for (const onnx::ValueInfo& input : model.inputs) {
    Shape shape;
    for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>()))
      shape.push_back(dimension.size < 0 ? 1 : dimension.size);
    feeds.emplace_back(input.type, recipe.train->latestShapeOf(input.name).value_or(shape));
  }
  return feeds;
}

/// A graph output must declare its type and rank. Where no file does, lowering the graph tells them.
onnx::ValueInfo declare(const std::string& name, const Recipe& recipe, Runtime& runtime, const onnx::Model& exported) {
  if (const auto declared = findDeclaration(*recipe.forward, name)) return *declared;
  onnx::ValueInfo output{.name = name};
  try {
    const std::vector<Tensor> feeds = sampleFeeds(recipe, exported);
    std::vector<TensorView> views;
    views.reserve(feeds.size());
    for (const Tensor& feed : feeds) views.push_back(feed.view());
    Scope scope(runtime.executor(), views);
    lower::Lowering lowering(exported, scope.builder(), {.isEvaluation = true});
    const ir::Value value = lowerWithState(lowering, scope, *recipe.state, exported.inputs, std::span(&name, 1))[0];
    output.type = value.type();
    output.shape.emplace(value.rank());
  } catch (const Error&) {
    // The sample sizes did not fit. A training graph declares the value's gradient, which is of the same form.
    // Failing that, the output goes undeclared, which runtimes accept.
    output = findDeclaration(recipe.train->model(), name + "_grad").value_or(output);
    output.name = name;
  }
  return output;
}

void requireValues(const onnx::Model& model, const std::vector<std::string>& outputs) {
  std::vector<std::string> names;
  for (const onnx::Node& node : model.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  for (const std::string& output : outputs) {
    require(std::ranges::count(outputs, output) == 1, "The output '", output, "' is named twice.");
    if (std::ranges::count(names, output) > 0 || findDeclaration(model, output)) continue;
    fail(ErrorCode::InvalidArgument, "The model computes no value '", output, "'. The nearest names are ",
         quotedList(nearestNames(output, names)), ".");
  }
}

}  // namespace

Tensor exportModel(const Recipe& recipe, Runtime& runtime, const std::vector<std::string>& outputs) {
  onnx::Model whole = *recipe.forward;
  for (onnx::Node& node : whole.nodes) node = forInference(std::move(node));
  requireValues(whole, outputs);
  const onnx::Ancestry needed = onnx::ancestryOf(whole, outputs);

  onnx::Model model{.irVersion = whole.irVersion, .graphName = whole.graphName, .metadata = whole.metadata};
  for (const onnx::Node* node : needed.nodes) model.nodes.push_back(*node);
  for (const onnx::OpsetImport& opset : whole.opsets) {
    if (opset.domain.empty() || std::ranges::count(model.nodes, opset.domain, &onnx::Node::domain) > 0)
      model.opsets.push_back(opset);
  }
  const auto isParameter = [&](const std::string& name) { return recipe.state->find(name) != nullptr; };
  for (const onnx::ValueInfo& input : whole.inputs) {
    if (needed.values.contains(input.name) && !isParameter(input.name)) model.inputs.push_back(input);
  }
  for (const TrainingState::Entry& entry : recipe.state->entries()) {
    if (needed.values.contains(entry.parameter->name))
      model.initializers.push_back({entry.parameter->name, entry.parameter->value});
  }
  for (const onnx::Initializer& initializer : whole.initializers) {
    if (needed.values.contains(initializer.name) && !isParameter(initializer.name))
      model.initializers.push_back(initializer);
  }
  for (const std::string& name : outputs) model.outputs.push_back(declare(name, recipe, runtime, model));
  return onnx::writeModel(model);
}

}  // namespace gradlet
