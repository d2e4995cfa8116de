// Operators whose results are known once shapes are, so that shape arithmetic folds away.
#include <algorithm>
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Tensor constantOf(const onnx::Attribute& attribute) {
  if (attribute.name == "value" && attribute.tensors.size() == 1) return attribute.tensors[0];
  Tensor ints = Tensor::fromInts(attribute.ints);
  Tensor floats = Tensor::fromFloats(attribute.floats);
  if (attribute.name == "value_int") return ints.reshaped({});
  if (attribute.name == "value_ints") return ints;
  if (attribute.name == "value_float") return floats.reshaped({});
  if (attribute.name == "value_floats") return floats;
  fail(ErrorCode::NotImplemented, "constants given as '", attribute.name, "' are not supported");
}

void Constant(const NodeContext& node) {
  require(node.node().attributes.size() == 1, "it must have exactly one attribute");
  node.setOutput(node.builder().constant(constantOf(node.node().attributes[0])));
}

void ConstantOfShape(const NodeContext& node) {
  const Tensor value = node.has("value") ? constantOf(node.attribute("value")) : Tensor(DType::Float32, {});
  node.setOutput(broadcast(node.builder().constant(value.reshaped({})), node.intsInput(0)));
}

void Range(const NodeContext& node) {
  const double count = std::ceil((node.numberInput(1, 0) - node.numberInput(0, 0)) / node.numberInput(2, 0));
  require(count <= kMaxElements && count > -INFINITY, "the range has ", count, " elements");
  const Value start = reshape(node.input(0), {});
  const Value steps = iota(node.builder(), start.type(), static_cast<int64_t>(std::max(count, 0.0)));
  node.setOutput(steps * reshape(node.input(2), {}) + start);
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
      {"Constant", Constant, kNoInput}, {"ConstantOfShape", ConstantOfShape, kNoInput},
      {"Range", Range, kNoInput},       {"Shape", ShapeOf, kNoInput},
      {"Size", Size, kNoInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
