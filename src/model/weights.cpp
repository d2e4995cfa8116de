#include "model/weights.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "lower/operator.h"
#include "model/formulas.h"
#include "model/records.h"
#include "model/uses.h"
#include "surgery/own_weights.h"

namespace gradlet {
namespace {

using onnx::Initializer;
using onnx::NameSet;
using onnx::Node;

constexpr std::array kReasons{
    "the file records it as a parameter",
    "a layer reads it",
    "it is named as a parameter is",
    "it affects the output, and nothing marks it as fixed",
    "it is a running statistic",
    "it is quantized, or is not of a float type",
    "no gradient reaches it",
    "the file records it as a constant or a buffer",
    "it is a single number, and nothing marks it as a parameter",
    "it is a mask",
    "it is a setting of quantization or of group normalisation",
    "it holds sinusoids or their frequencies: a Fourier basis or a position table",
    "it is a designed filter, such as a window or a mel basis",
    "it is a ramp or a grid of indices",
    "it normalises the data",
    "it is the initial state of a recurrent layer",
};
static_assert(kReasons.size() == static_cast<size_t>(Role::InitialState) + 1);

bool isNamedAsWeight(std::string_view name) { return name.ends_with("weight") || name.ends_with("bias"); }

/// Policies learn a "log_std", and a layer may be called "mean", so only the last part of a path counts.
bool isNamedAsStatistic(std::string_view name) {
  const std::string last = lowercase(name.substr(name.find_last_of("./") + 1));
  const auto has = [&](std::string_view word) { return last.find(word) != std::string::npos; };
  return !has("log") && !has("means") && !isNamedAsWeight(last) &&
         std::ranges::any_of(std::array{"mean", "std", "running_", "variance", "deviation"}, has);
}

class Judge {
 public:
  Judge(const onnx::Model& model, std::span<const std::string> targets, Defaults defaults)
      : model_(model),
        isCurrent_(defaults == Defaults::Current),
        records_(model),
        uses_(findUses(model, defaults)),
        reachesTargets_(dataAncestorsOf(model, targets)),
        angleSources_(dataAncestorsOf(model, uses_.angles)) {}

  InitializerRoles run() {
    for (const Initializer& initializer : model_.initializers) {
      tensors_[initializer.name] = &initializer.value;
      roles_.byName[initializer.name] = roleOf(initializer);
    }
    fixRotations();
    fixConstants();
    if (isCurrent_ && !uses_.ofLayers.empty()) fixPreprocessing();
    for (const auto& [name, role] : roles_.byName) {
      if (trains(role)) roles_.weights.insert(name);
    }
    return std::move(roles_);
  }

 private:
  /// The first rule that applies decides: facts, then the file's records, then guesses.
  Role roleOf(const Initializer& initializer) const {
    const std::string& name = initializer.name;
    const Tensor& value = initializer.value;
    if (uses_.statistics.contains(name)) return Role::RunningStatistic;
    if (!isFloat(value.type()) || isTinyFloat(value.type())) return Role::Quantized;
    if (records_.listedConstants.contains(name)) return Role::Constant;
    if (!reachesTargets_.contains(name) || value.size() == 0) return Role::WithoutGradient;
    if (records_.listedParameters.contains(name)) return Role::Recorded;
    // A fresh scale or bias may have been stored under the name of an equal running statistic.
    const bool mayBeShared = name.find("running_") != std::string::npos && uses_.ofLayers.contains(name);
    if (records_.buffers.contains(name) && !mayBeShared) return Role::Constant;
    if (!isCurrent_) return byUse(initializer);
    // A mask of zeros is parted among the layers as a fresh bias would be.
    if (records_.buffers.contains(initializer.partedFrom) && !uses_.besideParameters.contains(name))
      return Role::Constant;

    // PyTorch records the next two as parameters, though their authors froze them: the version numbers that ML-Agents
    // gives as outputs, and the ramp with which YOLO takes the mean of a distribution.
    if (!uses_.computedWith.contains(name) && model_.outputs.size() > 1) return Role::WithoutGradient;
    if (uses_.besideProbabilities.contains(name) && looksLikeRamp(value)) return Role::Ramp;
    if (records_.parameters.contains(name) || (value.size() == 1 && records_.folded.contains(name)))
      return Role::Recorded;
    const Role role = byUse(initializer);
    return trains(role) ? byContents(initializer, role) : role;
  }

