#include "format/model.h"

#include <utility>

#include "base/error.h"

namespace gradlet::onnx {

namespace {

const std::string& nameAt(const std::vector<std::string>& names, size_t index) {
  static const std::string kAbsent;
  return index < names.size() ? names[index] : kAbsent;
}

}  // namespace

Attribute intAttribute(std::string name, int64_t value) {
  return {.name = std::move(name), .kind = Attribute::Kind::Int, .ints = {value}};
}

Attribute intsAttribute(std::string name, Ints values) {
  return {.name = std::move(name), .kind = Attribute::Kind::Ints, .ints = std::move(values)};
}

Attribute floatAttribute(std::string name, float value) {
  return {.name = std::move(name), .kind = Attribute::Kind::Float, .floats = {value}};
}

Tensor constantOf(const Attribute& attribute) {
  if (attribute.name == "value" && attribute.tensors.size() == 1) return attribute.tensors[0];
  Tensor ints = Tensor::fromInts(attribute.ints);
  Tensor floats = Tensor::fromFloats(attribute.floats);
  if (attribute.name == "value_int") return ints.reshaped({});
  if (attribute.name == "value_ints") return ints;
  if (attribute.name == "value_float") return floats.reshaped({});
  return attribute.name == "value_floats" ? floats : Tensor();
}

const std::string& Node::input(size_t index) const { return nameAt(inputs, index); }

const std::string& Node::output(size_t index) const { return nameAt(outputs, index); }

std::vector<std::string_view> Node::reads() const {
  std::vector<std::string_view> names(captured.begin(), captured.end());
  names.insert(names.begin(), inputs.begin(), inputs.end());
  std::erase(names, "");
  return names;
}

const Attribute* Node::findAttribute(std::string_view attributeName) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == attributeName) return &attribute;
  }
  return nullptr;
}

int64_t Node::intAttribute(std::string_view attributeName, int64_t fallback) const {
  const Attribute* attribute = findAttribute(attributeName);
  if (attribute == nullptr) return fallback;
  require(attribute->ints.size() == 1, "the attribute '", attributeName, "' must be one integer");
  return attribute->ints[0];
}

std::string Node::qualifiedType() const { return domain.empty() ? opType : text(domain, ".", opType); }

std::string Node::describe() const {
  if (!name.empty() || outputs.empty()) return text(opType, " node '", name, "'");
  return text(opType, " node that computes '", outputs[0], "'");
}

int64_t Model::opsetVersion(std::string_view domain) const {
  for (const OpsetImport& opset : opsets) {
    if (opset.domain == domain) return opset.version;
  }
  return 0;
}

std::vector<std::string> namesOf(std::span<const ValueInfo> values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const ValueInfo& value : values) names.push_back(value.name);
  return names;
}

void appendWithInnerNodes(const Node& node, std::vector<const Node*>& nodes) {
  for (const Attribute& attribute : node.attributes) {
    for (const Graph& graph : attribute.graphs) {
      for (const Node& inner : graph.nodes) appendWithInnerNodes(inner, nodes);
    }
  }
  nodes.push_back(&node);
}

std::vector<const Node*> allNodesOf(const Graph& graph) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes) appendWithInnerNodes(node, nodes);
  return nodes;
}

std::vector<Node*> allNodesOf(Graph& graph) {
  std::vector<Node*> nodes;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): they belong to `graph`.
  for (const Node* node : allNodesOf(std::as_const(graph))) nodes.push_back(const_cast<Node*>(node));
  return nodes;
}

}  // namespace gradlet::onnx
