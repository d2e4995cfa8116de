#include "model/parameter_selection.h"

#include <algorithm>

#include "base/error.h"
#include "model/outputs.h"
#include "model/weights.h"

namespace gradlet {
namespace {

/// Whether it trains, and why.
struct Choice {
  bool trains = false;
  std::string_view reason;
};

class Selection {
 public:
  Selection(const AdaptedModel& adapted, std::span<const std::string> lossInputs)
      : adapted_(adapted), model_(*adapted.trained), lossInputs_(lossInputs) {
    std::vector<std::string> targets = onnx::namesOf(model_.outputs);
    targets.insert(targets.end(), lossInputs.begin(), lossInputs.end());
    roles_ = findInitializerRoles(model_, targets, adapted.defaults);
    roles_.weights.insert(adapted.newWeights.begin(), adapted.newWeights.end());
    // What only a closer look shows to be fixed is listed too, with the reason.
    listed_ = findInitializerRoles(model_, targets, Defaults::FirstRelease).weights;
    reachesLoss_ = dataAncestorsOf(model_, lossInputs);
    const onnx::NameSet affectsLoss = ancestryOf(model_, lossInputs).values;
    for (const onnx::Initializer& initializer : model_.initializers) {
      const std::string& name = initializer.name;
      const Role role = roles_.of(name);
      allNames_.push_back(name);
      if (role == Role::Quantized && affectsLoss.contains(name) && sizeOf(initializer.value.type()) == 1 &&
          initializer.value.type() != DType::Bool && initializer.value.shape().size() > 1)
        quantized_.push_back(name);
      if (role == Role::Quantized || role == Role::RunningStatistic) continue;
      if (reachesLoss_.contains(name)) candidates_.push_back(name);
      if (reachesLoss_.contains(name) || affectsLoss.contains(name)) namedCandidates_.push_back(name);
    }
  }

  void apply(const SelectionOptions& options) {
    for (const std::string& name : allNames_) choices_[name] = defaultFor(name, options.trainable.has_value());
    for (const NamePattern& pattern : options.trainable.value_or(NamePatterns())) {
      // A regular expression for a whole layer should not sweep up the masks and constants beside its weights.
      const std::vector<std::string> matches =
          requireMatches(pattern, pattern.isExact ? namedCandidates_ : candidates_, "trainable",
                         "weight that affects the loss", quantized_.empty() ? kSeeInspection : kSeeLora);
      const bool hasWeights = std::ranges::any_of(matches, [&](const std::string& name) { return isWeight(name); });
      for (const std::string& name : matches) {
        if (!hasWeights || isWeight(name)) choices_.at(name) = {true, "the option 'trainable' names it"};
      }
    }
    for (const NamePattern& pattern : options.frozen) {
      for (const std::string& name : requireMatches(pattern, allNames_, "frozen", "initializer"))
        choices_.at(name) = {false, "the option 'frozen' names it"};
    }
    if (options.mayTrainNothing) return;
    if (std::ranges::any_of(allNames_, [&](const std::string& name) { return choices_.at(name).trains; })) return;
    const std::string output = defaultOutputOf(model_);
    const bool readsOutput = std::ranges::count(lossInputs_, output) > 0;
    fail(ErrorCode::InvalidArgument, "There is nothing to train: ",
         candidates_.empty() ? "no float initializer affects the loss."
                             : "every weight that affects the loss is frozen.",
         candidates_.empty() && !quantized_.empty() ? " Quantized weights need the option 'lora' or 'head'." : "",
         readsOutput ? "" : text(" By default the loss would read '", output, "'."));
  }

  /// Someone who asks for all weights would otherwise train only the biases and scales between the quantized ones.
  void warnOfQuantized(const SelectionOptions& options, const Log& log) const {
    const auto isAdapter = [](const std::string& name) { return name.ends_with(".lora_A"); };
    if (std::ranges::any_of(adapted_.newWeights, isAdapter)) return;
    std::unordered_set<std::string> asked;
    for (const NamePattern& pattern : options.trainable.value_or(NamePatterns()))
      asked.insert(pattern.matches.begin(), pattern.matches.end());
    // With a head, the default is to leave the model as it is.
    const bool asksForAll = !options.trainable && adapted_.settings.empty();
    std::vector<std::string> left = quantized_;
    std::erase_if(left, [&](const std::string& name) { return !asksForAll && !asked.contains(name); });
    if (left.empty()) return;
    log.write(LogLevel::Warning, "The model's ", left.size(), " quantized weights, such as '", left[0],
              "', cannot be trained and stay frozen. The option 'lora' adapts them.");
  }

  std::vector<Parameter> parameters() const {
    std::vector<Parameter> parameters;
    for (const auto& [name, value, wasConstant, encoded, partedFrom] : model_.initializers) {
      const auto [trains, reason] = choices_.at(name);
      const bool isStatistic = roles_.of(name) == Role::RunningStatistic && isFloat(value.type());
      if (!trains && !isWeight(name) && !isStatistic && !listed_.contains(name)) continue;
      // The model's file does not have a new weight, so every checkpoint must, even if it is frozen.
      parameters.push_back({.name = name,
                            .value = value,
                            .trainable = trains,
                            .hasChanged = isNew(name),
                            .reason = reason,
                            .isCompact = isShortFloat(value.type()) && !trains && !isStatistic});
    }
    widenUnlessCompact(parameters);
    return parameters;
  }

 private:
  static constexpr std::string_view kSeeLora = " Quantized weights need the option 'lora'.";

  bool isWeight(const std::string& name) const { return roles_.weights.contains(name); }
  bool isNew(const std::string& name) const { return std::ranges::count(adapted_.newWeights, name) > 0; }

  Choice defaultFor(const std::string& name, bool hasTrainable) const {
    if (!isWeight(name)) return {false, reasonFor(roles_.of(name))};
    if (!reachesLoss_.contains(name)) return {false, "it does not affect the loss"};
    if (isNew(name)) return {true, "the option 'head' or 'lora' adds it"};
    if (hasTrainable) return {false, "the option 'trainable' does not name it"};
    if (!adapted_.newWeights.empty()) return {false, "only what the option 'head' or 'lora' adds is trained"};
    return {true, reasonFor(roles_.of(name))};
  }

  const AdaptedModel& adapted_;
  const onnx::Model& model_;
  std::span<const std::string> lossInputs_;
  InitializerRoles roles_;
  onnx::NameSet listed_;
  onnx::NameSet reachesLoss_;
  std::vector<std::string> allNames_;
  std::vector<std::string> quantized_;
  std::vector<std::string> candidates_;
  /// An exact name may also be a setting that is differentiable, such as a bound of a Clip.
  std::vector<std::string> namedCandidates_;
  std::unordered_map<std::string_view, Choice> choices_;
};

}  // namespace

std::vector<Parameter> selectParameters(const AdaptedModel& adapted, const SelectionOptions& options,
                                        std::span<const std::string> lossInputs, const Log& log) {
  Selection selection(adapted, lossInputs);
  selection.apply(options);
  selection.warnOfQuantized(options, log);
  return selection.parameters();
}

}  // namespace gradlet
