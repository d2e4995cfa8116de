#include "lower/operator.h"

#include <algorithm>

namespace gradlet::lower {

Ints saturated(Ints values) {
  for (int64_t& value : values) value = saturated(value);
  return values;
}

const onnx::Attribute& NodeSettings::attribute(std::string_view name) const {
  const onnx::Attribute* found = node_.findAttribute(name);
  if (found == nullptr) fail(ErrorCode::InvalidGraph, "its attribute '", name, "' is missing");
  return *found;
}

double NodeSettings::number(std::string_view name, double fallback) const {
  if (!has(name)) return fallback;
  require(attribute(name).floats.size() == 1, "the attribute '", name, "' must be one float");
  return attribute(name).floats[0];
}

Ints NodeSettings::ints(std::string_view name, const Ints& fallback) const {
  if (!has(name)) return fallback;
  const onnx::Attribute& given = attribute(name);
  require(given.floats.empty() && given.strings.empty() && given.tensors.empty(), "the attribute '", name,
          "' must hold integers");
  return saturated(given.ints);
}

size_t NodeSettings::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return 0;
  require(attribute(name).ints.empty() && attribute(name).floats.empty(), "the attribute '", name, "' must be a text");
  if (attribute(name).strings.empty() || attribute(name).strings[0].empty()) return 0;
  const std::string& given = attribute(name).strings[0];
  const auto* found = std::ranges::find(choices, given);
  refuseIf(found == choices.end(), "'", given, "' is not a supported ", name);
  return found - choices.begin();
}

const onnx::Graph& NodeSettings::graph(std::string_view name) const {
  refuseIf(attribute(name).graphs.size() != 1, "its graph '", name, "' is missing, or is in an .ort file");
  return attribute(name).graphs[0];
}

void NodeSettings::allowOnly(size_t inputCount, size_t outputCount, std::string_view attributes) const {
  for (size_t i = inputCount; i < node_.inputs.size(); ++i) refuseIf(hasInput(i), "its input ", i, " is not supported");
  for (size_t i = outputCount; i < node_.outputs.size(); ++i)
    refuseIf(wantsOutput(i), "its output ", i, " is not supported");
  const std::string known = text(" ", attributes, " ");
  for (const onnx::Attribute& given : node_.attributes) {
    const bool isOff = given.ints == Ints{0} || given.strings == std::vector<std::string>{"NONE"};
    refuseIf(!isOff && known.find(text(" ", given.name, " ")) == std::string::npos, "its attribute '", given.name,
             "' is not supported");
  }
}

const Content& NodeContext::content(size_t index) const {
  if (!hasInput(index)) fail(ErrorCode::InvalidGraph, "its input ", index, " is missing");
  return lowering_.content(node().inputs[index]);
}

ir::Values NodeContext::inputs() const {
  ir::Values values{input(0)};
  for (size_t i = 1; i < node().inputs.size(); ++i) values.push_back(input(i));
  return values;
}

double NodeContext::numberInput(size_t index, double fallback) const {
  if (!hasInput(index)) return fallback;
  require(input(index).size() == 1, "its input ", index, " must be a single number");
  return tensorInput(index).number(0);
}

int64_t NodeContext::integerInput(size_t index, int64_t fallback) const {
  if (!hasInput(index)) return fallback;
  require(input(index).size() == 1, "its input ", index, " must be a single number");
  return intsInput(index)[0];
}

Ints NodeContext::intsFrom(size_t index, std::string_view attribute) const {
  return hasInput(index) ? intsInput(index) : ints(attribute);
}

DType NodeContext::type(std::string_view name, DType fallback) const {
  const DType declared = integer(name, 0) == 0 ? fallback : dtypeFromOnnx(integer(name));
  require(declared != DType::Undefined, "its attribute '", name, "' names no element type");
  return computedType(lowering_.settings().precision, declared);
}

void NodeContext::setOutput(size_t index, Content content) const {
  if (wantsOutput(index)) lowering_.define(node().outputs[index], std::move(content));
}

std::string NodeContext::describeInputs() const {
  std::string list;
  for (size_t i = 0; i < node().inputs.size(); ++i) {
    if (!hasInput(i)) continue;
    list += text(list.empty() ? "'" : ", '", node().inputs[i], "'");
    if (content(i).kind == Content::Kind::Tensor) list += text(" ", input(i).type(), input(i).shape());
  }
  return list.empty() ? "none" : list;
}

}  // namespace gradlet::lower
