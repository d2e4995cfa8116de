// The operators of ai.onnx.ml that scikit-learn's pipelines put around a differentiable model. Their numbers are
// attributes, so they never train. Where the standard leaves room, they follow ONNX Runtime.
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value floatInput(const NodeContext& node, size_t index = 0) { return cast(node.input(index), DType::Float32); }

/// An attribute's numbers as a vector, or `fallback` if there are none.
Value listOf(const NodeContext& node, const char* name, DType type, double fallback = 0) {
  if (!node.has(name)) return node.builder().scalar(type, fallback);
  const onnx::Attribute& given = node.attribute(name);
  const Tensor list = given.ints.empty() ? Tensor::fromFloats(given.floats) : Tensor::fromInts(given.ints);
  return list.size() == 0 ? node.builder().scalar(type, fallback) : cast(node.constant(list), type);
}

/// One number for each feature of `x`, or one for all.
Value perFeature(const NodeContext& node, const char* name, Value x, double fallback = 0) {
  return broadcast(listOf(node, name, x.type(), fallback), x.shape());
}

Value asRows(Value x) { return x.rank() == 1 ? withAxis(x, 0) : x; }

void ArrayFeatureExtractor(const NodeContext& node) {
  const Value x = asRows(node.input(0));
  node.setOutput(gather(x, checkedAgainst(node, 1, reshape(node.input(1), {node.input(1).size()}), x.size(-1)), -1));
}

void Binarizer(const NodeContext& node) {
  const Value x = node.input(0);
  node.setOutput(cast(less(node.number("threshold", 0), isFloat(x.type()) ? x : floatInput(node)), x.type()));
}

void FeatureVectorizer(const NodeContext& node) {
  const Ints widths = node.ints("inputdimensions");
  require(widths.size() == node.node().inputs.size() && !widths.empty(), "it needs a width for each input");
  Values parts;
  for (const int64_t width : widths) {
    const Value rows = asRows(floatInput(node, parts.size()));
    const Value flat = mergeAxes(rows, 1, rows.rank() - 1);
    parts.push_back(padAxis(flat, 1, 0, width - flat.size(1)));
  }
  node.setOutput(concat(parts, 1));
}

void Imputer(const NodeContext& node) {
  const Value x = node.input(0);
  const bool isReal = isFloat(x.type());
  const char* fillers = node.attribute(isReal ? "imputed_value_floats" : "imputed_value_int64s").name.c_str();
  const Value marker = listOf(node, isReal ? "replaced_value_float" : "replaced_value_int64", x.type());
  const Value isMissing = std::isnan(uniformValue(marker).value_or(0)) ? logicalNot(equal(x, x)) : equal(x, marker);
  node.setOutput(select(isMissing, perFeature(node, fillers, x), x));
}

/// The coefficients are stored by output.
Value linearScores(const NodeContext& node, int64_t outputs) {
  const Value x = asRows(floatInput(node));
  const Value weights = reshape(listOf(node, "coefficients", x.type()), {outputs, x.size(-1)});
  const Value products = matmul(x, transposeMatrices(weights));
  return products + perFeature(node, "intercepts", products);
}

int64_t classCountOf(const NodeSettings& node) {
  const size_t names = node.has("classlabels_strings") ? node.attribute("classlabels_strings").strings.size() : 0;
  const size_t count = std::max(names, node.ints("classlabels_ints").size());
  refuseIf(count < 2 || node.attribute("intercepts").floats.size() != count,
           "it needs two or more classes, and an intercept for each");
  return static_cast<int64_t>(count);
}

void checkClasses(const NodeSettings& node) { classCountOf(node); }

void LinearClassifier(const NodeContext& node) {
  Value scores = linearScores(node, classCountOf(node));
  // A file's strings never become tensors, so a classifier whose classes have names gives only its scores.
  if (!node.ints("classlabels_ints").empty()) {
    const Value best = withoutAxis(argReduce(ScalarOp::Max, scores, 1), 1);
    node.setOutput(gather(listOf(node, "classlabels_ints", DType::Int64), best, 0));
  }
  if (node.chooses("post_transform", "SOFTMAX")) scores = softmax(scores, {1});
  node.setOutput(1, node.chooses("post_transform", "LOGISTIC") ? sigmoid(scores) : scores);
}

void LinearRegressor(const NodeContext& node) { node.setOutput(linearScores(node, node.integer("targets", 1))); }

void Normalizer(const NodeContext& node) {
  const Value x = floatInput(node);
  const int64_t p = node.chooses("norm", "L1") ? 1 : 2;
  const Value norm =
      node.choice("norm") == 0 ? reduce(ScalarOp::Max, x, {-1}) : rootOfSums(sum(sizeToPower(x, p), {-1}), p);
  node.setOutput(x / select(equal(norm, 0), 1, norm));
}

void OneHotEncoder(const NodeContext& node) {
  const Value categories = node.constant(Tensor::fromInts(node.attribute("cats_int64s").ints));
  const Value flags = cast(equal(withAxis(cast(node.input(0), DType::Int64), -1), categories), DType::Float32);
  if (node.flag("zeros", true)) return node.setOutput(flags);
  const Value matches = checkedRange(cast(sum(flags, {-1}), DType::Int64), 1, categories.size() + 1, 1,
                                     text("Each of '", node.node().input(0), "' must match a known category"));
  node.setOutput(flags * cast(minimum(matches, 1), DType::Float32));
}

void Scaler(const NodeContext& node) {
  const Value x = floatInput(node);
  node.setOutput((x - perFeature(node, "offset", x)) * perFeature(node, "scale", x, 1));
}

}  // namespace

Operators tabularOperators() {
  static constexpr Operator kOperators[] = {
      {"ArrayFeatureExtractor", ArrayFeatureExtractor, "X (Y)"},
      {"Binarizer", Binarizer, "(X)", "threshold"},
      {"FeatureVectorizer", FeatureVectorizer, "X...", "inputdimensions"},
      {"Imputer", Imputer, "X", "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
      {"LinearClassifier", LinearClassifier, "X -> Y Z",
       "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform=NONE|LOGISTIC|SOFTMAX",
       checkClasses},
      {"LinearRegressor", LinearRegressor, "X", "coefficients intercepts post_transform=NONE targets"},
      {"Normalizer", Normalizer, "X", "norm=MAX|L1|L2"},
      {"OneHotEncoder", OneHotEncoder, "(X)", "cats_int64s zeros"},
      {"Scaler", Scaler, "X", "offset scale"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
