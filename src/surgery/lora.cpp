#include "surgery/lora.h"

#include <algorithm>
#include <map>
#include <utility>

#include "format/node_order.h"
#include "surgery/editor.h"

namespace gradlet::surgery {
namespace {

using Key = std::pair<std::string, bool>;

Key keyOf(const LinearLayer& layer) { return {layer.weight, layer.isStoredByOutput}; }

void addBranch(Editor& editor, const LinearLayer& layer, const Merge& adapter) {
  onnx::Node& node = layer.node();
  editor.moveTo(*layer.graph, node.label() + "/lora");
  const std::string base = editor.freshName(node.output() + "/base");
  const std::string result = std::exchange(node.outputs[0], base);
  const onnx::Attribute* alpha = node.findAttribute("alpha");
  const double scale = adapter.scale * (alpha != nullptr && !alpha->floats.empty() ? alpha->floats[0] : 1);
  const std::string x = node.intAttribute("transA", 0) != 0 ? editor.add("Transpose", {layer.input}) : layer.input;

  const auto multiply = [&](const std::string& left, const std::string& matrix) {
    return editor.add("MatMul", {left, editor.add("Transpose", {matrix})});
  };
  const std::string narrow =
      editor.add("Mul", {multiply(x, adapter.down), editor.addConstant(Tensor::scalar(layer.type, scale))});
  editor.add("Add", {base, multiply(narrow, adapter.up)});
  editor.nameResult(result);
}

/// Whatever else reads the weight, such as a tied embedding, goes on reading the old one.
void readMergedWeight(Editor& editor, const LinearLayer& layer, const Merge& adapter) {
  editor.moveTo(*layer.graph, layer.node().label());
  std::string value = adapter.result;
  for (size_t i = layer.path.size(); i-- > 0;)
    value = editor.add(layer.path[i].opType, {value}, layer.path[i].attributes);
  layer.node().inputs[1] = value;
}

Tensor initializerOf(const onnx::Model& model, const std::string& name) {
  return std::ranges::find(model.initializers, name, &onnx::Initializer::name)->value;
}

}  // namespace

Adapters addAdapters(onnx::Model& model, FunctionRef<bool(const LinearLayer&)> isTarget, int64_t rank, double scale,
                     uint64_t seed) {
  Adapters adapters;
  std::map<Key, Merge> byKey;
  Editor editor(model, seed);
  for (const LinearLayer& layer : findLinearLayers(model)) {
    if (!isTarget(layer) || byKey.contains(keyOf(layer))) continue;
    const Merge& adapter = byKey[keyOf(layer)] = {
        .result = layer.isQuantized ? "" : editor.freshName(layer.weight + ".merged"),
        .weight = layer.weight,
        .down = editor.addWeight(layer.weight + ".lora_A",
                                 editor.randomWeights(layer.type, {rank, layer.inputSize}, layer.inputSize)),
        .up = editor.addWeight(layer.weight + ".lora_B", Tensor(layer.type, {layer.outputSize, rank})),
        .scale = scale,
        .isStoredByOutput = layer.isStoredByOutput};
    adapters.weights.insert(adapters.weights.end(), {adapter.down, adapter.up});
    if (!layer.isQuantized) adapters.merges.push_back(adapter);
  }

  adapters.merged = model;
  for (const Merge& merge : adapters.merges)
    adapters.merged.initializers.push_back({merge.result, initializerOf(model, merge.weight)});
  for (onnx::Model* edited : {&model, &adapters.merged}) {
    Editor own(*edited, seed);
    for (const LinearLayer& layer : findLinearLayers(*edited)) {
      const auto found = byKey.find(keyOf(layer));
      if (found == byKey.end() || !isTarget(layer)) continue;
      (edited == &model || layer.isQuantized ? addBranch : readMergedWeight)(own, layer, found->second);
    }
    sortNodes(*edited);
  }
  return adapters;
}

}  // namespace gradlet::surgery