  Role byUse(const Initializer& initializer) const {
    const std::string& name = initializer.name;
    const Tensor& value = initializer.value;
    const bool isOfLayer = uses_.ofLayers.contains(name);
    const bool isNamed = isNamedAsWeight(name);
    const bool isAttribute = isCurrent_ && records_.isTorchScript && records_.attributes.contains(name) &&
                             lowercase(name).find("eps") == std::string::npos;
    if (value.shape().empty() && !isAttribute) return Role::Scalar;
    if (looksLikeMask(value, !isOfLayer && !uses_.tables.contains(name))) return Role::Mask;
    if (uses_.settings.contains(name) && !isNamed && (!isOfLayer || surgery::isUniform(value))) return Role::Setting;
    if (angleSources_.contains(name) && looksLikeFrequencies(value)) return Role::Sinusoids;
    if (isOfLayer) return Role::OfLayer;
    if (isNamed || (isAttribute && value.size() == 1)) return Role::Named;
    return value.size() > 1 ? Role::Unexplained : Role::Scalar;
  }

  /// `role` stands unless the tensor shows that nobody learned it.
  Role byContents(const Initializer& initializer, Role role) const {
    const std::string& name = initializer.name;
    const Tensor& value = initializer.value;
    if (records_.transformers.contains(name)) return Role::DataStatistic;
    if (looksLikeSinusoids(value) || (angleSources_.contains(name) && looksLikeAngles(value))) return Role::Sinusoids;
    if (uses_.tables.contains(name)) return role;
    if (looksLikeFilterBank(value)) return Role::Filter;
    if (uses_.initialStates.contains(name) && surgery::isUniform(value) && !records_.attributes.contains(name))
      return Role::InitialState;
    if (isNamedAsWeight(name) || records_.folded.contains(name)) return role;
    if (role == Role::OfLayer && looksLikeBlur(value)) return Role::Filter;
    if (looksLikeDistances(value)) return Role::Ramp;
    if (role == Role::OfLayer) return role;
    if (records_.literals.contains(name)) return Role::Constant;
    if (isNamedAsStatistic(name)) return Role::DataStatistic;
    return looksLikeGrid(value) ? Role::Ramp : role;
  }

  bool isGuessedWeight(std::string_view name) const {
    return trains(roles_.of(name)) && roles_.of(name) != Role::Recorded;
  }

  /// The tables of a rotary embedding may be too short to show their waves, but they come in pairs.
  void fixRotations() {
    std::vector<std::string_view> tables;
    for (const Initializer& cosines : model_.initializers) {
      if (!isGuessedWeight(cosines.name) || cosines.value.shape().size() < 2 || cosines.value.number(0) < 1) continue;
      for (const Initializer& sines : model_.initializers) {
        if (isGuessedWeight(sines.name) && looksLikeRotation(cosines.value, sines.value))
          tables.insert(tables.end(), {cosines.name, sines.name});
      }
    }
    for (const std::string_view name : tables) roles_.byName[name] = Role::Sinusoids;
  }

  /// An exporter that has initializers puts into Constant nodes what is fixed, so there only a layer's own count.
  void fixConstants() {
    const auto isStoredWeight = [&](const Initializer& each) {
      return trains(roles_.of(each.name)) && !each.wasConstant;
    };
    if (std::ranges::none_of(model_.initializers, isStoredWeight)) return;
    for (const Initializer& each : model_.initializers) {
      const bool isOfLayer = uses_.ofLayers.contains(each.name) || uses_.tables.contains(each.name);
      if (each.wasConstant && isGuessedWeight(each.name) && (!isOfLayer || surgery::isUniform(each.value)))
        roles_.byName[each.name] = Role::Constant;
    }
  }

  /// Follows the inputs up to the first weights, and fixes what prepares them on the way.
  void fixPreprocessing() {
    // Each value that is still the data, with the operator that last normalised it.
    std::unordered_map<std::string_view, std::string_view> data;
    // Each value that is computed from a weight and no input, with that weight.
    std::unordered_map<std::string_view, std::string_view> weightIn;
    NameSet learned;
    for (const onnx::ValueInfo& input : model_.inputs) data[input.name] = "";
    for (const auto& [name, role] : roles_.byName) {
      const DType type = tensors_.at(name)->type();
      if (trains(role) || (role == Role::Quantized && sizeOf(type) == 1 && type != DType::Bool)) weightIn[name] = name;
    }
    for (const Node* node : allNodesOf(model_)) {
      if (node->is("Shape") || node->is("Size")) continue;
      std::string_view operand;
      std::string_view weight;
      bool isLearned = false;
      for (const std::string_view name : node->reads()) {
        if (data.contains(name) && operand.empty()) operand = name;
        if (weightIn.contains(name) && weight.empty()) weight = weightIn[name];
        isLearned = isLearned || learned.contains(name);
      }
      if (!operand.empty() && !weight.empty() && !isLearned) isLearned = !fixStep(*node, weight, data[operand]);
      for (const std::string& output : node->outputs) {
        if (isLearned) {
          learned.insert(output);
        } else if (!operand.empty()) {
          data[output] = weight.empty() ? data[operand] : node->opType;
        } else if (!weight.empty()) {
          weightIn[output] = weight;
        }
      }
    }
  }

