#include "training/optimizer_step.h"

#include <algorithm>

#include "base/error.h"
#include "format/node_order.h"
#include "lower/operator.h"
#include "lower/refusals.h"

namespace gradlet {
namespace {

using ir::Value;

/// For each trainable parameter, the first group that matches it, or else an empty group.
std::vector<ParameterGroup> assignGroups(const TrainingState& state, const OptimizerOptions& options,
                                         const Objective& objective) {
  std::vector<std::string> names;
  for (const TrainingState::Entry* entry : state.entries(true)) names.push_back(entry->parameter->name);
  std::unordered_map<std::string, const ParameterGroup*> groupOf;
  for (const ParameterGroup& group : options.groups) {
    for (const NamePattern& pattern : group.match) {
      for (const std::string& name : requireMatches(pattern, names, "optimizer.groups", "trainable parameter"))
        groupOf.emplace(name, &group);
    }
  }
  std::vector<ParameterGroup> groups(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (const ParameterGroup* group = groupOf[names[i]]) groups[i] = {{}, group->learningRate, group->weightDecay};
  }
  // PyTorch leaves a parameter alone that reaches the loss only through a detach, so it must not decay either.
  if (std::ranges::none_of(objective.model().nodes, lower::isDetach)) return groups;
  onnx::Model attached = objective.model();
  std::erase_if(attached.nodes, lower::isDetach);
  const onnx::NameSet getsGradient = ancestryOf(attached, objective.lossInputs()).values;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!getsGradient.contains(names[i])) groups[i].weightDecay = 0;
  }
  return groups;
}

/// How one trainable parameter is updated.
struct UpdateRule {
  ParameterGroup group;
  /// It is a table whose rows stay as they are while they have no gradient, and so do their moments.
  bool isSparse = false;
};

train::Trainee updatedBy(Scope& scope, const TrainingState& state, const OptimizerOptions& options,
                         const ParameterGroup& group, const train::Trainee& old, Value gradient) {
  const Value rate = group.learningRate ? reshape(scope.state(state.scheduleFactor), {}) * *group.learningRate
                                        : reshape(scope.state(state.learningRate), {});
  if (options.isSgd) {
    train::SgdOptions sgd = options.sgd;
    sgd.weightDecay = group.weightDecay.value_or(sgd.weightDecay);
    return sgdUpdate(old, gradient, rate, sgd);
  }
  train::AdamOptions adam = options.adam;
  adam.weightDecay = group.weightDecay.value_or(adam.weightDecay);
  return adamUpdate(old, gradient, rate, reshape(scope.state(state.step), {}), adam);
}

/// By row, where `rowAxes` of the gradient's axes number the rows.
Value hasGradient(Value gradient, int64_t rowAxes) {
  return less(0, reduce(ScalarOp::Max, abs(gradient), range(rowAxes, gradient.rank())));
}

void updateParameters(Scope& scope, const TrainingState& state, const OptimizerOptions& options,
                      std::span<const UpdateRule> rules) {
  ir::Values gradients = state.finiteGradients(scope);
  if (options.clipNorm && !gradients.empty()) gradients = train::clipGradients(gradients, *options.clipNorm);
  for (size_t i = 0; const TrainingState::Entry* entry : state.entries(true)) {
    const UpdateRule& rule = rules[i];
    const Value gradient = gradients[i++];
    const train::Trainee whole{scope.state(entry->parameter->value), TrainingState::moments(scope, *entry->parameter)};
    if (!entry->isKeptAsRows()) {
      assignTrainee(whole, updatedBy(scope, state, options, rule.group, whole, gradient),
                    rule.isSparse ? hasGradient(gradient, 1) : Value());
      continue;
    }
    const Value indices = scope.state(entry->rows->latest().indices);
    const auto rowsOf = [&](Value table) { return reshape(gather(table, indices, 0), gradient.shape()); };
    train::Trainee old{rowsOf(whole.weight), {}};
    for (const Value moment : whole.moments) old.moments.push_back(rowsOf(moment));
    const train::Trainee updated = updatedBy(scope, state, options, rule.group, old, gradient);
    const auto store = [&](Value table, Value before, Value after) {
      scope.builder().assignRows(table, indices, select(hasGradient(gradient, 2), after, before));
    };
    store(whole.weight, old.weight, updated.weight);
    for (size_t j = 0; j < old.moments.size(); ++j) store(whole.moments[j], old.moments[j], updated.moments[j]);
  }
}

}  // namespace

std::unique_ptr<Computation> makeOptimizer(TrainingState& state, const OptimizerOptions& options,
                                           const Objective& objective, bool isOnGpu) {
  const std::vector<ParameterGroup> groups = assignGroups(state, options, objective);
  const onnx::NameSet tables = lookupTablesOf(objective.model());
  std::vector<UpdateRule> rules;
  for (const TrainingState::Entry* entry : state.entries(true)) {
    const ParameterGroup& group = groups[rules.size()];
    const bool isTable = tables.contains(entry->parameter->name) && entry->gradient.size() > 0;
    const bool isPlainSgd =
        options.isSgd && options.sgd.momentum == 0 && group.weightDecay.value_or(options.sgd.weightDecay) == 0;
    rules.push_back({group, isTable && options.isSparse});
    // A GPU passes over a whole table in about the time of the dispatches that sorting would take.
    if (isTable && (isPlainSgd || options.isSparse) && !isOnGpu) state.allowRows(entry->parameter->name);
  }
  require(
      !options.isSparse || std::ranges::any_of(rules, &UpdateRule::isSparse),
      "The option 'optimizer.sparse' needs a trained table that the model only looks rows up in, and there is none.");
  return std::make_unique<Computation>("optimizer", nullptr, std::vector<onnx::ValueInfo>(),
                                       std::vector<std::string>{"updated"},
                                       [&state, options, rules](Scope& scope, Variant) {
                                         updateParameters(scope, state, options, rules);
                                         return ir::Values{scope.builder().scalar(DType::Bool, 1)};
                                       });
}

}  // namespace gradlet
