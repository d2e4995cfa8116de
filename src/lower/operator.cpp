#include "lower/operator.h"

#include <algorithm>

namespace gradlet::lower {
namespace {

/// What follows an attribute's name in the row: nothing, or "=first|second".
std::string_view valuesOf(const Operator& row, std::string_view name) {
  for (std::string_view rest = row.attributes; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(' '));
    if (entry.substr(0, entry.find('=')) == name) return entry.substr(name.size());
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
  }
  fail(ErrorCode::NotImplemented, "its attribute '", name, "' is not supported");
}

/// Its first value, as a row would write it.
std::string spelled(const onnx::Attribute& attribute) {
  if (!attribute.ints.empty()) return text(attribute.ints[0]);
  if (!attribute.floats.empty()) return text(attribute.floats[0]);
  return attribute.strings.empty() ? "" : attribute.strings[0];
}

size_t positionOf(const onnx::Attribute& attribute, std::string_view values) {
  const std::string given = spelled(attribute);
  for (size_t position = 0; !values.empty(); ++position) {
    const std::string_view value = values.substr(1, values.find('|', 1) - 1);
    // An empty text stands for the default.
    if (given == value || given.empty()) return position;
    values.remove_prefix(value.size() + 1);
  }
  fail(ErrorCode::NotImplemented, "'", given, "' is not a supported ", attribute.name);
}

}  // namespace

Ints saturated(Ints values) {
  for (int64_t& value : values) value = saturated(value);
  return values;
}

NodeSettings::NodeSettings(const onnx::Model& model, const onnx::Node& node)
    : model_(model), node_(node), row_(findOperator(node)) {}

const onnx::Attribute& NodeSettings::attribute(const char* name) const {
  const onnx::Attribute* found = node_.findAttribute(name);
  if (found == nullptr) fail(ErrorCode::InvalidGraph, "its attribute '", name, "' is missing");
  return *found;
}

double NodeSettings::number(const char* name, double fallback) const {
  if (!has(name)) return fallback;
  require(attribute(name).floats.size() == 1, "the attribute '", name, "' must be one float");
  return attribute(name).floats[0];
}

Ints NodeSettings::ints(const char* name, const Ints& fallback) const {
  if (!has(name)) return fallback;
  const onnx::Attribute& given = attribute(name);
  require(given.floats.empty() && given.strings.empty() && given.tensors.empty(), "the attribute '", name,
          "' must hold integers");
  return saturated(given.ints);
}

size_t NodeSettings::choice(const char* name) const {
  if (!has(name)) return 0;
  const onnx::Attribute& given = attribute(name);
  require(given.ints.empty() && given.floats.empty(), "the attribute '", name, "' must be a text");
  return positionOf(given, valuesOf(*row_, name));
}

bool NodeSettings::chooses(const char* name, const char* value) const {
  choice(name);
  return has(name) && spelled(attribute(name)) == value;
}

const onnx::Graph& NodeSettings::graph(const char* name) const {
  refuseIf(attribute(name).graphs.size() != 1, "its graph '", name, "' is missing, or is in an .ort file");
  return attribute(name).graphs[0];
}

void NodeSettings::requireKnownParts() const {
  for (size_t i = 0; i < node_.inputs.size(); ++i)
    refuseIf(hasInput(i) && !row_->signature.takesInput(i), "its input ", i, " is not supported");
  for (size_t i = 0; i < node_.outputs.size(); ++i)
    refuseIf(wantsOutput(i) && !row_->signature.givesOutput(i), "its output ", i, " is not supported");
  for (const onnx::Attribute& given : node_.attributes) {
    // The standard leaves names with two underscores to the notes of tools.
    if (given.name.starts_with("__")) continue;
    const std::string_view values = valuesOf(*row_, given.name);
    if (values.empty()) continue;
    // A number where a text belongs makes the node malformed, which `choice` reports.
    const bool listsNumbers = values[1] >= '0' && values[1] <= '9';
    if (listsNumbers || !given.strings.empty()) positionOf(given, values);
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

Ints NodeContext::intsFrom(size_t index, const char* attribute) const {
  return hasInput(index) ? intsInput(index) : ints(attribute);
}

DType NodeContext::type(const char* name, DType fallback) const {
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
