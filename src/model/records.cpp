#include "model/records.h"

#include <algorithm>

#include "base/text.h"
#include "format/wire_reader.h"

namespace gradlet {
namespace {

constexpr std::string_view kParametersKey = "gradlet.parameters";
constexpr std::string_view kConstantsKey = "gradlet.constants";

/// A metadata entry's key is its field 1, and its value is field 2.
std::string_view fieldOf(const std::string& entry, uint64_t field) {
  for (WireReader in(std::as_bytes(std::span(entry))); in.next();) {
    if (in.field() == field) return {reinterpret_cast<const char*>(in.bytes().data()), in.bytes().size()};
  }
  return {};
}

void appendField(std::string& entry, int field, std::string_view value) {
  entry += static_cast<char>(field << 3 | 2);
  size_t size = value.size();
  for (; size > 0x7f; size >>= 7) entry += static_cast<char>(size | 0x80);
  entry += static_cast<char>(size);
  entry += value;
}

/// The names in `list` that follow `opening` and end at `closing`.
onnx::NameSet namesBetween(std::string_view list, std::string_view opening, char closing) {
  onnx::NameSet names;
  for (size_t start = list.find(opening); start < list.size(); start = list.find(opening)) {
    list.remove_prefix(start + opening.size());
    const size_t end = std::min(list.find(closing), list.size());
    names.insert(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return names;
}

/// Such as "blocks.0.gain". What exporters and optimizers make up has other characters, or ends in a counter.
bool isAttributePath(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  const size_t lastLetter = last.find_last_not_of("0123456789_");
  return name.find_first_of("/: ") == std::string_view::npos && lastLetter != std::string_view::npos &&
         !name.starts_with("val_") && !name.starts_with("_v_") && !name.starts_with("ortshared");
}

bool isLiteral(std::string_view name) {
  return (name.find("/Constant_") != std::string_view::npos && name.ends_with("output_0")) || name.ends_with("/x:0") ||
         name.ends_with("/y:0") || name.ends_with("_recip:0");
}

/// What skl2onnx calls the weights of an estimator, or what gradlet calls those that it adds.
bool isOfEstimator(const onnx::Initializer& initializer) {
  const std::string& name = initializer.name;
  return name.find("coef") != std::string::npos || name.find("intercept") != std::string::npos ||
         name.ends_with("weight") || name.ends_with("bias");
}

}  // namespace

Records::Records(const onnx::Model& model)
    : parameters(namesBetween(model.torchSignature, "PARAMETER target='", '\'')) {
  for (const std::string& entry : model.metadata) {
    if (entry.find("gradlet.") == std::string::npos) continue;
    if (fieldOf(entry, 1) == kParametersKey) listedParameters = namesBetween(fieldOf(entry, 2), "", '\n');
    if (fieldOf(entry, 1) == kConstantsKey) listedConstants = namesBetween(fieldOf(entry, 2), "", '\n');
  }
  const auto isParameter = [&](std::string_view name) { return parameters.contains(name); };
  for (const onnx::ValueInfo& hint : parameters.empty() ? std::span<const onnx::ValueInfo>() : model.hints) {
    const bool isFolded = std::ranges::any_of(namesBetween(hint.foldedFrom, "'", '\''), isParameter);
    if (isFolded) folded.insert(hint.name);
    if (hint.wasBuffer || (!hint.foldedFrom.empty() && !isFolded)) buffers.insert(hint.name);
  }
  const auto isFromDynamo = [](const onnx::Node& node) { return node.name.starts_with("node_"); };
  isTorchScript = model.producer == "pytorch" && parameters.empty() && std::ranges::none_of(model.nodes, isFromDynamo);
  const bool namesAttributes = model.producer == "pytorch" || model.producer == "gradlet" || model.producer.empty();
  // The other tensors of a scikit-learn pipeline belong to its transformers, which were fitted to the data.
  const bool namesEstimator = model.producer == "skl2onnx" && std::ranges::any_of(model.initializers, isOfEstimator);
  for (const onnx::Initializer& initializer : model.initializers) {
    const std::string& name = initializer.name;
    if (namesEstimator && !isOfEstimator(initializer)) transformers.insert(name);
    if (name.find("/ReadVariableOp") != std::string::npos) parameters.insert(name);
    if (isLiteral(name)) literals.insert(name);
    if (namesAttributes && !initializer.wasConstant && isAttributePath(name)) attributes.insert(name);
  }
}

void listInMetadata(onnx::Model& model, std::span<const std::string> parameters,
                    std::span<const std::string> constants) {
  for (const std::string_view key : {kParametersKey, kConstantsKey}) {
    std::string list;
    for (const std::string& name : key == kParametersKey ? parameters : constants)
      list += text(list.empty() ? "" : "\n", name);
    if (list.empty()) continue;
    std::string entry;
    appendField(entry, 1, key);
    std::erase_if(model.metadata, [&](const std::string& other) { return other.starts_with(entry); });
    appendField(entry, 2, list);
    model.metadata.push_back(std::move(entry));
  }
}

}  // namespace gradlet