  /// `node` combines the data with the tensor `name`. Returns whether that is fixed.
  bool fixStep(const Node& node, std::string_view name, std::string_view previousStep) {
    Role& role = roles_.byName[name];
    const Tensor& value = *tensors_.at(name);
    if (!isGuessedWeight(name)) return role == Role::Filter || role == Role::DataStatistic;
    if (node.is("Conv") && name == node.input(2)) {
      // Converters give a designed filter a bias of zeros.
      if (surgery::isUniform(value) && !isNamedAsWeight(name) && tensors_.contains(node.input(1))) role = Role::Filter;
    } else if ((node.is("Conv") || node.is("Mul")) && looksLikeDesignedFilters(value)) {
      role = Role::Filter;
      if (tensors_.contains(node.input(2))) fixStep(node, node.input(2), previousStep);
    } else if (role != Role::OfLayer && !isNamedAsWeight(name) &&
               std::ranges::count(value.shape(), 1) + 1 >= std::ssize(value.shape())) {
      // A learned scale or shift starts uniform, and PyTorch names it. What is subtracted or divides is not learned.
      const bool isAnonymous = !records_.attributes.contains(name) && !surgery::isUniform(value);
      if (node.is("Sub") || node.is("Div") || (node.is("Mul") && previousStep == "Sub") ||
          ((node.is("Mul") || node.is("Add")) && isAnonymous))
        role = Role::DataStatistic;
    }
    return !trains(role);
  }

  const onnx::Model& model_;
  bool isCurrent_;
  Records records_;
  Uses uses_;
  NameSet reachesTargets_;
  NameSet angleSources_;
  std::unordered_map<std::string_view, const Tensor*> tensors_;
  InitializerRoles roles_;
};

}  // namespace

std::string_view reasonFor(Role role) { return kReasons[static_cast<size_t>(role)]; }

InitializerRoles findInitializerRoles(const onnx::Model& model, std::span<const std::string> targets,
                                      Defaults defaults) {
  InitializerRoles roles = Judge(model, targets, defaults).run();
  if (!roles.weights.empty() || defaults != Defaults::Current) return roles;
  // In a model that has nothing else, a shift or a ramp is meant to train after all. A spectrogram's bases are not.
  const InitializerRoles lenient = Judge(model, targets, Defaults::FirstRelease).run();
  for (const auto& [name, role] : lenient.byName) {
    if (!trains(role) || roles.of(name) == Role::Sinusoids || roles.of(name) == Role::Filter) continue;
    roles.byName[name] = role;
    roles.weights.insert(name);
  }
  return roles;
}

void recordRoles(onnx::Model& model) {
  const std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  const InitializerRoles roles = findInitializerRoles(model, outputs);
  std::vector<std::string> parameters;
  std::vector<std::string> constants;
  for (const Initializer& initializer : model.initializers) {
    const Role role = roles.of(initializer.name);
    if (role == Role::Recorded || (role == Role::Named && initializer.value.size() == 1))
      parameters.push_back(initializer.name);
    if (role == Role::Constant || role == Role::DataStatistic) constants.push_back(initializer.name);
  }
  listInMetadata(model, parameters, constants);
}

NameSet dataAncestorsOf(const onnx::Model& model, std::span<const std::string> targets) {
  NameSet reached(targets.begin(), targets.end());
  const std::vector<const Node*> nodes = allNodesOf(model);
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = *nodes[index];
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return reached.contains(name); })) continue;
    const lower::Operator* op = lower::findOperator(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if ((op == nullptr || op->isData(i)) && !node.inputs[i].empty()) reached.insert(node.inputs[i]);
    }
    for (const onnx::Attribute& attribute : node.attributes) {
      for (const onnx::Graph& graph : attribute.graphs) {
        for (const onnx::ValueInfo& output : graph.outputs) reached.insert(output.name);
      }
    }
  }
  return reached;
}

}  // namespace gradlet
