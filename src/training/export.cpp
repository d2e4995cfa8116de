#include "training/export.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/suggestion.h"
#include "format/node_order.h"
#include "ir/ops.h"
#include "runtime/probe.h"
#include "store/computed.h"
#include "surgery/editor.h"

namespace gradlet {
namespace {

/// No dropout, and running statistics.
void prepareForInference(onnx::Node& node) {
  if (node.is("Dropout") && node.inputs.size() > 2) node.inputs.resize(2);
  if (node.is("BatchNormalization")) {
    node.outputs.resize(1);
    std::erase_if(node.attributes, [](const onnx::Attribute& attribute) { return attribute.name == "training_mode"; });
  }
}

std::optional<onnx::ValueInfo> findDeclaration(const onnx::Model& model, const std::string& name) {
  for (const auto* list : {&model.outputs, &model.inputs, &model.hints}) {
    const auto found = std::ranges::find(*list, name, &onnx::ValueInfo::name);
    if (found == list->end()) continue;
    if ((found->shape && found->type != DType::Undefined) || !found->otherType.empty()) return *found;
  }
  return std::nullopt;
}

/// A graph output must declare its type and rank. Where no file does, lowering the graph tells them.
onnx::ValueInfo declare(const std::string& name, const Recipe& recipe, const onnx::Model& exported) {
  if (const auto declared = findDeclaration(*recipe.forward, name)) return *declared;
  onnx::ValueInfo output{.name = name};
  try {
    std::vector<std::optional<Shape>> latest;
    latest.reserve(exported.inputs.size());
    for (const onnx::ValueInfo& input : exported.inputs) latest.push_back(recipe.train->latestShapeOf(input.name));
    const Probed value = probeValue(exported, name, latest);
    output.type = value.type;
    output.shape.emplace(value.shape.size());
  } catch (const Error&) {
    // The sample sizes did not fit. A training graph declares the value's gradient, which is of the same form.
    // Failing that, the output goes undeclared, which runtimes accept.
    output = findDeclaration(recipe.train->model(), name + "_grad").value_or(output);
    output.name = name;
  }
  return output;
}

void requireValues(const onnx::Model& model, const std::vector<std::string>& outputs) {
  std::vector<std::string> names;
  for (const onnx::Node& node : model.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  for (const std::string& output : outputs) {
    require(std::ranges::count(outputs, output) == 1, "The output '", output, "' is named twice.");
    if (std::ranges::count(names, output) > 0 || findDeclaration(model, output)) continue;
    fail(ErrorCode::InvalidArgument, "The model computes no value '", output, "'.", suggestNames(output, names));
  }
}

/// The live value of a parameter, or else the initializer's.
Tensor currentValue(const Recipe& recipe, const std::string& name) {
  if (const TrainingState::Entry* entry = recipe.state->find(name)) return entry->parameter->value;
  return std::ranges::find(recipe.forward->initializers, name, &onnx::Initializer::name)->value;
}

/// Rows from `first` on of a weight with its adapters added, as float32. `factors` are each term's A and B.
Tensor mergeRows(const surgery::Merge& merge, const Tensor& weight, std::span<const Tensor> factors, double scale,
                 int64_t first, int64_t count) {
  store::load(factors);
  const int64_t width = weight.shape()[1];
  const int64_t outputs = merge.isStoredByOutput ? weight.shape()[0] : width;
  const Tensor rows = store::readElements(weight, first * width, count * width).reshaped({count, width});
  Runtime runtime;
  Scope scope(runtime, {});
  const auto matrix = [&](const Tensor& tensor) { return cast(scope.builder().constant(tensor), DType::Float32); };
  ir::Value sum = matrix(rows);
  for (size_t i = 0; i < merge.terms.size(); ++i) {
    const surgery::Module::Piece& piece = merge.terms[i].piece;
    const ir::Value down = matrix(factors[2 * i]);
    ir::Value up = sliceAxis(matrix(factors[2 * i + 1]), 0, piece.ownStart, piece.count);
    if (piece.count < outputs) up = padAxis(up, 0, piece.start, outputs - piece.start - piece.count);
    const ir::Value left = merge.isStoredByOutput ? up : transposeMatrices(down);
    const ir::Value right = merge.isStoredByOutput ? down : transposeMatrices(up);
    sum = sum + matmul(sliceAxis(left, 0, first, count), right) * scale;
  }
  return scope.builder().demand(sum);
}

Tensor mergedWeight(const Recipe& recipe, const surgery::Merge& merge) {
  const Tensor weight = currentValue(recipe, merge.weight);
  const double scale = recipe.state->adapters.scale.number(0);
  std::vector<Tensor> factors;
  for (const auto& [adapter, piece] : merge.terms)
    factors.insert(factors.end(), {currentValue(recipe, adapter.down), currentValue(recipe, adapter.up)});
  return store::computed(DType::Float32, weight.shape(), [merge, weight, factors, scale](int64_t first, int64_t count) {
    const int64_t width = weight.shape()[1];
    const int64_t row = first / width;
    const Tensor rows = mergeRows(merge, weight, factors, scale, row, divideRoundingUp(first + count, width) - row);
    return store::readElements(rows, first - row * width, count);
  });
}

/// In the type that the source model had it in.
void replaceValue(onnx::Initializer& initializer, const Tensor& value) {
  const DType type = initializer.value.type();
  if (type != DType::Float16 || value.type() != DType::Float32) {
    initializer.value = store::converted(value, type);
    return;
  }
  initializer.value =
      store::computed(type, value.shape(), [name = initializer.name, value](int64_t first, int64_t count) {
        const Tensor piece = store::readElements(value, first, count);
        for (const float number : piece.elements<float>()) {
          if (!std::isfinite(number) || std::abs(number) < 65520) continue;
          fail(ErrorCode::InvalidArgument, "The weight '", name, "' has grown to ", number,
               ", which its type float16 cannot hold.");
        }
        return piece.converted(DType::Float16);
      });
}

void putWeightsBack(onnx::Model& model, const Recipe& recipe) {
  std::unordered_set<std::string> names;
  for (onnx::Initializer& initializer : model.initializers) {
    names.insert(initializer.name);
    const auto merge = std::ranges::find(recipe.merges, initializer.name, &surgery::Merge::result);
    if (merge != recipe.merges.end()) replaceValue(initializer, mergedWeight(recipe, *merge));
    if (const TrainingState::Entry* entry = recipe.state->find(initializer.name))
      replaceValue(initializer, entry->parameter->value);
  }
  for (const surgery::Merge& merge : recipe.merges) {
    if (names.insert(merge.weight).second) surgery::renameValue(model, merge.result, merge.weight);
  }
  // In ONNX Runtime's artifacts the parameters are inputs.
  std::erase_if(model.inputs, [&](const onnx::ValueInfo& input) {
    const TrainingState::Entry* entry = recipe.state->find(input.name);
    if (entry != nullptr) model.initializers.push_back({input.name, entry->parameter->value});
    return entry != nullptr;
  });
}

/// Those that the session predicts, and those of the source that it has dropped because it cannot compute them.
std::vector<std::string> defaultOutputs(const Recipe& recipe) {
  const std::vector<std::string>& predicted = recipe.predict->outputNames();
  const std::vector<std::string> computed = onnx::namesOf(recipe.predict->model().outputs);
  std::vector<std::string> outputs = onnx::namesOf(recipe.forward->outputs);
  const auto isComputed = [&](const std::string& name) { return std::ranges::count(computed, name) > 0; };
  if (std::ranges::all_of(outputs, isComputed)) return predicted;
  std::erase_if(outputs,
                [&](const std::string& name) { return isComputed(name) && std::ranges::count(predicted, name) == 0; });
  return outputs;
}

}  // namespace

onnx::Model exportModel(const Recipe& recipe, std::vector<std::string> outputs) {
  onnx::Model model = *recipe.forward;
  if (outputs.empty()) outputs = defaultOutputs(recipe);
  for (onnx::Node* node : allNodesOf(model)) prepareForInference(*node);
  requireValues(model, outputs);
  // Programs that run the source model feed all its inputs, whether or not it reads them.
  const bool keepsInputs = outputs == onnx::namesOf(model.outputs);
  model.outputs.clear();
  prune(model, outputs);
  if (keepsInputs) model.inputs = recipe.forward->inputs;
  putWeightsBack(model, recipe);

  onnx::NameSet domains{""};
  for (const onnx::Node* node : allNodesOf(model)) domains.insert(node->domain);
  std::erase_if(model.opsets, [&](const onnx::OpsetImport& opset) { return !domains.contains(opset.domain); });
  for (const std::string& name : outputs) model.outputs.push_back(declare(name, recipe, model));
  return model;
}

}  // namespace gradlet
