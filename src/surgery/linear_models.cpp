#include "surgery/linear_models.h"

#include <algorithm>
#include <utility>

#include "surgery/editor.h"

namespace gradlet::surgery {
namespace {

using onnx::Node;

constexpr const char* kDomain = "ai.onnx.ml";

/// It is empty if the node lacks it.
onnx::Attribute attributeOf(const Node& node, std::string_view name) {
  const onnx::Attribute* found = node.findAttribute(name);
  return found == nullptr ? onnx::Attribute() : *found;
}

/// The operator that the attribute post_transform names, or nothing if there is no standard one.
std::string transformOf(const Node& node) {
  const std::vector<std::string> names = attributeOf(node, "post_transform").strings;
  if (names.empty() || names[0] == "NONE") return "Identity";
  if (names[0] == "LOGISTIC") return "Sigmoid";
  return names[0] == "SOFTMAX" ? "Softmax" : "";
}

bool canExpand(const Node& node) {
  const size_t rows = attributeOf(node, "intercepts").floats.size();
  const size_t size = attributeOf(node, "coefficients").floats.size();
  if (node.domain != kDomain || rows == 0 || size == 0 || size % rows != 0 || transformOf(node).empty()) return false;
  if (node.opType == "LinearRegressor") return node.outputs.size() == 1;
  const size_t classes =
      attributeOf(node, "classlabels_ints").ints.size() + attributeOf(node, "classlabels_strings").strings.size();
  return node.opType == "LinearClassifier" && node.outputs.size() == 2 && classes == rows;
}

void addLabel(Editor& editor, onnx::Model& model, const Node& node, const std::string& scores) {
  const std::string best =
      editor.add("ArgMax", {scores}, {onnx::intAttribute("axis", 1), onnx::intAttribute("keepdims", 0)});
  onnx::Attribute names = attributeOf(node, "classlabels_strings");
  if (names.strings.empty()) {
    editor.add("Gather", {editor.addConstant(Tensor::fromInts(attributeOf(node, "classlabels_ints").ints)), best});
  } else {
    // Every version of this operator's domain has CategoryMapper, and it needs no tensor of strings.
    names.name = "cats_strings";
    editor.add("CategoryMapper", {best},
               {onnx::intsAttribute("cats_int64s", range(0, std::ssize(names.strings))), names});
    model.nodes.back().domain = kDomain;
  }
  editor.nameResult(node.output());
}

/// Scikit-learn learns one row for two classes, which its exporter writes after that row's negation.
bool hasMirroredRows(const Node& node) {
  const auto isMirrored = [&](std::string_view name) {
    const std::vector<float> numbers = attributeOf(node, name).floats;
    const auto middle = numbers.begin() + std::ssize(numbers) / 2;
    return std::equal(numbers.begin(), middle, middle, [](float a, float b) { return a == -b; });
  };
  return node.opType == "LinearClassifier" && attributeOf(node, "intercepts").floats.size() == 2 &&
         isMirrored("intercepts") && isMirrored("coefficients");
}

void addLinearModel(Editor& editor, onnx::Model& model, const Node& node) {
  const bool isMirrored = hasMirroredRows(node);
  const auto learned = [&](std::string_view name) {
    const std::vector<float> numbers = attributeOf(node, name).floats;
    return Tensor::fromFloats({numbers.begin() + (isMirrored ? std::ssize(numbers) / 2 : 0), numbers.end()});
  };
  const Tensor bias = learned("intercepts");
  const Tensor weight = learned("coefficients");
  const std::string input = editor.add("Cast", {node.input(0)}, {onnx::intAttribute("to", 1)});
  std::string scores = editor.add(
      "Gemm",
      {input, editor.addWeight(node.label() + ".weight", weight.reshaped({bias.size(), weight.size() / bias.size()})),
       editor.addWeight(node.label() + ".bias", bias)},
      {onnx::intAttribute("transB", 1)});
  std::string transform = transformOf(node);
  if (isMirrored) {
    // The sigmoids of -z and z are the softmax of 0 and z, whose cross-entropy is the logistic loss.
    const bool isLogistic = transform == "Sigmoid";
    const std::string first = isLogistic ? editor.add("Sub", {scores, scores}) : editor.add("Neg", {scores});
    scores = editor.add("Concat", {first, scores}, {onnx::intAttribute("axis", 1)});
    if (isLogistic) transform = "Softmax";
  }
  editor.add(transform, {scores});
  editor.nameResult(node.outputs.back());
  if (node.outputs.size() == 2) addLabel(editor, model, node, scores);
}

}  // namespace

void expandLinearModels(onnx::Model& model) {
  const auto isLinear = [](const Node& node) { return node.opType.starts_with("Linear") && canExpand(node); };
  if (std::ranges::none_of(model.nodes, isLinear)) return;
  // A file of nothing but such nodes need not import the standard operators, or imports their first version.
  if (std::ranges::all_of(model.nodes, [](const Node& node) { return !node.domain.empty(); })) {
    std::erase_if(model.opsets, [](const onnx::OpsetImport& opset) { return opset.domain.empty(); });
    model.opsets.push_back({"", 13});
  }
  Editor editor(model, 0);
  for (Node& node : std::exchange(model.nodes, {})) {
    if (!isLinear(node)) {
      model.nodes.push_back(std::move(node));
      continue;
    }
    editor.moveTo(model, node.label());
    addLinearModel(editor, model, node);
  }
}

}  // namespace gradlet::surgery
