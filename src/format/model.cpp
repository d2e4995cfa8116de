#include "format/model.h"

#include "base/error.h"

namespace gradlet::onnx {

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

}  // namespace gradlet::onnx
