#include "surgery/lora.h"

#include <algorithm>
#include <map>
#include <utility>

#include "format/node_order.h"
#include "surgery/editor.h"

namespace gradlet::surgery {
namespace {

using Terms = std::vector<Merge::Term>;

/// Adds the nodes of adapters to one model.
class Brancher {
 public:
  Brancher(onnx::Model& model, std::string scale, double dropout)
      : editor_(model, 0), scale_(std::move(scale)), dropout_(dropout) {}

  /// Each piece of `terms` is a whole layer or one of the slices that tile it. `upRows` are the rows of each B.
  void addBranches(const LinearLayer& layer, const Terms& terms, const std::map<std::string, int64_t>& upRows) {
    onnx::Node& node = layer.node();
    editor_.moveTo(*layer.graph, node.label() + "/lora");
    std::string sum = editor_.freshName(node.output() + "/base");
    const std::string result = std::exchange(node.outputs[0], sum);
    const onnx::Attribute* alpha = node.findAttribute("alpha");
    const double factor = alpha != nullptr && !alpha->floats.empty() ? alpha->floats[0] : 1;
    // From here on `node` may move.
    const std::string x = node.intAttribute("transA", 0) != 0 ? editor_.add("Transpose", {layer.input}) : layer.input;
    std::string scale = scale_;
    if (layer.type != DType::Float32)
      scale = editor_.add("Cast", {scale}, {onnx::intAttribute("to", static_cast<int64_t>(layer.type))});
    if (factor != 1) scale = editor_.add("Mul", {scale, editor_.addConstant(Tensor::scalar(layer.type, factor))});

    const auto changeBy = [&](const Merge::Term& term) {
      const auto& [adapter, piece] = term;
      if (piece.ownStart == 0 || !narrow_.contains(adapter.down))
        narrow_[adapter.down] = editor_.add("Mul", {multiply(drop(x), adapter.down), scale});
      const bool isPart = piece.count < upRows.at(adapter.up);
      return multiply(narrow_[adapter.down], isPart ? slice(adapter.up, 0, piece.ownStart, piece.count) : adapter.up);
    };
    for (const Merge::Term& term : terms) {
      if (term.piece.count == layer.outputSize) sum = editor_.add("Add", {sum, changeBy(term)});
    }
    std::vector<std::string> parts;
    int64_t end = 0;
    for (const Merge::Term& term : terms) {
      const Module::Piece& piece = term.piece;
      if (piece.count == layer.outputSize) continue;
      if (piece.start > end) parts.push_back(slice(sum, -1, end, piece.start - end));
      parts.push_back(editor_.add("Add", {slice(sum, -1, piece.start, piece.count), changeBy(term)}));
      end = piece.start + piece.count;
    }
    if (end > 0 && end < layer.outputSize) parts.push_back(slice(sum, -1, end, layer.outputSize - end));
    if (end > 0) editor_.add("Concat", std::move(parts), {onnx::intAttribute("axis", -1)});
    editor_.nameResult(result);
  }

  /// Whatever else reads the weight, such as a tied embedding, goes on reading the old one.
  void readMergedWeight(const LinearLayer& layer, std::string merged) {
    editor_.moveTo(*layer.graph, layer.node().label());
    for (size_t i = layer.path.size(); i-- > 0;)
      merged = editor_.add(layer.path[i].opType, {merged}, layer.path[i].attributes);
    layer.node().inputs[1] = merged;
  }

 private:
  std::string multiply(const std::string& left, const std::string& matrix) {
    return editor_.add("MatMul", {left, editor_.add("Transpose", {matrix})});
  }

  std::string slice(const std::string& value, int64_t axis, int64_t start, int64_t count) {
    const auto single = [&](int64_t number) { return editor_.addConstant(Tensor::fromInts({number})); };
    return editor_.add("Slice", {value, single(start), single(start + count), single(axis)});
  }

  std::string drop(const std::string& x) {
    if (dropout_ == 0) return x;
    std::string dropped = editor_.add("Dropout", {x, editor_.addConstant(Tensor::scalar(DType::Float32, dropout_)),
                                                  editor_.addConstant(Tensor::scalar(DType::Bool, 1))});
    // Older opsets have no training mode. No export has this node, so it need not be of the model's opset.
    editor_.latestNode().opset = 13;
    return dropped;
  }

  Editor editor_;
  std::string scale_;
  double dropout_;
  /// x A' by the name of A, which the later layers of a parted module take from its first.
  std::map<std::string, std::string> narrow_;
};

Tensor initializerOf(const onnx::Model& model, const std::string& name) {
  return std::ranges::find(model.initializers, name, &onnx::Initializer::name)->value;
}

/// Layers that share a weight and its adapters share the merged weight too.
std::string mergeFor(const LinearLayer& layer, const Terms& terms, Editor& editor, std::vector<Merge>& merges) {
  const auto upOf = [](const Merge::Term& term) -> const std::string& { return term.adapter.up; };
  for (const Merge& merge : merges) {
    if (merge.weight == layer.weight && std::ranges::equal(merge.terms, terms, {}, upOf, upOf)) return merge.result;
  }
  merges.push_back({editor.freshName(layer.weight + ".merged"), layer.weight, layer.isStoredByOutput, terms});
  return merges.back().result;
}

}  // namespace

Adapters addAdapters(onnx::Model& model, std::span<const Module> targets, const AdapterSettings& settings) {
  const std::vector<LinearLayer> layers = findLinearLayers(model);
  Editor editor(model, settings.seed);
  Adapters adapters;
  std::map<std::string, size_t> positions;
  std::map<std::string, int64_t> upRows;
  std::vector<Terms> terms(layers.size());
  for (const Module& module : targets) {
    const LinearLayer& layer = layers[module.pieces[0].layer];
    // A whole layer's adapters are named after its weight, which every layer has and which checkpoints know.
    const std::string& stem = module.isWholeLayer ? layer.weight : module.path;
    const auto [position, isNew] = positions.emplace((layer.isStoredByOutput ? "T" : " ") + stem, adapters.list.size());
    if (isNew) {
      const Tensor down = editor.randomWeights(layer.type, {settings.rank, layer.inputSize}, layer.inputSize);
      adapters.list.push_back(
          {module.path, editor.addWeight(stem + ".lora_A", down),
           editor.addWeight(stem + ".lora_B", Tensor(layer.type, {module.outputSize(), settings.rank}))});
      upRows[adapters.list.back().up] = module.outputSize();
    }
    for (const Module::Piece& piece : module.pieces)
      terms[piece.layer].push_back({adapters.list[position->second], piece});
  }
  adapters.scale = editor.addWeight("lora/scale", settings.scale);

  adapters.merged = model;
  const std::vector<LinearLayer> mergedLayers = findLinearLayers(adapters.merged);
  Brancher trained(model, adapters.scale, settings.dropout);
  Brancher exported(adapters.merged, adapters.scale, 0);
  for (size_t i = 0; i < layers.size(); ++i) {
    if (terms[i].empty()) continue;
    trained.addBranches(layers[i], terms[i], upRows);
    if (layers[i].isQuantized) {
      exported.addBranches(mergedLayers[i], terms[i], upRows);
    } else {
      exported.readMergedWeight(mergedLayers[i], mergeFor(layers[i], terms[i], editor, adapters.merges));
    }
  }
  for (const Merge& merge : adapters.merges)
    adapters.merged.initializers.push_back({merge.result, initializerOf(model, merge.weight)});
  sortNodes(model);
  sortNodes(adapters.merged);
  return adapters;
}

}  // namespace gradlet::surgery
