#include "model/outputs.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "lower/refusals.h"
#include "model/weights.h"
#include "runtime/probe.h"

namespace gradlet {

std::string defaultOutputOf(const onnx::Model& model) {
  // Each try walks the graph, and a decoder has dozens of outputs, of which the first few are enough.
  constexpr size_t kMostTried = 32;
  std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  if (outputs.size() == 1) return outputs[0];
  const onnx::NameSet weights = findInitializerRoles(model, outputs).weights;
  outputs.resize(std::min(outputs.size(), kMostTried));
  std::string fallback;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (model.outputs[i].type != DType::Undefined && !isFloat(model.outputs[i].type)) continue;
    const onnx::NameSet sources = dataAncestorsOf(model, std::span(&outputs[i], 1));
    if (std::ranges::any_of(weights, [&](std::string_view name) { return sources.contains(name); })) return outputs[i];
    const onnx::NameSet read = ancestryOf(model, std::span(&outputs[i], 1)).values;
    const auto isRead = [&](const onnx::ValueInfo& input) { return read.contains(input.name); };
    if (fallback.empty() && std::ranges::any_of(model.inputs, isRead)) fallback = outputs[i];
  }
  return fallback.empty() ? outputs[0] : fallback;
}

void keepRunnableOutputs(onnx::Model& model, std::span<const std::string> needed) {
  for (onnx::Node& node : model.nodes) {
    if (node.opType != "ZipMap") continue;
    node = {.name = node.name, .opType = "Identity", .inputs = node.inputs, .outputs = node.outputs};
    for (onnx::ValueInfo& output : model.outputs) {
      if (output.name == node.output()) output = {.name = node.output(), .type = DType::Float32};
    }
  }
  onnx::NameSet refused;
  for (const lower::Refusal& refusal : lower::findRefusals(model, onnx::namesOf(model.outputs)))
    refused.insert(refusal.node->outputs.begin(), refusal.node->outputs.end());
  for (const onnx::Node* node : allNodesOf(std::as_const(model))) {
    bool isRefused = std::ranges::any_of(node->reads(), [&](std::string_view name) { return refused.contains(name); });
    for (const onnx::Attribute& attribute : node->attributes) {
      for (const onnx::Graph& graph : attribute.graphs) {
        for (const onnx::ValueInfo& output : graph.outputs) isRefused = isRefused || refused.contains(output.name);
      }
    }
    if (isRefused) refused.insert(node->outputs.begin(), node->outputs.end());
  }
  const auto isUnusable = [&](const onnx::ValueInfo& output) {
    return refused.contains(output.name) || output.type == DType::String || !lower::findRefusal(output).empty();
  };
  if (std::ranges::none_of(model.outputs, isUnusable)) return;

  std::vector<std::string> kept(needed.begin(), needed.end());
  if (std::ranges::count(kept, "") > 0) kept.push_back(defaultOutputOf(model));
  std::erase(kept, "");
  std::erase_if(model.outputs, [&](const onnx::ValueInfo& output) {
    return isUnusable(output) && std::ranges::count(kept, output.name) == 0;
  });
  // With nothing else left, the session predicts what its loss reads.
  if (model.outputs.empty()) model.outputs.push_back({.name = kept.empty() ? "" : kept[0]});
  for (const onnx::ValueInfo& output : model.outputs) kept.push_back(output.name);
  const onnx::NameSet read = ancestryOf(model, kept).values;
  // An input that no host can feed stays only if it is needed, and is then refused with the rest.
  const bool areAllRunnable =
      std::ranges::none_of(kept, [&](const std::string& name) { return refused.contains(name); });
  if (areAllRunnable)
    std::erase_if(model.inputs, [&](const onnx::ValueInfo& input) { return !read.contains(input.name); });
}

int64_t findClassAxis(const onnx::Model& model, const std::string& name) {
  for (const onnx::ValueInfo& output : model.outputs) {
    if (output.name == name && output.shape && output.shape->size() <= 2) return 1;
  }
  try {
    const std::unique_ptr<Trial> trial = findTrial(model, std::span(&name, 1));
    const ir::Value value = trial->lowering.value(name);
    const LogicalAxis classes = AxisTracker(AxisTracker::Kind::Classes).of(value);
    const int64_t axis = classes.axisIn(value.shape());
    return axis > 0 && classes.size > 1 && value.size(axis) == classes.size ? axis : 1;
  } catch (const Error&) {
    // The guessed sizes do not fit the model, which real feeds still may.
    return 1;
  }
}

}  // namespace gradlet
