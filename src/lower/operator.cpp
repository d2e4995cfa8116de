#include "lower/operator.h"

#include <algorithm>

#include "lower/families.h"

namespace gradlet::lower {

ir::Value NodeContext::input(size_t index) const {
  sequenceInput(index);
  return lowering_.value(node_.inputs[index]);
}

ir::Values NodeContext::inputs() const {
  ir::Values values{input(0)};
  for (size_t i = 1; i < node_.inputs.size(); ++i) values.push_back(input(i));
  return values;
}

const ir::Values& NodeContext::sequenceInput(size_t index) const {
  if (!hasInput(index)) fail(ErrorCode::InvalidGraph, "its input ", index, " is missing");
  return lowering_.sequence(node_.inputs[index]);
}

double NodeContext::numberInput(size_t index, double fallback) const {
  if (!hasInput(index)) return fallback;
  require(input(index).size() == 1, "its input ", index, " must be a single number");
  return builder().demand(input(index)).number(0);
}

Ints NodeContext::intsFrom(size_t index, std::string_view attribute) const {
  return hasInput(index) ? intsInput(index) : ints(attribute);
}

const onnx::Attribute& NodeContext::attribute(std::string_view name) const {
  const onnx::Attribute* found = node_.findAttribute(name);
  if (found == nullptr) fail(ErrorCode::InvalidGraph, "its attribute '", name, "' is missing");
  return *found;
}

double NodeContext::number(std::string_view name, double fallback) const {
  if (!has(name)) return fallback;
  require(attribute(name).floats.size() == 1, "the attribute '", name, "' must be one float");
  return attribute(name).floats[0];
}

size_t NodeContext::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name) || attribute(name).strings.empty() || attribute(name).strings[0].empty()) return 0;
  const std::string& given = attribute(name).strings[0];
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) fail(ErrorCode::NotImplemented, "'", given, "' is not a supported ", name);
  return found - choices.begin();
}

void NodeContext::setSequenceOutput(size_t index, ir::Values values) const {
  if (wantsOutput(index)) lowering_.defineSequence(node_.outputs[index], std::move(values));
}

std::string NodeContext::describeInputs() const {
  std::string list;
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    if (!hasInput(i)) continue;
    const ir::Values& values = sequenceInput(i);
    list += text(list.empty() ? "'" : ", '", node_.inputs[i], "' ",
                 values.size() == 1 ? text(values[0].type(), values[0].shape()) : "sequence");
  }
  return list.empty() ? "none" : list;
}

std::span<const OperatorFamily> operatorFamilies() {
  static constexpr OperatorFamily kFamilies[] = {
      {"Arithmetic and logic", "", arithmeticOperators},
      {"Activations", "", activationOperators},
      {"Constants", "", constantOperators},
      {"Shapes", "", shapeOperators},
      {"Slicing and padding", "", slicingOperators},
      {"Gathering and scattering", "", gatheringOperators},
      {"Resizing", "", resizeOperators},
      {"Recurrent layers", "", recurrentOperators},
      {"Reductions", "", reductionOperators},
      {"Products, convolution and pooling", "", layerOperators},
      {"Normalisation and dropout", "", normalizationOperators},
      {"Losses", "", lossOperators},
      {"Pooling gradients", "", poolGradientOperators},
      {"Older losses", "", sparseLegacyOperators},
      {"Older losses and 4-bit products", kMicrosoftDomain, legacyOperators},
      {"Fused and training forms", kMicrosoftDomain, ortForwardOperators},
      {"Recurrent layers in training", kMicrosoftDomain, recurrentTrainingOperators},
      {"Gradients", kMicrosoftDomain, gradientOperators},
      {"Optimizers", kMicrosoftDomain, optimizerOperators},
  };
  return kFamilies;
}

const Operator* findOperator(const onnx::Node& node) {
  for (const OperatorFamily& family : operatorFamilies()) {
    if (family.domain != node.domain) continue;
    for (const Operator& candidate : family.operators()) {
      if (candidate.name == node.opType) return &candidate;
    }
  }
  return nullptr;
}

}  // namespace gradlet::lower
