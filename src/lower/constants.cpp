// Operators whose results are known once shapes are, so that shape arithmetic folds away.
#include <algorithm>
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void Constant(const NodeContext& node) {
  require(node.node().attributes.size() == 1, "it must have exactly one attribute");
  const Tensor value = constantOf(node.node().attributes[0]);
  require(static_cast<bool>(value), "its attribute holds no value");
  node.setOutput(node.constant(value));
}

void ConstantOfShape(const NodeContext& node) {
  const Tensor value = node.has("value") ? constantOf(node.attribute("value")) : Tensor(DType::Float32, {});
  node.setOutput(broadcast(node.builder().constant(value.reshaped({})), node.intsInput(0)));
}

void EyeLike(const NodeContext& node) {
  const Value x = node.input(0);
  require(x.rank() == 2, "its input must be a matrix");
  const auto positions = [&](int64_t axis) { return iota(node.builder(), DType::Int64, x.size(axis), axis, 2); };
  const Value isDiagonal = equal(positions(0) + static_cast<double>(node.integer("k", 0)), positions(1));
  node.setOutput(cast(isDiagonal, node.type("dtype", x.type())));
}

void Range(const NodeContext& node) {
  const double count = std::ceil((node.numberInput(1, 0) - node.numberInput(0, 0)) / node.numberInput(2, 0));
  require(count <= kMaxElements && count > -INFINITY, "the range has ", count, " elements");
  const DType type = node.input(0).type();
  const auto scalar = [&](size_t index) { return widened(reshape(node.input(index), {})); };
  const Value steps = iota(node.builder(), scalar(0).type(), static_cast<int64_t>(std::max(count, 0.0)));
  node.setOutput(cast(steps * scalar(2) + scalar(0), type));
}

void ShapeOf(const NodeContext& node) {
  const Value x = node.input(0);
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()); };
  const int64_t start = bound(node.integer("start", 0));
  const int64_t end = std::max(start, bound(node.integer("end", x.rank())));
  node.setOutput(node.builder().constant(Tensor::fromInts(sublist(x.shape(), start, end))));
}

void Size(const NodeContext& node) {
  node.setOutput(node.builder().scalar(DType::Int64, static_cast<double>(node.input(0).size())));
}

}  // namespace

Operators constantOperators() {
  static constexpr Operator kOperators[] = {
      {"Constant", Constant, "", "value value_float value_floats value_int value_ints value_string value_strings"},
      {"ConstantOfShape", ConstantOfShape, "(input)", "value"},
      {"EyeLike", EyeLike, "(input)", "dtype k"},
      {"Range", Range, "(start) (limit) (delta)", "stash_type"},
      {"Shape", ShapeOf, "(data)", "end start"},
      {"Size", Size, "(data)"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
