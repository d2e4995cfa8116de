#include "model/parameter_selection.h"

#include <algorithm>

#include "base/error.h"
#include "model/weights.h"

namespace gradlet {

std::vector<Parameter> selectParameters(const AdaptedModel& adapted, const SelectionOptions& options,
                                        std::span<const std::string> lossInputs) {
  const onnx::Model& model = *adapted.trained;
  std::vector<std::string> targets = onnx::namesOf(model.outputs);
  targets.insert(targets.end(), lossInputs.begin(), lossInputs.end());
  InitializerRoles roles = findInitializerRoles(model, targets);
  roles.weights.insert(adapted.newWeights.begin(), adapted.newWeights.end());
  const onnx::NameSet reachesLoss = dataAncestorsOf(model, lossInputs);

  std::vector<std::string> allNames;
  std::vector<std::string> candidates;
  // An exact name may also be a setting that is differentiable, such as a bound of a Clip.
  std::vector<std::string> namedCandidates;
  const onnx::NameSet affectsLoss = ancestryOf(model, lossInputs).values;
  for (const auto& [name, value, wasConstant, encoded] : model.initializers) {
    allNames.push_back(name);
    if (!isFloat(value.type()) || isTinyFloat(value.type()) || roles.statistics.contains(name)) continue;
    if (reachesLoss.contains(name)) candidates.push_back(name);
    if (reachesLoss.contains(name) || affectsLoss.contains(name)) namedCandidates.push_back(name);
  }

  std::unordered_set<std::string> trained;
  const auto isWeight = [&](const std::string& name) { return roles.weights.contains(name); };
  const bool trainsAll = !options.trainable && adapted.newWeights.empty();
  for (const std::string& name : trainsAll ? candidates : adapted.newWeights) {
    if (isWeight(name) && reachesLoss.contains(name)) trained.insert(name);
  }
  for (const NamePattern& pattern : options.trainable.value_or(NamePatterns())) {
    // A regular expression for a whole layer should not sweep up the masks and constants beside its weights.
    const std::vector<std::string> matches = requireMatches(pattern, pattern.isExact ? namedCandidates : candidates,
                                                            "trainable", "weight that affects the loss");
    const bool hasWeights = std::ranges::any_of(matches, isWeight);
    for (const std::string& name : matches) {
      if (!hasWeights || isWeight(name)) trained.insert(name);
    }
  }
  for (const NamePattern& pattern : options.frozen) {
    for (const std::string& name : requireMatches(pattern, allNames, "frozen", "initializer")) trained.erase(name);
  }
  require(!trained.empty(), "There is nothing to train: ",
          candidates.empty()
              ? "no float initializer affects the loss. Quantized weights need the option 'lora' or 'head'."
              : "every weight that affects the loss is frozen.");

  std::vector<Parameter> parameters;
  for (const auto& [name, value, wasConstant, encoded] : model.initializers) {
    if (!trained.contains(name) && !isWeight(name) && !(roles.statistics.contains(name) && isFloat(value.type())))
      continue;
    parameters.push_back({.name = name, .value = value, .trainable = trained.contains(name)});
    parameters.back().isCompact =
        isShortFloat(value.type()) && !trained.contains(name) && !roles.statistics.contains(name);
    // The model's file does not have a new weight, so every checkpoint must, even if it is frozen.
    parameters.back().hasChanged = std::ranges::count(adapted.newWeights, name) > 0;
  }
  widenUnlessCompact(parameters);
  return parameters;
}

}  // namespace gradlet
