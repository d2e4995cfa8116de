// Operators that draw random numbers. They draw anew in every run, in evaluation too.
#include <numbers>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// float32 in [0, 1).
Value draw(const NodeContext& node, const Shape& shape) {
  const std::optional<double> seed = node.has("seed") ? std::optional(node.number("seed", 0)) : std::nullopt;
  return randomUniform(node.lowering().nextRandomKey(seed), filled(node.builder(), DType::Float32, shape, 0));
}

Shape shapeOf(const NodeContext& node) {
  return node.hasInput(0) ? node.input(0).shape() : node.attribute("shape").ints;
}

void setDrawn(const NodeContext& node, Value values) {
  node.setOutput(cast(values, node.type("dtype", node.hasInput(0) ? node.input(0).type() : DType::Float32)));
}

void RandomUniform(const NodeContext& node) {
  const double low = node.number("low", 0);
  setDrawn(node, draw(node, shapeOf(node)) * (node.number("high", 1) - low) + low);
}

/// By the Box-Muller transform.
void RandomNormal(const NodeContext& node) {
  const Value radius = sqrt(log(1 - draw(node, shapeOf(node))) * -2);
  const Value angle = draw(node, shapeOf(node)) * (2 * std::numbers::pi);
  setDrawn(node, radius * map(ScalarOp::Cos, {angle}) * node.number("scale", 1) + node.number("mean", 0));
}

void Bernoulli(const NodeContext& node) {
  setDrawn(node, less(draw(node, shapeOf(node)), cast(node.input(0), DType::Float32)));
}

void Multinomial(const NodeContext& node) {
  const Value scores = cast(node.input(0), DType::Float32);
  require(scores.rank() == 2, "its input must be a matrix");
  const Value bounds = withAxis(accumulate(ScalarOp::Add, softmax(scores, {1}), 1), 1);
  const Value chances =
      draw(node, {scores.size(0), node.integer("sample_size", 1), 1}) * sliceAxis(bounds, 2, scores.size(1) - 1, 1);
  const Value classes = argReduce(ScalarOp::Max, less(chances, bounds), 2);
  node.setOutput(cast(withoutAxis(classes, 2), node.type("dtype", DType::Int32)));
}

}  // namespace

Operators randomOperators() {
  static constexpr Operator kOperators[] = {
      {"Bernoulli", Bernoulli, "(input)", "dtype seed"},
      {"Multinomial", Multinomial, "(input)", "dtype sample_size seed"},
      {"RandomNormal", RandomNormal, "", "dtype mean scale seed shape"},
      {"RandomNormalLike", RandomNormal, "(input)", "dtype mean scale seed"},
      {"RandomUniform", RandomUniform, "", "dtype high low seed shape"},
      {"RandomUniformLike", RandomUniform, "(input)", "dtype high low seed"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
