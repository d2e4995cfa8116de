#include "surgery/head.h"

#include <algorithm>

#include "base/error.h"
#include "format/node_order.h"
#include "surgery/editor.h"

namespace gradlet::surgery {
namespace {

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

/// Brings the value to [batch, features] or [batch, tokens, features]. Returns whether it has tokens.
bool arrange(Editor& editor, Head& head, const std::string& firstInput) {
  Ints others = withoutAxes(range(0, std::ssize(head.shape)),
                            normalizeAxes({head.batchAxis, head.featureAxis}, std::ssize(head.shape)));
  Ints order = joined(joined({head.batchAxis}, others), {head.featureAxis});
  if (others.size() > 1) {
    head.from = editor.addReduceMean(head.from, others);
    order = head.batchAxis < head.featureAxis ? Ints{0, 1} : Ints{1, 0};
  }
  if (!std::ranges::is_sorted(order))
    head.from = editor.add("Transpose", {head.from}, {onnx::intsAttribute("perm", order)});
  if (head.merged == Merged::No) return order.size() == 3;
  const auto constant = [&](int64_t value) { return editor.addConstant(Tensor::fromInts({value})); };
  std::vector<std::string> sizes{editor.addRowCount(firstInput), constant(-1), constant(head.shape[head.featureAxis])};
  if (head.merged == Merged::TokensFirst) std::swap(sizes[0], sizes[1]);
  head.from = editor.add("Reshape", {head.from, editor.add("Concat", sizes, {onnx::intAttribute("axis", 0)})});
  if (head.merged == Merged::TokensFirst)
    head.from = editor.add("Transpose", {head.from}, {onnx::intsAttribute("perm", {1, 0, 2})});
  return true;
}

std::string poolTokens(Editor& editor, const Head& head, const std::string& mask) {
  if (head.pool == Pool::Mean)
    return mask.empty() ? editor.addReduceMean(head.from, {1}) : meanOverTokens(editor, head, mask);
  return editor.add("Gather", {head.from, editor.addConstant(Tensor(DType::Int64, {}))},
                    {onnx::intAttribute("axis", 1)});
}

/// The batch keeps the symbol that it has in the inputs.
onnx::ValueInfo declareOutput(const onnx::Model& model, const Head& head, bool isPerToken) {
  std::vector<onnx::Dimension> shape(isPerToken ? 2 : 1);
  if (const auto& first = model.inputs.empty() ? std::nullopt : model.inputs[0].shape; first && !first->empty()) {
    const onnx::Dimension& batch = first->front();
    if (batch.size < 0 || batch.size == head.shape[head.batchAxis] || head.merged != Merged::No) shape[0] = batch;
  }
  shape.push_back({head.outputs > 0 ? head.outputs : head.shape[head.featureAxis]});
  return {.name = headOutputName(head.outputs), .type = head.type, .shape = shape};
}

}  // namespace

void cutForHead(onnx::Model& model, Pool pool, std::vector<std::string> kept) {
  if (pool == Pool::Mean) kept.push_back(findAttentionMask(model));
  std::erase(kept, "");
  model.outputs.clear();
  prune(model, kept);
}

std::vector<std::string> addHead(onnx::Model& model, Head head, uint64_t seed) {
  const std::string output = headOutputName(head.outputs);
  std::erase_if(model.hints, [&](const onnx::ValueInfo& hint) { return hint.name == output; });
  Editor editor(model, seed);
  if (const std::string moved = editor.freshName(output); moved != output) {
    renameValue(model, output, moved);
    if (head.from == output) head.from = moved;
  }
  editor.moveTo(model, "/head");
  const bool hasTokens = arrange(editor, head, model.inputs.empty() ? "" : model.inputs[0].name);
  const bool isPerToken = hasTokens && head.pool == Pool::None;
  std::string features = hasTokens && !isPerToken ? poolTokens(editor, head, findAttentionMask(model)) : head.from;
  if (head.normalizes) features = editor.add("LpNormalization", {features});

  std::vector<std::string> weights;
  if (head.outputs == 0) {
    editor.add("Identity", {features});
  } else {
    const int64_t width = head.shape[head.featureAxis];
    weights.push_back(editor.addWeight("head.weight", editor.randomWeights(head.type, {head.outputs, width}, width)));
    weights.push_back(editor.addWeight("head.bias", editor.randomWeights(head.type, {head.outputs}, width)));
    if (isPerToken) {
      editor.add("Add", {editor.add("MatMul", {features, editor.add("Transpose", {weights[0]})}), weights[1]});
    } else {
      editor.add("Gemm", {features, weights[0], weights[1]}, {onnx::intAttribute("transB", 1)});
    }
  }
  editor.nameResult(output);
  model.outputs = {declareOutput(model, head, isPerToken)};
  return weights;
}

}  // namespace gradlet::surgery
