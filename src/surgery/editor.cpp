#include "surgery/editor.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/text.h"

namespace gradlet::surgery {

void Editor::moveTo(onnx::Graph& graph, std::string prefix) {
  target_ = &graph;
  prefix_ = std::move(prefix);
}

std::string Editor::add(std::string op, std::vector<std::string> inputs, std::vector<onnx::Attribute> attributes) {
  std::string name = freshName(text(prefix_, "/", op));
  target_->nodes.push_back({name, "", std::move(op), std::move(inputs), {name}, std::move(attributes)});
  return name;
}

std::string Editor::addReduceMean(std::string input, const Ints& axes) {
  const onnx::Attribute drops = onnx::intAttribute("keepdims", 0);
  if (model_.opsetVersion("") < 18)
    return add("ReduceMean", {std::move(input)}, {drops, onnx::intsAttribute("axes", axes)});
  return add("ReduceMean", {std::move(input), addConstant(Tensor::fromInts(axes))}, {drops});
}

std::string Editor::addRowCount(std::string input) {
  return add("Gather", {add("Shape", {std::move(input)}), addConstant(Tensor::fromInts({0}))});
}

std::string Editor::addConstant(Tensor value) { return addWeight(prefix_ + "/constant", std::move(value)); }

std::string Editor::addWeight(const std::string& name, Tensor value) {
  return model_.initializers.emplace_back(onnx::Initializer{freshName(name), std::move(value)}).name;
}

Tensor Editor::randomWeights(DType type, Shape shape, int64_t inputs) {
  Tensor weights(type, std::move(shape));
  const uint64_t key = seed_ = scrambleKey(seed_);
  for (int64_t i = 0; i < weights.size(); ++i)
    weights.setNumber(i, (static_cast<double>(scrambleKey(key + i) >> 11) * 0x1p-52 - 1) / std::sqrt(inputs));
  return weights;
}

void renameValue(onnx::Model& model, const std::string& from, const std::string& to) {
  const auto renameAmong = [&](auto& values) {
    for (auto& value : values) {
      if (value.name == from) value.name = to;
    }
  };
  renameAmong(model.initializers);
  for (auto* list : {&model.inputs, &model.outputs, &model.hints}) renameAmong(*list);
  for (onnx::Node* node : allNodesOf(model)) {
    for (auto* names : {&node->inputs, &node->outputs, &node->captured}) std::ranges::replace(*names, from, to);
    for (onnx::Attribute& attribute : node->attributes) {
      for (onnx::Graph& graph : attribute.graphs) {
        renameAmong(graph.inputs);
        renameAmong(graph.outputs);
      }
    }
  }
}

}  // namespace gradlet::surgery
