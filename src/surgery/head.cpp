#include "surgery/head.h"

#include <algorithm>

#include "base/error.h"
#include "format/node_order.h"
#include "surgery/editor.h"
#include "surgery/linear_layers.h"

namespace gradlet::surgery {
namespace {

constexpr const char* kOutput = "logits";

/// Empty if there is none. Of several, as an encoder and a decoder have, the last.
std::string findAttentionMask(const onnx::Model& model) {
  std::string found;
  for (const onnx::ValueInfo& input : model.inputs) {
    const bool hasRankTwo = !input.shape || input.shape->size() == 2;
    const std::string name = lowercase(input.name);
    if (name == "attention_mask" && hasRankTwo) return input.name;
    if (name.find("mask") != std::string::npos && hasRankTwo) found = input.name;
  }
  return found;
}

std::string meanOverTokens(Editor& editor, const Head& head, const std::string& mask) {
  const std::string flags = editor.add("Cast", {mask}, {onnx::intAttribute("to", static_cast<int64_t>(head.type))});
  const std::string weights = editor.add("Reshape", {flags, editor.addConstant(Tensor::fromInts({0, -1, 1}))});
  // The small term keeps a row of nothing but padding from being NaN. float16 can still hold it.
  const std::string share =
      editor.add("Add", {editor.addReduceMean(weights, {1}),
                         editor.addConstant(Tensor::scalar(head.type, head.type == DType::Float16 ? 1e-7 : 1e-12))});
  return editor.add("Div", {editor.addReduceMean(editor.add("Mul", {head.from, weights}), {1}), share});
}

/// Rank 3 is [batch, tokens, features]. Above that it is an image, with its channels first.
std::string pooled(Editor& editor, const Head& head, const std::string& mask) {
  const auto rank = std::ssize(head.shape);
  if (rank > 3) return editor.addReduceMean(head.from, range(2, rank));
  if (rank == 2 || head.pool == Pool::None) return head.from;
  if (head.pool == Pool::Mean)
    return mask.empty() ? editor.addReduceMean(head.from, {1}) : meanOverTokens(editor, head, mask);
  return editor.add("Gather", {head.from, editor.addConstant(Tensor(DType::Int64, {}))},
                    {onnx::intAttribute("axis", 1)});
}

/// The sizes that the logits share with the inputs keep their symbols.
onnx::ValueInfo declareLogits(const onnx::Model& model, const Head& head, bool isPerToken) {
  std::vector<onnx::Dimension> shape(isPerToken ? 2 : 1);
  if (const auto& first = model.inputs.empty() ? std::nullopt : model.inputs[0].shape; first && !first->empty()) {
    const onnx::Dimension& batch = first->front();
    if (batch.size < 0 || batch.size == head.shape[0]) shape[0] = batch;
  }
  shape.push_back({head.outputs});
  return {.name = kOutput, .type = head.type, .shape = shape};
}

}  // namespace

std::string findLastLayerInput(onnx::Model& model) {
  const onnx::NameSet needed = ancestryOf(model, std::span(&model.outputs[0].name, 1)).values;
  std::string input;
  for (const LinearLayer& layer : findLinearLayers(model)) {
    if (layer.graph == &model && needed.contains(layer.node().output())) input = layer.input;
  }
  require(!input.empty(), "The model has no last linear layer to replace. Name a value in the option 'head.from'.");
  return input;
}

std::vector<std::string> addHead(onnx::Model& model, Head head, std::vector<std::string> alsoKept, uint64_t seed) {
  const size_t rank = head.shape.size();
  require(isFloat(head.type) && rank >= 2, "A head needs floats with a batch axis and a feature axis, but '", head.from,
          "' is ", head.type, head.shape, ".");
  require(head.pool != Pool::First || rank <= 3, "The pool 'first' needs [batch, tokens, features], but '", head.from,
          "' has shape ", head.shape, ".");
  const std::string mask = head.pool == Pool::Mean && rank == 3 ? findAttentionMask(model) : "";
  std::erase(alsoKept, kOutput);
  alsoKept.insert(alsoKept.end(), {head.from, mask});
  std::erase(alsoKept, "");
  model.outputs.clear();
  prune(model, alsoKept);
  std::erase_if(model.hints, [](const onnx::ValueInfo& hint) { return hint.name == kOutput; });

  Editor editor(model, seed);
  if (const std::string moved = editor.freshName(kOutput); moved != kOutput) {
    renameValue(model, kOutput, moved);
    if (head.from == kOutput) head.from = moved;
  }
  editor.moveTo(model, "/head");
  const std::string features = pooled(editor, head, mask);
  const int64_t width = head.shape[rank == 3 ? 2 : 1];
  const std::string weight =
      editor.addWeight("head.weight", editor.randomWeights(head.type, {head.outputs, width}, width));
  const std::string bias = editor.addWeight("head.bias", editor.randomWeights(head.type, {head.outputs}, width));
  const bool isPerToken = rank == 3 && head.pool == Pool::None;
  if (isPerToken) {
    editor.add("Add", {editor.add("MatMul", {features, editor.add("Transpose", {weight})}), bias});
  } else {
    editor.add("Gemm", {features, weight, bias}, {onnx::intAttribute("transB", 1)});
  }
  editor.nameResult(kOutput);
  model.outputs = {declareLogits(model, head, isPerToken)};
  return {weight, bias};
}

}  // namespace gradlet::surgery
